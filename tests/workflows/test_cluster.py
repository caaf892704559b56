"""Word2vec on replicas and shards, and what happens when workers and drivers die."""

import collections
import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import topics
from distributed import Client, get_task_stream
from faults import kill_worker, killing, wait_until

import chunkwise as cw
from chunkwise.topology import shares

TEXTS = topics.texts(6000)
LAZY = dd.from_pandas(pd.Series(TEXTS), 6)
REPLICAS, SHARDS = {"replicas": 3}, {"shards": 2, "epochs": 3}
SCRIPTS = Path(sys.executable).parent


def word2vec(**parameters):
    return cw.Word2Vec(**{"vector_size": 21, "sample": 0, "deterministic": True, "random_state": 0, **parameters})


def on_threads(**parameters):
    with dask.config.set(scheduler="threads"):
        return word2vec(**parameters).fit(TEXTS)


def assert_same(model, expected):
    np.testing.assert_equal(model._learned.to_arrays(), expected._learned.to_arrays())
    pd.testing.assert_frame_equal(model.history_[["loss", "tokens"]], expected.history_[["loss", "tokens"]])


@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
@pytest.mark.parametrize("objective", ["negative", "hierarchical"])
def test_many_replicas_learn_text_that_is_sorted_by_topic(architecture, objective):
    model = word2vec(architecture=architecture, objective=objective, replicas=16).fit(
        sorted(TEXTS * 4, key=lambda t: t[:2])
    )
    assert topics.purity(model.vectors_) > 0.95
    assert model.history_["tokens"].tolist() == [model.counts_.sum() + 4 * len(TEXTS)] * 5


def test_the_curvature_rule_learns_rare_words_and_averaging_does_not():
    texts = topics.texts(30_000, n_topics=1000)
    merged, averaged = (word2vec(replicas=16, merge=merge).fit(texts).vectors_ for merge in ("curvature", "average"))
    assert topics.purity(merged) > 0.95 > 0.8 > topics.purity(averaged)


@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
def test_shards_learn_and_are_saved_from_disk(architecture, tmp_path):
    word2vec(architecture=architecture, shards=4).fit(TEXTS).save(tmp_path / "m.cw")
    assert topics.purity(cw.load(tmp_path / "m.cw", mmap=True).vectors_) > 0.95


@pytest.mark.parametrize("parameters", [REPLICAS, SHARDS, {"replicas": 2, "merge": "average"}], ids=str)
def test_a_deterministic_fit_is_the_same_on_any_threads_or_cluster(client, parameters):
    expected = on_threads(**parameters, n_jobs=1)
    assert_same(on_threads(**parameters, n_jobs=4), expected)
    assert_same(word2vec(**parameters).fit(LAZY), expected)
    wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def test_shards_do_not_oscillate_on_a_few_strong_topics():
    local, sharded = (
        word2vec(epochs=2, window=10, negative=15, **how).fit(TEXTS * 4) for how in ({"replicas": 1}, {"shards": 2})
    )
    assert sharded.history_["loss"][2] < 1.15 * local.history_["loss"][2]


def test_shares_in_several_legs_are_trained_in_full(client, monkeypatch):
    monkeypatch.setattr(shares, "LEG_ROWS", 9000)
    model = word2vec(replicas=2).fit(LAZY)
    assert_same(model, on_threads(replicas=2))
    assert set(model.history_["tokens"]) == {model.counts_.sum() + len(TEXTS)}


def transfers(client):
    logs = client.run(lambda dask_worker: [list(entry["keys"]) for entry in dask_worker.transfer_incoming_log])
    return collections.Counter(str(key).split("-")[0] for log in logs.values() for keys in log for key in keys)


def test_each_worker_has_a_replica_and_neither_chunks_nor_models_move(client):
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    with get_task_stream(client) as stream:
        assert word2vec(deterministic=False).fit(LAZY).n_replicas_ == 2
    lanes = collections.Counter(entry["worker"] for entry in stream.data if str(entry["key"]).startswith("train_lane"))
    assert len(lanes) == 2
    assert min(lanes.values()) >= max(lanes.values()) - 1 >= 5  # A round for each epoch, at the least.
    moved = transfers(client)
    assert moved["Share"] == moved["apply"] == 0
    assert moved["cut"] <= 2 * LAZY.npartitions


@pytest.mark.parametrize(
    ("parameters", "moment"),
    [
        (REPLICAS, {"task_name": "tokenise", "n": 2}),
        (REPLICAS, {"task_name": "encode", "holding": "FeatureStore"}),
        (REPLICAS, {"task_name": "train_lane", "n": 12, "holding": "FeatureStore"}),
        (REPLICAS, {"task_name": "apply", "n": 7}),
        ({"replicas": 1}, {"task_name": "train_only", "n": 3}),
        (SHARDS, {"task_name": "call_shards", "n": 2, "holding": "Shard", "delay": 0.05}),
    ],
    ids=str,
)
@pytest.mark.parametrize("interval", ["0s", "1h"])
def test_a_killed_worker_changes_nothing(client, tmp_path, parameters, moment, interval):
    with killing(client, tmp_path / "killed", **moment), dask.config.set({"chunkwise.snapshot-interval": interval}):
        model = word2vec(**parameters).fit(LAZY)
    assert_same(model, on_threads(**parameters))


