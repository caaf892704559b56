"""Word2vec on one machine, beside gensim."""

import itertools
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import (
    SEEDS,
    VARIANTS,
    Run,
    Table,
    fit_chunkwise,
    fit_gensim,
    isolated,
    on_corpus,
    summarise,
)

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


@on_corpus
def usual(data: Path, corpus: Path) -> Iterator[Table]:
    """100 dimensions"""
    yield Table(HEADER, beside_gensim(data, corpus, headline=True))


@on_corpus
def others(data: Path, corpus: Path) -> Iterator[Table]:
    """50 dimensions, 300, and rows of three words"""
    for size in (50, 300):
        yield Table(HEADER, beside_gensim(data, corpus, vector_size=size))
    with corpus.open() as lines, (rows := corpus.with_name("short.txt")).open("w") as file:
        words = itertools.chain.from_iterable(map(str.split, lines))
        file.writelines(" ".join(row) + "\n" for row in zip(words, words, words, strict=False))
    yield Table(HEADER, beside_gensim(data, rows))


@on_corpus
def tenfold(data: Path, corpus: Path) -> Iterator[Table]:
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
    yield Table(["", "seconds", "ratio", "peak memory, GB"], rows)


SECTIONS = [usual, others, tenfold]
