import os
import sys
import threading
import time
import uuid
from concurrent.futures import CancelledError

import cloudpickle
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from faults import killing
from hypothesis import given, settings
from tables import cut, dense, partitionings, shop

import chunkwise as cw

cloudpickle.register_pickle_by_value(sys.modules[__name__])


def numbered(n):
    return pd.DataFrame({"x": np.arange(n) % 7, "y": np.arange(n, dtype=float)})


class Total(cw.FrameTask):
    def start_chunk(self, chunk):
        return 0.0

    def process_batch(self, state, batch):
        return state + batch.weights @ batch.response


class Collect(cw.FrameTask):
    """A list of what a function makes of each batch."""

    def __init__(self, look):
        self.look = look

    def start_chunk(self, chunk):
        return []

    def process_batch(self, state, batch):
        return [*state, self.look(batch)]


class Visited(Collect):
    def __init__(self):
        super().__init__(lambda batch: batch.ids)

    def finish(self, result):
        return np.concatenate([[], *result]).astype(int).tolist()


def test_a_weighted_total(any_scheduler):
    table = shop()
    found = Total().run(cut(table, [0, 7, 30]), target="price", sample_weight="weight", fraction=1.0)
    assert found == pytest.approx((table["price"] * table["weight"]).sum())


@pytest.mark.parametrize("columns", [None, ["city=Rome", "size", "review=red"]])
def test_every_form_of_a_batch_is_the_encoders_matrix(columns):
    table = shop()
    encoder = cw.FeatureEncoder(["price", "review", "city", "size"]).fit(table)
    names = [name for name in encoder.get_feature_names_out() if columns is None or name in columns]
    expected = dense(encoder.transform(table))[:, np.isin(encoder.get_feature_names_out(), names)]
    batches = Collect(lambda batch: batch).run(cut(table, [25]), encoder=encoder, columns=columns, batch_size=16)
    assert [len(batch) for batch in batches] == [16, 9, 16, 16, 3]
    assert batches[0].chunk.names.tolist() == names
    for form in (lambda b: b.dense, lambda b: b.sparse.toarray(), lambda b: [row.dense for row in b]):
        np.testing.assert_array_equal(np.vstack([form(batch) for batch in batches]), expected)
    np.testing.assert_array_equal(batches[0].numerics[:, -1], expected[:16, -1])
    assert all(level < 0 or expected[i, level] == 1 for i, (level,) in enumerate(batches[0].levels))


def test_rows_have_global_ids_and_skipped_ones_are_not_visited():
    class Rows(cw.FrameTask):
        def start_chunk(self, chunk):
            return []

        def process_row(self, state, row):
            return [*state, (row.id, row.response, row.weight, row.offset)]

    table = numbered(6).assign(w=[1, 0, 2, 1, 1, 3], y=[0, 1, 2, None, 4, 5], o=-1)
    found = Rows().run(cut(table, [2, 2, 4]), "y", sample_weight="w", offset="o")
    assert found == [(0, 0, 1, -1), (2, 2, 2, -1), (4, 4, 1, -1), (5, 5, 3, -1)]


def test_hooks_run_once_for_a_run_a_worker_and_a_chunk(any_scheduler, tmp_path):
    def log(event):
        (tmp_path / f"{event}-{os.getpid()}-{uuid.uuid4().hex}").touch()

    class Logged(cw.FrameTask):
        def start(self, info):
            log("start")
            return info.n_columns

        def setup_worker(self, shared):
            log("worker")
            return shared, os.getpid()

        def start_chunk(self, chunk):
            assert chunk.worker == (1, os.getpid())
            return self.SKIP if chunk.id == 1 else [(chunk.id, chunk.first_row, len(chunk))]

        def process_batch(self, state, batch):
            return state

        def finish(self, result):
            log("finish")
            return result

    table = numbered(40).assign(w=[0] * 10 + [1] * 30)
    found = Logged().run(cut(table, [10, 20, 20, 30]), "y", sample_weight="w")
    assert found == [(0, 0, 0), (2, 20, 0), (3, 20, 10), (4, 30, 10)]
    events = [path.name.rpartition("-")[0] for path in tmp_path.iterdir()]
    assert len(events) == len(set(events))
    assert {f"start-{os.getpid()}", f"finish-{os.getpid()}"} < set(events)


def test_passes_share_ids_but_not_their_shuffle():
    table = cut(numbered(100), [50])
    ids = Visited().run(table, fraction=2, shuffle=True, random_state=0)
    assert sorted(ids[:50]) == sorted(ids[50:100]) == list(range(50))
    assert ids[:50] != ids[50:100]
    assert ids == Visited().run(table, repeats=2, shuffle=True, random_state=0)
    assert ids != Visited().run(table, repeats=2, shuffle=True, random_state=1)


@pytest.mark.parametrize("importance", [False, True])
@pytest.mark.parametrize("fraction", [0, 0.25, 1.5])
def test_the_fraction_sets_the_number_of_visits(fraction, importance):
    table = numbered(8000).assign(w=lambda table: table["x"] + 1)
    ids = Visited().run(table, sample_weight="w", fraction=fraction, importance=importance, random_state=0)
    assert len(ids) == pytest.approx(8000 * fraction, rel=0.06)


@settings(max_examples=10)
@given(partitionings(200))
def test_a_sample_does_not_depend_on_the_partitioning(edges):
    ids = Visited().run(cut(numbered(200), edges), fraction=0.3, random_state=5)
    assert ids == Visited().run(numbered(200), fraction=0.3, random_state=5)