def test_a_killed_shard_that_is_not_the_caller_changes_nothing(client):
    def kill_other_shard():
        def caller():
            running = client.processing()
            return [address for address, keys in running.items() if any("call_shards" in str(key) for key in keys)]

        wait_until(caller)
        kill_worker(client, max(client.nthreads()))

    killer = threading.Thread(target=kill_other_shard)
    killer.start()
    model = word2vec(**SHARDS).fit(LAZY)
    killer.join()
    assert_same(model, on_threads(**SHARDS))


def test_workers_may_join_and_leave(own_client):
    def trainers():
        return {entry["worker"] for entry in own_client.get_task_stream() if str(entry["key"]).startswith("train_")}

    def resize():
        wait_until(lambda: len(trainers()) == 2)
        first = trainers()
        own_client.cluster.scale(3)
        wait_until(lambda: len(trainers()) == 3)
        own_client.retire_workers(list(first)[:1])
        resized.set()

    own_client.get_task_stream()
    resized, resizer = threading.Event(), threading.Thread(target=resize)
    resizer.start()
    model = word2vec(deterministic=False, epochs=10**6, max_time=12).fit(LAZY)
    resizer.join()
    assert resized.is_set()
    assert set(model.history_["tokens"][:-1]) == {model.counts_.sum() + len(TEXTS)}
    assert topics.purity(model.vectors_) > 0.95


def test_a_model_too_large_for_a_worker_is_refused_naming_shards(client):
    with pytest.raises(ValueError, match=r"in a worker.*shards="):
        word2vec(vector_size=10_000, min_count=1).fit([list(range(20_000))])


@pytest.mark.parametrize("parameters", [REPLICAS, SHARDS, {"replicas": 1}], ids=str)
def test_a_checkpoint_resumes_exactly(tmp_path, parameters):
    model = word2vec(**parameters, checkpoint=tmp_path / "run", max_time=1e-9)
    assert len(model.fit(TEXTS).history_) == 1
    model.set_params(max_time=None)
    for _ in range(2):  # The second time there is nothing left to do.
        assert_same(model.fit(LAZY), on_threads(**parameters))


def test_a_checkpoint_refuses_other_data_settings_and_files(tmp_path):
    model = word2vec(checkpoint=tmp_path / "run", epochs=1).fit(TEXTS)
    model.save(tmp_path / "model")
    saved = (tmp_path / "run").read_bytes()
    for texts in TEXTS[1:], TEXTS[::-1]:
        with pytest.raises(ValueError, match="from other data"):
            model.fit(texts)
    with pytest.raises(ValueError, match="window=5, not 4"):
        model.set_params(window=4).fit(TEXTS)
    with pytest.raises(ValueError, match="not a checkpoint"):
        model.set_params(checkpoint=tmp_path / "model").fit(TEXTS)
    assert (tmp_path / "run").read_bytes() == saved


def test_partial_fit_takes_over_the_checkpoint_of_its_own_model(tmp_path):
    model = word2vec(**REPLICAS, checkpoint=tmp_path / "run").fit(TEXTS).partial_fit(TEXTS[::2])
    assert_same(model, on_threads(**REPLICAS).partial_fit(TEXTS[::2]))


def test_a_cluster_without_workers_is_given_time_and_then_named(own_client):
    own_client.cluster.scale(0)
    wait_until(lambda: not own_client.nthreads())
    with dask.config.set({"chunkwise.worker-timeout": "0.3s"}), pytest.raises(TimeoutError, match="no workers"):
        word2vec().fit(TEXTS)
    own_client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
    assert_same(word2vec(**REPLICAS).fit(TEXTS), on_threads(**REPLICAS))


@contextlib.contextmanager
def process(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            yield child
        finally:
            child.kill()


def test_the_command_resumes_on_a_real_scheduler_after_it_is_killed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DASK_CHUNKWISE__SNAPSHOT_INTERVAL", "0s")
    Path("corpus.txt").write_text("\n".join(TEXTS))
    loopback = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "scheduler.json",
    ]
    worker = SCRIPTS / "dask", "worker", "--nthreads", 1, "--no-nanny", *loopback
    with (
        process(SCRIPTS / "dask", "scheduler", "--port", 0, *loopback),
        process(*worker),
        process(*worker),
        Client(scheduler_file="scheduler.json", set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=60)
        options = "--vector-size 21 --sample 0 --epochs 12 --random-state 0 --deterministic --checkpoint run"
        command = (
            SCRIPTS / "chunkwise",
            "embed",
            "corpus.txt",
            "-o",
            "m.cw",
            *options.split(),
            "--scheduler",
            client.scheduler.address,
        )
        with process(*command) as driver:
            wait_until(Path("run").exists, seconds=60)
            os.kill(driver.pid, signal.SIGKILL)
        assert not Path("m.cw").exists()
        subprocess.run(command, check=True)
    assert_same(cw.load("m.cw"), on_threads(replicas=2, epochs=12))
