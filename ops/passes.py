"""Sums over a table's rows, again and again.

The rows are gathered into a *bundle* of blocks for each core, which stays on its worker. So a pass is a few tasks
however many partitions there were, and a large sum such as a Gram matrix is built up in place within each.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.config
import numpy as np
from dask.sizeof import sizeof
from dask.utils import parse_bytes

from ..topology.chunks import Chunks, count_chunks
from ..topology.reduce import tree_reduce
from ..topology.tasks import identity, task
from ..topology.threads import Threads
from ..topology.workers import Worker
from .design import Design

Runner = Callable[[Callable[[Chunks], Any]], Any]  # Calls a job with a table's chunks, again if a worker is lost.
BUNDLE_BYTES = 2**28
_BUNDLE_COST = 2**17  # Scheduling a bundle takes as long as a pass over so many bytes.
_INLINE_BYTES = 2**16  # A larger argument is sent once, and not with each task.


class _Bundles(NamedTuple):
    chunks: Chunks  # Each is a list of blocks.
    hosts: list[Worker]

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        scheduler = self.chunks.scheduler
        sent = [scheduler.put([each])[0] if getattr(each, "nbytes", 0) > _INLINE_BYTES else each for each in arguments]
        pairs = zip(self.chunks.parts, self.hosts, strict=True)
        return [task(function, bundle, *sent, on=host.address) for bundle, host in pairs]

    def total(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
        parts, addresses = self.map(function, *arguments), [host.address for host in self.hosts]
        whole = parts[0] if len(parts) == 1 else tree_reduce(parts, _add, workers=addresses)
        return self.chunks.scheduler.compute([whole], watch=self.hosts)[0]

    def narrowed(self, columns: np.ndarray) -> _Bundles:
        scheduler = self.chunks.scheduler
        parts = scheduler.keep(self.map(_narrow, columns), spill=True, watch=self.hosts)
        return _Bundles(Chunks(parts, scheduler), self.hosts)


class Passes:
    """The bundles are made when first needed, and again whenever the workers have changed."""

    def __init__(self, run: Runner, arrange: Callable[[Chunks], _Bundles]) -> None:
        self._run, self._arrange = run, arrange
        self._made_for: tuple[Chunks, list[Worker]] | None = None
        self._bundles: _Bundles | None = None

    @classmethod
    def over(cls, run: Runner, block_rows: int, select: Callable[[Chunks], Chunks] = identity) -> Passes:
        return cls(run, lambda chunks: _bundle(select(chunks), block_rows))

    def narrowed(self, columns: np.ndarray) -> Passes:
        """Over a copy of some columns, as in `Design.select`."""
        return Passes(self._run, lambda chunks: self._bundles_of(chunks).narrowed(columns))

    def total(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
        """The sums of what ``function(blocks, *arguments)`` gives, field by field."""
        if self._bundles and self._bundles.chunks.scheduler.shares_memory:
            return self._bundles.total(function, *arguments)
        return self._run(lambda chunks: self._bundles_of(chunks).total(function, *arguments))

    def _bundles_of(self, chunks: Chunks) -> _Bundles:
        if (wanted := (chunks, chunks.scheduler.workers())) != self._made_for or self._bundles is None:
            self._bundles, self._made_for = self._arrange(chunks), wanted
        return self._bundles


def _bundle(chunks: Chunks, block_rows: int) -> _Bundles:
    lengths, sizes = zip(*chunks.map(_measure).compute(), strict=True)
    offsets, n_bytes = list(itertools.accumulate(lengths, initial=0)), sum(sizes)
    # A pass over little data takes less time than a round trip to the cluster.
    if n_bytes < parse_bytes(dask.config.get("chunkwise.gather-below", "16MiB")):
        chunks = Chunks(Threads().put(chunks.compute()), Threads())
    workers = chunks.scheduler.workers()
    cores = [worker for worker in workers for _ in range(worker.threads)]
    n = min(count_chunks(n_bytes, len(cores), _BUNDLE_COST, BUNDLE_BYTES), offsets[-1]) or 1
    # Each call on a block gives up the GIL, and getting it back takes longer as more threads wait.
    block_rows *= min(max(n // len(workers) // 2, 1), 8)
    hosts, bundles = [cores[i * len(cores) // n] for i in range(n)], []
    for i, host in enumerate(hosts):
        start, stop = offsets[-1] * i // n, offsets[-1] * (i + 1) // n
        first = min(bisect.bisect_right(offsets, start), len(chunks)) - 1
        sources = range(first, max(bisect.bisect_left(offsets, stop), 1))
        pieces = [task(_cut, chunks.parts[k], start - offsets[k], stop - offsets[k]) for k in sources]
        bundles.append(task(_as_blocks, block_rows, *pieces, on=host.address))
    return _Bundles(Chunks(chunks.scheduler.keep(bundles, watch=workers), chunks.scheduler), hosts)


def _measure(design: Design) -> tuple[int, int]:
    return len(design), sizeof(design)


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


def _narrow(blocks: Sequence[Design], columns: np.ndarray) -> list[Design]:
    return [block.select(columns) for block in blocks]


def _add(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(None if a is None else a + b for a, b in zip(left, right, strict=True))