def test_heavy_chunks_get_more_visits():
    table = numbered(2000).assign(w=np.repeat([1, 9], 1000))
    ids = Visited().run(cut(table, [1000]), sample_weight="w", importance=True, random_state=0)
    assert np.bincount(np.array(ids) // 1000).tolist() == [200, 1800]


def test_importance_sampling_is_unbiased():
    random = np.random.default_rng(0)
    weights = random.lognormal(0, 1.5, 300) * np.repeat([0.01, 1, 100], 100)
    table = numbered(300).assign(w=weights, y=1 / weights + np.log(weights))  # Light rows matter most.
    with cw.EncodedTable(cut(table, [100, 200]), "y", sample_weight="w") as data:
        estimates = [
            Total().run(data, fraction=0.5, repeats=20, importance=True, random_state=i) / 10 for i in range(100)
        ]
        visits = Collect(lambda batch: np.bincount(batch.ids // 100, batch.weights, 3)).run(
            data, repeats=3000, importance=True, random_state=0
        )
    truth = table["w"] @ table["y"]
    assert scipy.stats.ttest_1samp(estimates, truth).pvalue > 0.01
    assert scipy.stats.sem(estimates) < 0.003 * truth
    np.testing.assert_allclose(np.sum(visits, axis=0) / 3000, weights.reshape(3, 100).sum(axis=1), rtol=0.25)


def test_one_row_is_fetched_by_id(any_scheduler):
    table = numbered(30).assign(y=lambda table: table["y"].mask(table["y"] == 11))
    with cw.EncodedTable(cut(table, [10, 10, 20]), "y", features=[cw.Numeric("x", scaling="none")]) as data:
        assert [(data.row(i).response, *data.row(i).dense) for i in (0, 12, 29)] == [(0, 0), (12, 5), (29, 1)]
        assert Collect(lambda batch: batch.chunk.row(batch.ids[-1]).response).run(data) == [9, 19, 29]
        for bad, message in [(11, "skipped"), (30, "30 rows")]:
            with pytest.raises(IndexError, match=message):
                data.row(bad)
    with pytest.raises(ValueError, match="closed"):
        Total().run(data)


class Doubled(cw.FrameTask):
    outputs = ("id", "double")

    def process_row(self, state, row):
        row.outputs[:] = row.id, 2 * row.response


@pytest.mark.parametrize("is_lazy", [False, True])
def test_outputs_have_a_row_for_every_row(is_lazy):
    table = numbered(9).assign(w=np.arange(9) % 3).set_axis(list("abcdefghi"))
    found = Doubled().transform(dd.from_pandas(table, npartitions=3) if is_lazy else table, "y", sample_weight="w")
    expected = pd.DataFrame({"id": table["y"], "double": 2 * table["y"]}).where(table["w"] > 0)
    pd.testing.assert_frame_equal(found.compute() if is_lazy else found, expected, check_index_type=False)


def test_cancelling_raises_and_stops_the_workers(any_scheduler, tmp_path):
    def crawl(batch):
        (tmp_path / "begun").touch()
        time.sleep(0.05)

    def cancel_once_begun():
        while not (tmp_path / "begun").exists():
            time.sleep(0.01)
        cancel.set()

    cancel = threading.Event()
    threading.Thread(target=cancel_once_begun, daemon=True).start()
    with pytest.raises(CancelledError):
        Collect(crawl).run(cut(numbered(100_000), [50_000]), batch_size=1, cancel=cancel)


def test_the_cached_chunks_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        Collect(lambda batch: batch.response.fill(0)).run(numbered(5), "y")


def test_a_task_that_the_workers_cannot_import_is_named(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("import chunkwise as cw\nclass Mine(cw.FrameTask): pass")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match="worker cannot import 'only_here'"):
        __import__("only_here").Mine().run(numbered(5))


def test_each_worker_fetches_the_alphabets_once(client):
    with cw.EncodedTable(cut(shop(), range(5, 60, 5)), "price") as data:
        Total().run(data)
        Total().run(data)
        assert 1 <= data._store.entry("info").store.call("count_fetches") <= 2


@pytest.mark.parametrize("task_name", ["summarise", "visit"])
def test_a_killed_worker_changes_nothing(client, tmp_path, task_name):
    with killing(client, tmp_path / "killed", task_name, n=2, holding="FeatureStore" if task_name == "visit" else None):
        assert Total().run(cut(numbered(800), range(100, 800, 100)), "y") == 799 * 400


@settings(max_examples=15)
@given(partitionings(40))
def test_lazy_outputs_line_up_with_a_frame_whose_index_repeats(edges):
    table = cut(numbered(40).set_axis(np.arange(40) % 5), edges)
    outputs = Doubled().transform(table, "y", features=[cw.Window("x", -1, 1)])
    assert table.assign(id=outputs["id"]).compute()["id"].tolist() == list(range(40))


def test_tuples_are_added_by_field_and_a_forgotten_state_raises():
    class Mean(Total):
        def finish_chunk(self, state):
            return state, 1

    class Forgetful(Total):
        def process_batch(self, state, batch):
            pass

    assert Mean().run(cut(numbered(5), [1, 2]), "y") == (10, 3)
    with pytest.raises(TypeError, match="must return the state"):
        Forgetful().run(numbered(5), "y")
