"""Pinned chunks: the one place that passes over the data are issued from."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from .reduce import merge, tree_reduce
from .schedulers import Scheduler
from .tasks import Part, task

CHUNK_BYTES = 2**24
MIN_CHUNK_BYTES = 2**18  # Below this, a chunk costs more to schedule than to process.
COLUMN_COST = 2**16  # Starting on a column takes as long as reading so many bytes of it.
_COLUMNS_AT_ONCE, _FEWEST_THREADS = 48, 4  # With more columns under way, threads only fight over the GIL.
MANY_PARTITIONS = 64
_SAMPLE_STEP, _MAX_SAMPLED, _MAX_JOINED = 32, 8, 64


class Chunks:
    """A fixed sequence of chunks. A chunk's id is its place in the sequence.

    Dask's optimiser renumbers and fuses a dataframe's partitions, differently for each expression built on it.
    So the frame is lowered to its partitions once, and every pass maps over those.
    """

    def __init__(self, parts: list[Part], scheduler: Scheduler) -> None:
        self.parts, self.scheduler = parts, scheduler

    def __len__(self) -> int:
        return len(self.parts)

    @classmethod
    def pin(cls, frame: Any, scheduler: Scheduler) -> Chunks:
        """Pin a Dask or pandas series or frame, cut so that every core has work.

        Partitions are read now only if they are fewer than the cores, or a few of very many, to see their sizes.
        """
        cores = sum(worker.threads for worker in scheduler.workers())
        scheduler.limit_threads(max(_COLUMNS_AT_ONCE // _count_columns(frame), _FEWEST_THREADS))
        if isinstance(frame, pd.Series | pd.DataFrame):
            n = _count_slices(frame, cores)
            return cls(scheduler.put(_slice(frame, i, n) for i in range(n)), scheduler)
        partitions: list[Any] = list(frame.to_delayed())
        if len(partitions) < cores:
            few = cls(scheduler.start(partitions), scheduler)
            counts = zip(few.parts, few.map(_count_slices, math.ceil(cores / len(few))).compute(), strict=True)
            partitions = [task(_slice, part, i, n) if n > 1 else part for part, n in counts for i in range(n)]
        elif len(partitions) > MANY_PARTITIONS and (n := _count_joinable(partitions, cores, scheduler)) > 1:
            partitions = [task(join_frames, *partitions[i : i + n]) for i in range(0, len(partitions), n)]
        return cls(partitions, scheduler)

    def map(self, function: Callable[..., Any], *arguments: Any) -> Chunks:
        """Lazily, ``function(chunk, *arguments)`` for each chunk."""
        return Chunks([task(function, part, *arguments) for part in self.parts], self.scheduler)

    def map_with(self, function: Callable[..., Any], items: Iterable[Any], *arguments: Any) -> Chunks:
        """Lazily, ``function(chunk, item, *arguments)`` for each chunk and its own item."""
        pairs = zip(self.parts, items, strict=True)
        return Chunks([task(function, part, item, *arguments) for part, item in pairs], self.scheduler)

    def cache(self) -> Chunks:
        """Compute the chunks and keep them, in memory or past the budget on disk."""
        return Chunks(self.scheduler.keep(self.parts, spill=True), self.scheduler)

    def convert(self, function: Callable[[Any], Any]) -> Chunks:
        """``map(function).cache()`` for cached chunks that are not needed afterwards."""
        return Chunks(self.scheduler.replace(self.parts, function), self.scheduler)

    def compute(self) -> list[Any]:
        return self.scheduler.compute(self.parts)

    def reduce(self, combine: Callable[[Any, Any], Any] | Any = merge) -> Any:
        """Fold the chunks into one value, in order. ``combine`` may be a part that holds the function."""
        return self.scheduler.compute([tree_reduce(self.parts, combine)])[0]

    @functools.cached_property
    def offsets(self) -> list[int]:
        """The number of rows before each chunk, and then the total."""
        return list(itertools.accumulate(self.map(len).compute(), initial=0))


def count_chunks(n_bytes: int, cores: int, cost: int = COLUMN_COST, largest: int = CHUNK_BYTES) -> int:
    """How many chunks to cut data into: the same number for each core, and none over the largest size.

    Each has a fixed ``cost``, in bytes that take as long. Threads pay it in turn, since it holds the GIL, and it grows
    with the number that wait. So the time is about ``n * n * cost / 2 + n_bytes / n``, and least at a cube root.
    """
    needed, worthwhile = math.ceil(n_bytes / largest), round(math.cbrt(n_bytes / cost))
    at_once = max(min(worthwhile, cores), 1)
    return max(math.ceil(needed / at_once), 1) * at_once


def _count_joinable(partitions: list[Any], cores: int, scheduler: Scheduler) -> int:
    """How many partitions to make one chunk of. It stays far below a usual chunk, in case others are larger."""
    if (most := min(len(partitions) // (4 * cores), _MAX_JOINED)) < 2:
        return 1
    sample = partitions[:: max(len(partitions) // _MAX_SAMPLED, _SAMPLE_STEP)]
    return min(CHUNK_BYTES // 8 // max(*scheduler.compute([task(_measure, each) for each in sample]), 1), most)


def _count_slices(frame: Any, cores: int) -> int:
    """With many columns, chunks grow so as to keep enough rows."""
    cost = COLUMN_COST * _count_columns(frame)
    return count_chunks(_measure(frame), cores, cost, min(max(CHUNK_BYTES, 64 * cost), 8 * CHUNK_BYTES))


def _count_columns(frame: Any) -> int:
    """Those of numbers are read together, and count as one."""
    return sum(kinds := [dtype.kind not in "biuf" for dtype in np.ravel(frame.dtypes)]) + (not all(kinds)) or 1


def _measure(frame: Any) -> int:
    """Dask's estimate visits every column, which takes longer than encoding them if there are thousands."""
    step = frame.shape[1] // 64 + 1 if frame.ndim > 1 else 1
    return sizeof(frame) if step == 1 else step * sizeof(frame.iloc[:, ::step])


def join_frames(*frames: Any) -> Any:
    """Empty ones have no say in the dtypes."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1])


def _slice(frame: Any, i: int, n: int) -> Any:
    return frame.iloc[len(frame) * i // n : len(frame) * (i + 1) // n]
