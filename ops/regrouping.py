"""Cutting encoded chunks anew for training. Cuts are by row offset, so they do not depend on the partitioning."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from ..topology.chunks import Chunks
from ..topology.reduce import tree_reduce
from ..topology.tasks import Part, identity, task
from ..topology.workers import Worker
from .design import Design

Runner = Callable[[Callable[[Chunks], Any]], Any]  # Calls a job with a table's chunks, again if a worker is lost.

BUNDLE_BYTES = 2**28
MIN_BUNDLE_BYTES = 2**17
BUCKET_BYTES = 2**25
MAX_BUCKETS = 256
_INLINE_BYTES = 2**16  # A larger argument is sent once, and not with each task.


def deal_rows(seed: int, n_hands: int, rows: range) -> np.ndarray:
    """For each row a hand. Every run of ``n_hands`` rows gives one to each, starting from a random hand."""
    runs, places = np.divmod(np.arange(rows.start, rows.stop), n_hands)
    first = rows.start // n_hands
    return (places + _first_hands(seed, n_hands, range(first, rows.stop // n_hands + 1))[runs - first]) % n_hands


def _first_hands(seed: int, n_hands: int, runs: range) -> np.ndarray:
    return (uniform_by_row(seed, runs.start, len(runs)) * n_hands).astype(np.int64)


def uniform_by_row(seed: int | list[int], first_row: int, n_rows: int) -> np.ndarray:
    """A random number for each row that depends on its global id, and not on the partitioning."""
    return np.random.Generator(np.random.PCG64(seed).advance(first_row)).random(n_rows)


def hold_out(chunks: Chunks, fraction: float, seed: int, held: bool) -> Chunks:
    """The rows that are held out, or the others. They are spread evenly over the table."""
    return chunks.map_with(_pick_held, chunks.offsets[:-1], round(1 / fraction), seed, held).cache()


def _pick_held(design: Design, offset: int, n_hands: int, seed: int, held: bool) -> Design:
    return design[np.flatnonzero((deal_rows(seed, n_hands, range(offset, offset + len(design))) == 0) == held)]


def shuffle(chunks: Chunks, row_bytes: float, seed: int) -> Chunks:
    """All rows in a random order: dealt to buckets, and permuted within each."""
    n_buckets = min(math.ceil(chunks.offsets[-1] * row_bytes / BUCKET_BYTES), MAX_BUCKETS) or 1
    sources = list(zip(chunks.parts, chunks.offsets, strict=False))
    buckets = [
        task(_permute, [seed, bucket], *(task(_pick_hand, *source, seed, n_buckets, bucket) for source in sources))
        for bucket in range(n_buckets)
    ]
    return Chunks(list(buckets), chunks.scheduler).cache()


def _pick_hand(design: Design, offset: int, seed: int, n_hands: int, hand: int) -> Design:
    if n_hands == 1:
        return design
    runs = range(offset // n_hands, (offset + len(design)) // n_hands + 1)
    rows = np.arange(runs.start, runs.stop) * n_hands + (hand - _first_hands(seed, n_hands, runs)) % n_hands - offset
    return design[rows[(rows >= 0) & (rows < len(design))]]


def _permute(seed: list[int], *pieces: Design) -> Design:
    whole = Design.concatenate(pieces)
    return whole[np.random.default_rng(seed).permutation(len(whole))]


class Passes:
    """Sums over a table's rows, again and again.

    The rows are gathered into a *bundle* of blocks for each core, which stays on its worker. So a pass is a few tasks
    however many partitions there were, and a large sum such as a Gram matrix is built up in place within each.
    """

    def __init__(self, run: Runner, block_rows: int, select: Callable[[Chunks], Chunks] = identity) -> None:
        self._run, self._block_rows, self._select = run, block_rows, select
        self._made_for: tuple[Chunks, list[Worker]] | None = None
        self._bundles: list[tuple[Part, str | None]] = []

    def total(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
        """The sums of what ``function(blocks, *arguments)`` gives, field by field."""
        return self._run(functools.partial(self._total, function, arguments))

    def _total(self, function: Callable[..., Any], arguments: Sequence[Any], chunks: Chunks) -> tuple[Any, ...]:
        scheduler, workers = chunks.scheduler, chunks.scheduler.workers()
        if self._made_for != (chunks, workers):
            self._bundles, self._made_for = self._bundle(self._select(chunks), workers), (chunks, workers)
        sent = [scheduler.put([each])[0] if getattr(each, "nbytes", 0) > _INLINE_BYTES else each for each in arguments]
        parts = [task(function, bundle, *sent, on=address) for bundle, address in self._bundles]
        whole = (
            parts[0] if len(parts) == 1 else tree_reduce(parts, _add, workers=[address for _, address in self._bundles])
        )
        return scheduler.compute([whole], watch=workers)[0]

    def _bundle(self, chunks: Chunks, workers: list[Worker]) -> list[tuple[Part, str | None]]:
        cores = [worker.address for worker in workers for _ in range(worker.threads)]
        n_bytes, offsets = sum(chunks.map(sizeof).compute()), chunks.offsets
        n = (
            min(len(cores) * math.ceil(n_bytes / BUNDLE_BYTES / len(cores)), n_bytes // MIN_BUNDLE_BYTES, offsets[-1])
            or 1
        )
        addresses, bundles = [cores[i * len(cores) // n] for i in range(n)], []
        for i, address in enumerate(addresses):
            start, stop = offsets[-1] * i // n, offsets[-1] * (i + 1) // n
            sources = range(
                min(bisect.bisect_right(offsets, start), len(chunks)) - 1, max(bisect.bisect_left(offsets, stop), 1)
            )
            pieces = [task(_cut, chunks.parts[k], start - offsets[k], stop - offsets[k]) for k in sources]
            bundles.append(task(_as_blocks, self._block_rows, *pieces, on=address))
        return list(zip(chunks.scheduler.keep(bundles, watch=workers), addresses, strict=True))


def _cut(design: Design, start: int, stop: int) -> Design:
    return design[max(start, 0) : stop]


def _as_blocks(size: int, *pieces: Design) -> list[Design]:
    """Large pieces are cut without a copy, and runs of small ones are joined."""
    blocks = []
    for is_small, run in itertools.groupby(pieces, lambda piece: len(piece) < size // 4):
        for piece in [Design.concatenate(list(run))] if is_small else run:
            n = math.ceil(len(piece) / size)
            blocks += [piece[len(piece) * i // n : len(piece) * (i + 1) // n] for i in range(n)]
    return blocks


def _add(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(None if a is None else a + b for a, b in zip(left, right, strict=True))
