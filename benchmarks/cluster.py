"""Word2vec on replicas and shards."""

import gzip
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from distributed import Client, get_task_stream
from measure import (
    SEEDS,
    VARIANTS,
    Run,
    Table,
    fit_chunkwise,
    fit_gensim,
    isolated,
    on_corpus,
    score,
    summarise,
    two_workers,
    warm_up,
)
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

import chunkwise as cw
from chunkwise.topology import collectives
from chunkwise.topology.plan import Plan, Progress
from chunkwise.topology.schedulers import open_scheduler
from chunkwise.topology.shares import Layout
from chunkwise.topology.tasks import identity, task
from chunkwise.topology.trainer import Tally


class ClusterRun(NamedTuple):
    run: Run
    network_bytes: int
    tokens: int
    model_bytes: int
    rounds: int
    training_seconds: float  # In rounds,
    kernel_seconds: float  # and of that in one replica's own task.


def fit_on_cluster(client: Client, data: Path, corpus: Path, **parameters: Any) -> ClusterRun:
    warm_up(**parameters)
    sent, began = loopback_bytes(), time.perf_counter()
    with get_task_stream(client) as stream:
        model = cw.Word2Vec(**parameters).fit(cw.read_text(corpus))
        seconds, sent = time.perf_counter() - began, loopback_bytes() - sent
    lanes = [entry["startstops"][-1] for entry in stream.data if str(entry["key"]).startswith("train_lane")]
    return ClusterRun(
        run=score(data, model.vectors_, seconds),
        network_bytes=sent,
        tokens=model.history_["tokens"].sum(),
        model_bytes=2 * model.vectors_.matrix.nbytes,
        rounds=len(lanes) // 2,
        training_seconds=model.history_["seconds"].sum(),
        kernel_seconds=sum(lane["stop"] - lane["start"] for lane in lanes) / 2,
    )


def loopback_bytes() -> int:
    return sum(nic.bytes_sent for name, nic in psutil.net_io_counters(pernic=True).items() if name.startswith("lo"))


def kept(run: Run, alone: Run) -> list[str]:
    return [f"{new:.3f} ({new / old:.0%})" for new, old in [(run.analogy, alone.analogy), (run.wordsim, alone.wordsim)]]


def over_seeds(data: Path, corpus: Path, seeds: range = SEEDS, **parameters: Any) -> Run:
    return summarise([fit_chunkwise(data, corpus, random_state=seed, **parameters) for seed in seeds])


def replica_rows(data: Path, corpus: Path, with_average: bool) -> Iterator[list[str]]:
    alone = over_seeds(data, corpus)
    for replicas in 1, 2, 8, 32:
        row = [str(replicas), *kept(over_seeds(data, corpus, replicas=replicas) if replicas > 1 else alone, alone)]
        if with_average:
            average = over_seeds(data, corpus, range(1), replicas=replicas, merge="average") if replicas > 1 else alone
            row += kept(average, alone)
        yield row


@on_corpus
def quality(data: Path, corpus: Path) -> Iterator[Table]:
    """Quality by the number of replicas"""
    header = ["replicas", "analogy", "WordSim-353", 'analogy, `merge="average"`', 'WordSim-353, `merge="average"`']
    yield Table(header, replica_rows(data, corpus, with_average=True))


@on_corpus
def skewed(data: Path, corpus: Path) -> Iterator[Table]:
    """Sorted by topic, in very unequal partitions"""
    lines = cw.read_text(corpus).compute()
    meanings = normalize(cw.Word2Vec(epochs=1, random_state=0).fit_transform(lines))
    ordered = lines.to_numpy()[np.argsort(KMeans(32, random_state=0).fit_predict(meanings), kind="stable")]
    # Each file, and so each partition, has half the lines of the one before.
    for i, part in enumerate(np.split(ordered, [len(ordered) - (len(ordered) >> k) for k in range(1, 12)])):
        with gzip.open(corpus.with_name(f"skewed{i:02}.gz"), "wt", compresslevel=1) as file:
            file.write("\n".join(part))
    rows = replica_rows(data, corpus.with_name("skewed*.gz"), with_average=False)
    yield Table(["replicas", "analogy", "WordSim-353"], rows)


@on_corpus
def speed(data: Path, corpus: Path) -> Iterator[Table]:
    """Two one-thread workers beside two threads"""
    rows = []
    for label, variant in VARIANTS.items():
        threads = over_seeds(data, corpus, n_jobs=2, **variant).seconds
        with two_workers() as client:
            workers = statistics.median(fit_on_cluster(client, data, corpus, **variant).run.seconds for _ in SEEDS)
        rows.append([label, f"{threads:.1f}", f"{workers:.1f}", f"**{threads / workers:.0%}**"])
    yield Table(["", "two threads, s", "two workers, s", "speed kept"], rows)


