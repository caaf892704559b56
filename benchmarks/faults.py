"""Mixed runs on two workers, one of which is killed at a random moment of each."""

import logging
import os
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
from distributed import Client
from interfaces import sample
from measure import Table, timed, two_workers
from peers import TARGET

import chunkwise as cw

KILLS = 3  # For each kind of run.
REPEATABLE = {"deterministic": True, "random_state": 0}


def list_runs(data: Path, scratch: Path) -> dict[str, Callable[[], Any]]:
    """Each gives an array."""
    sample(data, "census", 20_000).to_csv(path := scratch / "census.csv", index=False)
    rows, texts = pd.read_csv(path), sample(data, "news", 1000)["text"]

    def read() -> Any:
        return cw.read_table(path, blocksize="256KB")

    def export() -> np.ndarray:
        result = cw.export(read(), scratch / "census.mtx", TARGET, features=[cw.Window("c1", -1, 1), ...])
        return np.frombuffer(result.files[0].read_bytes(), np.uint8)

    lasso = cw.GLMClassifier(alpha=[1e-2, 1e-3], l1_ratio=1)
    network = cw.MLPClassifier(hidden_layer_sizes=(16,), epochs=2, early_stopping=True, replicas=2, **REPEATABLE)
    return {
        "a lasso path, and lazy predictions": lambda: lasso.fit(read(), TARGET).predict_proba(read()).compute(),
        "`cross_validate`": lambda: cw.cross_validate(cw.GLMClassifier(), read(), TARGET, 2),
        "a network with early stopping": lambda: network.fit(read(), TARGET).predict_proba(rows),
        "an export with a window": export,
        "`describe`": lambda: cw.FeatureEncoder().fit(read()).describe()[["count", "mean"]].astype(float),
        "word vectors on replicas": lambda: cw.Word2Vec(20, epochs=2, replicas=2, **REPEATABLE).fit_transform(texts),
        "word vectors on shards": lambda: cw.Word2Vec(20, epochs=1, shards=2, **REPEATABLE).fit_transform(texts),
    }


def kills(data: Path, scratch: Path) -> Iterator[Table]:
    """Workers killed at random moments"""
    chance, rows = random.Random(0), []
    logging.disable(logging.CRITICAL)  # Dask reports each loss at length.
    with two_workers() as client, dask.config.set({"chunkwise.gather-below": 0}):
        for name, run in list_runs(data, scratch).items():
            _, (usual, expected) = (timed(run) for _ in range(2))
            outcomes = [_run_with_kill(client, run, chance.random() * usual, chance) for _ in range(KILLS)]
            n_equal = sum(np.allclose(found, expected, 1e-6, equal_nan=True) for _, found in outcomes)
            rows.append([name, f"{n_equal} of {KILLS}", f"{usual:.1f}", f"{max(each for each, _ in outcomes):.1f}"])
    logging.disable(logging.NOTSET)
    yield Table(["run", "results that equal the undisturbed one", "undisturbed, s", "the slowest, s"], rows)


def _run_with_kill(client: Client, run: Callable[[], Any], delay: float, chance: random.Random) -> tuple[float, Any]:
    address, pid = chance.choice(sorted(client.run(os.getpid).items()))
    killer = threading.Timer(delay, os.kill, (pid, signal.SIGKILL))
    killer.start()
    outcome = timed(run)
    killer.join()
    while address in client.nthreads():
        time.sleep(0.05)
    client.wait_for_workers(2, timeout=60)
    time.sleep(0.5)  # A nanny does not replace a worker that dies before it has seen it start.
    return outcome


SECTIONS = [kills]
