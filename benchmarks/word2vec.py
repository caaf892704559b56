"""Word2vec on one machine, beside gensim. Prints the tables of docs/benchmarks.md."""

import itertools
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import (
    SEEDS,
    VARIANTS,
    Run,
    command,
    fit_chunkwise,
    fit_gensim,
    isolated,
    print_table,
    summarise,
)

import chunkwise as cw

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
HEADER = ["", "gensim, s", "chunkwise, s", "ratio", "analogy: gensim, chunkwise", "WordSim-353: gensim, chunkwise"]


def compare(label: str, peer: Run, ours: Run) -> list[str]:
    times = [f"{peer.seconds:.1f}", f"{ours.seconds:.1f}", f"**{peer.seconds / ours.seconds:.1f}**"]
    return [label, *times, f"{peer.analogy:.3f}, {ours.analogy:.3f}", f"{peer.wordsim:.3f}, {ours.wordsim:.3f}"]


def beside_gensim(data: Path, corpus: Path, headline: bool = False, **settings: Any) -> Iterator[list[str]]:
    for label, variant in VARIANTS.items():
        peer, parameters = isolated(fit_gensim, data, corpus, **variant, **settings), variant | settings
        seeds = SEEDS if headline else SEEDS[:1]
        yield compare(
            label,
            peer,
            summarise([isolated(fit_chunkwise, data, corpus, random_state=seed, **parameters) for seed in seeds]),
        )
        if headline and platform.machine() == "x86_64":
            yield compare(
                "the same with AVX2 only", peer, isolated(fit_chunkwise, data, corpus, environment=AVX2, **parameters)
            )


def usual(data: Path, corpus: Path) -> None:
    """100 dimensions"""
    print_table(HEADER, beside_gensim(data, corpus, headline=True))


def narrow(data: Path, corpus: Path) -> None:
    """50 dimensions"""
    print_table(HEADER, beside_gensim(data, corpus, vector_size=50))


def wide(data: Path, corpus: Path) -> None:
    """300 dimensions"""
    print_table(HEADER, beside_gensim(data, corpus, vector_size=300))


def short(data: Path, corpus: Path) -> None:
    """Rows of three words"""
    with corpus.open() as lines, (rows := corpus.with_name("short.txt")).open("w") as file:
        words = itertools.chain.from_iterable(map(str.split, lines))
        file.writelines(" ".join(row) + "\n" for row in zip(words, words, words, strict=False))
    print_table(HEADER, beside_gensim(data, rows))


def tenfold(data: Path, corpus: Path) -> None:
    """Ten times the corpus"""
    (large := corpus.with_name("tenfold.txt")).write_bytes(b"")
    with large.open("ab") as file:
        file.writelines(itertools.repeat(corpus.read_bytes(), 10))
    runs = [[isolated(fit_chunkwise, data, path) for path in (corpus, large)] for _ in SEEDS]
    small, big = (summarise(list(each)) for each in zip(*runs, strict=True))
    rows = [
        [label, f"{run.seconds:.1f}", f"{run.seconds / small.seconds:.1f}", f"{run.peak_bytes / 1e9:.2f}"]
        for label, run in [("the corpus", small), ("ten copies", big)]
    ]
    print_table(["", "seconds", "ratio", "peak memory, GB"], rows)


def start(data: Path, corpus: Path) -> None:
    """Start-up"""
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (isolated(time_first_fits, environment={"NUMBA_CACHE_DIR": cache}) for _ in range(2))
    rows = {
        "first fits and `transform`, with an empty numba cache": cold,
        "the same with the cache filled": warm,
        "`chunkwise --help`": statistics.median(time_help() for _ in range(5)),
    }
    print_table(["", "seconds"], ([label, f"{seconds:.2f}"] for label, seconds in rows.items()))


def time_first_fits() -> float:
    models = [cw.Word2Vec(sample=0, **variant) for variant in VARIANTS.values()]
    began = time.perf_counter()
    for model in models:
        model.fit_transform(["compile the kernels"] * 5)
    return time.perf_counter() - began


def time_help() -> float:
    began = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("chunkwise"), "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    command(__doc__, [usual, narrow, wide, short, tenfold, start])()