@on_corpus
def shards(data: Path, corpus: Path) -> Iterator[Table]:
    """Two shards on two one-thread workers"""
    peer, alone = isolated(fit_gensim, data, corpus), over_seeds(data, corpus)
    with two_workers() as client:
        run = fit_on_cluster(client, data, corpus, shards=2).run
        row = [f"{peer.seconds:.1f}", f"{run.seconds:.1f}", f"**{peer.seconds / run.seconds:.1f}**", *kept(run, alone)]
        yield Table(["gensim, s", "shards, s", "ratio", "analogy", "WordSim-353"], [row])
        header = ["dimensions", "model, MB", "each shard, MB", "bytes sent for each token"]
        yield Table(header, (shard_costs(client, data, corpus, size) for size in (100, 300)))


def shard_costs(client: Client, data: Path, corpus: Path, size: int) -> list[str]:
    def held(dask_worker: Any) -> int:
        return sum(
            actor._model.weights.nbytes for actor in dask_worker.state.actors.values() if hasattr(actor, "_model")
        )

    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(fit_on_cluster, client, data, corpus, shards=2, epochs=1, vector_size=size)
        largest = 0
        while not wait([fit], timeout=0.5).done:
            largest = max(largest, *client.run(held).values())
    result = fit.result()
    # The finished model goes to the driver once, by way of the scheduler.
    per_token = (result.network_bytes - 2 * result.model_bytes) / result.tokens
    return [str(size), f"{result.model_bytes / 1e6:.0f}", f"{largest / 1e6:.0f}", f"{per_token:.0f}"]


@on_corpus
def rounds(data: Path, corpus: Path) -> Iterator[Table]:
    """The cost of a round"""
    with two_workers() as client:
        fit_on_cluster(client, data, corpus, epochs=1)
        result = fit_on_cluster(client, data, corpus)
        per_step, per_byte, per_task = time_links()
    merging = (result.training_seconds - result.kernel_seconds) / result.rounds
    measured = {
        "model": f"{result.model_bytes / 1e6:.0f} MB",
        "rounds": str(result.rounds),
        "sent by each worker, for each round": f"{result.network_bytes / result.rounds / 2e6:.0f} MB",
        "copying, training and collecting, for each round": f"{result.kernel_seconds / result.rounds:.2f} s",
        "exchanging and merging, for each round": f"{merging:.2f} s",
        "one hop between workers": f"{per_step * 1e3:.1f} ms, and {per_byte * 1e9:.2f} ms for each MB",
        "one task, in the scheduler": f"{per_task * 1e3:.1f} ms",
    }
    yield Table(["", "measured"], map(list, measured.items()))
    header = [
        "tokens",
        "machines",
        "rounds",
        "route",
        "sent by each, per round",
        "merge, s per round",
        "total, minutes",
    ]
    core_rate = result.tokens / 2 / result.kernel_seconds
    local = merging / result.model_bytes - 2 * per_byte
    yield Table(header, (estimate(10**power, n, core_rate, local) for power in (10, 11) for n in (1, 8, 32, 128)))


def time_links() -> tuple[float, float, float]:
    with open_scheduler() as scheduler:
        addresses = [worker.address for worker in scheduler.workers()]

        def seconds(parts: list[Any]) -> float:
            began = time.perf_counter()
            scheduler.keep(parts)
            return time.perf_counter() - began

        def hop(n_bytes: int) -> float:
            part = task(np.ones, n_bytes // 8, on=addresses[0])
            for i in range(1, 41):
                part = task(identity, part, on=addresses[i % 2])
            return seconds([part]) / 40

        step = hop(8)
        return step, (hop(30_000_000) - step) / 30e6, seconds([task(identity, i) for i in range(2000)]) / 2000


def estimate(n_tokens: int, machines: int, core_rate: float, local_seconds_per_byte: float) -> list[str]:
    """A million words and 100 dimensions, on machines as fast as ten of these cores, with every row sent each round."""
    n_bytes, plan = 8 * 10**8, Plan(epochs=5, seed=0)
    training = plan.epochs * n_tokens / (machines * 10 * core_rate)
    labels = [f"{n_tokens // 10**9} billion", str(machines)]
    if machines == 1:
        return [*labels, "", "", "", "", f"{training / 60:.0f}"]
    progress, n_rounds = Progress(0, Layout.choose(n_tokens, machines, 2**14, 0), machines), 0
    while not progress.is_finished(plan):
        progress, n_rounds = progress.after(progress.next_round(plan), Tally(), 0.0), n_rounds + 1
    ring, tree = collectives.ring_cost(machines, n_bytes), collectives.tree_cost(machines, n_bytes)
    route, sent = ("ring", ring.path_bytes) if ring.seconds < tree.seconds else ("tree", 3 * n_bytes)
    merging = min(ring.seconds, tree.seconds) + local_seconds_per_byte * n_bytes
    minutes = (training + n_rounds * merging) / 60
    return [*labels, str(n_rounds), route, f"{sent / 1e9:.1f} GB", f"{merging:.1f}", f"{minutes:.0f}"]


SECTIONS = [quality, skewed, speed, shards, rounds]
