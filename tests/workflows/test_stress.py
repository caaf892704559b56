"""Many fits, fits at once, interruptions, and a full disk."""

import gc
import os
import resource
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from faults import wait_until
from tables import cut, shop

import chunkwise as cw

TABLE = shop(300).drop(columns="tags")
NETWORK = {"hidden_layer_sizes": (4,), "epochs": 1, "deterministic": True, "replicas": 2, "random_state": 0}


def jobs(folder):
    table = cut(TABLE, [100, 200])
    return [
        lambda: cw.GLMClassifier().fit(table, "label").predict_proba(TABLE),
        lambda: cw.MLPClassifier(**NETWORK).fit(table, "label").predict_proba(TABLE),
        lambda: (
            cw.Word2Vec(4, sample=0, epochs=1, n_jobs=1, replicas=1, random_state=0)
            .fit(table["review"])
            .vectors_.matrix
        ),
        lambda: np.frombuffer(cw.export(table, folder / "a.libsvm", "label").files[0].read_bytes(), np.uint8),
    ]


def own_threads():
    return [
        thread.name
        for thread in threading.enumerate()
        if thread.name.startswith("chunkwise") or isinstance(thread, threading.Timer)
    ]


def test_fifty_runs_leave_nothing_behind(own_client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for job in (jobs(tmp_path) * 13)[:50]:
        job()
    gc.collect()
    wait_until(lambda: not own_client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    held = lambda dask_worker: len(dask_worker.state.actors) + len(dask_worker.data)  # noqa: E731
    wait_until(lambda: not any(own_client.run(held).values()))
    assert not own_threads()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.libsvm", "a.libsvm.meta.json"]


def test_runs_at_once_give_what_they_give_alone(any_scheduler, tmp_path):
    alone = [job() for job in jobs(tmp_path)]
    with ThreadPoolExecutor(4) as pool:
        for found, expected in zip(pool.map(lambda job: job(), jobs(tmp_path)), alone, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9)


# Python drops an interrupt that arrives inside a destructor.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupted_fit_leaves_the_model_as_it_was_and_can_be_repeated(any_scheduler):
    model = cw.MLPClassifier(**NETWORK).fit(TABLE, "label")
    expected = model.predict_proba(TABLE)
    stopped = threading.Event()

    def press_until_heard():
        while not stopped.wait(2):
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press_until_heard).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(epochs=10**7).fit(TABLE, "label")
    finally:
        stopped.set()
    np.testing.assert_array_equal(model.predict_proba(TABLE), expected)
    np.testing.assert_array_equal(model.set_params(epochs=1).fit(TABLE, "label").predict_proba(TABLE), expected)


@pytest.mark.parametrize("share", [0.1, 0.7], ids=["in a part", "while joining"])
def test_an_export_that_runs_out_of_space_leaves_the_old_files(tmp_path, share):
    export = jobs(tmp_path)[-1]
    size, before = len(export()), {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size * share), limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            export()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
