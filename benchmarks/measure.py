"""What the benchmarks share: timed fits in fresh processes, quality scores, and tables."""

import contextlib
import functools
import gzip
import itertools
import multiprocessing
import os
import platform
import resource
import shutil
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from distributed import Client, LocalCluster

import chunkwise as cw

HEADER = ["task", "peer", "peer, s", "chunkwise, s", "times as fast"]  # For `ratio_row`.
SEEDS = range(3)
VARIANTS = {
    "skip-gram, negative": {"architecture": "skipgram", "objective": "negative"},
    "skip-gram, hierarchical": {"architecture": "skipgram", "objective": "hierarchical"},
    "CBOW, negative": {"architecture": "cbow", "objective": "negative"},
    "CBOW, hierarchical": {"architecture": "cbow", "objective": "hierarchical"},
}


class Table(NamedTuple):
    header: list[str]
    rows: Iterable[list[str]]


Section = Callable[[Path, Path], Iterator[Table]]  # It is given the data's folder, and a scratch folder.


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    analogy: float
    wordsim: float


def summarise(runs: list[Run]) -> Run:
    """The median time, the highest memory and the mean scores."""
    seconds, peaks, analogies, wordsims = zip(*runs, strict=True)
    return Run(statistics.median(seconds), max(peaks), statistics.mean(analogies), statistics.mean(wordsims))


def warm_up(**parameters: Any) -> None:
    """Load the kernels that these parameters need."""
    cw.Word2Vec(**parameters | {"sample": 0, "epochs": 1}).fit(["load the kernels"] * 1000)


def fit_chunkwise(data: Path, corpus: Path, **parameters: Any) -> Run:
    warm_up(**parameters)
    began = time.perf_counter()
    vectors = cw.Word2Vec(**parameters).fit(cw.read_text(corpus)).vectors_
    return score(data, vectors, time.perf_counter() - began)


def fit_gensim(
    data: Path, corpus: Path, architecture: str = "skipgram", objective: str = "negative", **parameters: Any
) -> Run:
    from gensim.models import Word2Vec

    parameters |= {"hs": 1, "negative": 0} if objective == "hierarchical" else {}
    began = time.perf_counter()
    model = Word2Vec(corpus_file=str(corpus), sg=architecture == "skipgram", workers=os.cpu_count(), **parameters)
    seconds = time.perf_counter() - began
    return score(data, cw.WordVectors(model.wv.index_to_key, model.wv.vectors), seconds)


def score(data: Path, vectors: cw.WordVectors, seconds: float) -> Run:
    peak = peak_bytes()
    analogy = vectors.evaluate_analogies(data / "questions-words.txt").loc["total", "accuracy"]
    return Run(seconds, peak, analogy, vectors.evaluate_word_pairs(data / "wordsim353.tsv")["spearman"])


def peak_bytes() -> int:
    """Of this process. Linux's ``ru_maxrss`` would start from that of the parent."""
    if platform.system() != "Linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - began, result


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    """The median of three calls; of nine if they are very quick, and only one if it takes over three seconds."""
    times = [timed(call, *arguments)[0]]
    while len(times) < (9 if min(times) < 0.05 else 3 if min(times) < 3 else 1):
        times.append(timed(call, *arguments)[0])
    return statistics.median(times)


def race(*calls: Callable[[], Any], repeats: int = 3) -> list[tuple[float, Any]]:
    """Each call's median time and last result. The calls take turns."""
    times, results = [[] for _ in calls], [None] * len(calls)
    for _, (i, call) in itertools.product(range(repeats), enumerate(calls)):
        results[i] = None
        taken, results[i] = timed(call)
        times[i].append(taken)
    return list(zip(map(statistics.median, times), results, strict=True))


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.{1 if theirs / ours > 0.095 else 2}f}"


def ratio_row(task: str, peer: str, theirs: float, ours: float, *rest: str) -> list[str]:
    return [task, peer, f"{theirs:.3g}", f"{ours:.3g}", f"**{ratio(theirs, ours)}**", *rest]


@contextlib.contextmanager
def two_workers() -> Iterator[Client]:
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, protocol="tcp://", **loopback) as cluster,
        Client(cluster) as client,
    ):
        yield client


def isolated(function: Callable[..., Any], *args: Any, environment: dict[str, str] | None = None, **kwargs: Any) -> Any:
    """Call a function in a new process."""
    with (
        mock.patch.dict(os.environ, {"DASK_CHUNKWISE__PROGRESS": "False", **(environment or {})}),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *args, **kwargs).result()


def on_corpus(section: Section) -> Section:
    """Give a section the corpus as plain text, in the place of its scratch folder."""

    @functools.wraps(section)
    def wrapper(data: Path, scratch: Path) -> Iterator[Table]:
        with gzip.open(data / "corpus.txt.gz") as packed, (scratch / "corpus.txt").open("wb") as plain:
            shutil.copyfileobj(packed, plain)
        return section(data, scratch / "corpus.txt")

    return wrapper
