"""Lazy results from a Dask frame.

Dask lines two collections up by partition only if both come from one source by `map_partitions` or a cumulative sum.
Otherwise it matches their rows by index, which puts them in the wrong places if the index repeats. So a result is never
rebuilt from delayed parts, and a partition learns its place from a cumulative sum.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask.array as da
import dask.dataframe as dd
import pandas as pd

from ...ops.features.windows import Neighbour, add_neighbours, find_edges, join_edges
from ...topology.tasks import identity, task


def map_frames(frame: Any, function: Callable[[Any], Any], meta: Any) -> Any:
    # As a task of its own, the function is sent to each worker once, and is never hashed.
    return frame.map_partitions(_apply, task(identity, function), meta=meta, enforce_metadata=False)


def map_placed(frame: Any, function: Any, meta: Any) -> Any:
    """``function(partition, number, first_row)`` of each partition. The function may be Delayed."""
    counts = frame.map_partitions(_count, meta=_count(frame._meta)[:0]).cumsum()
    options = {"meta": meta, "align_dataframes": False, "enforce_metadata": False}
    return dd.map_partitions(_apply_placed, frame, counts, task(identity, function), **options)


def map_to_array(frame: Any, function: Callable[[Any], Any], meta: Any) -> da.Array:
    """Dask's own way from partitions to blocks fails on an argument that is a task."""
    return _stack_blocks(zip(frame.to_delayed(), itertools.repeat(math.nan)), function, meta)


def map_blocks(array: Any, function: Callable[[Any], Any], meta: Any) -> da.Array:
    """A function of each band of an array's rows."""
    return _stack_blocks(row_bands(array), function, meta)


def row_bands(array: Any) -> Iterable[tuple[Any, float]]:
    """Delayed blocks of whole rows, with their lengths."""
    array = array if array.numblocks[1:] in [(), (1,)] else array.rechunk({1: -1})
    return zip(array.to_delayed().ravel(), array.chunks[0], strict=True)


def _stack_blocks(parts: Iterable[tuple[Any, float]], function: Callable[[Any], Any], meta: Any) -> da.Array:
    shared = task(identity, function)
    blocks = [
        da.from_delayed(task(_apply, part, shared), (n_rows, *meta.shape[1:]), meta=meta) for part, n_rows in parts
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def with_neighbours_lazily(frame: Any, neighbours: Sequence[Neighbour]) -> Any:
    # The optimiser only ever fuses partitions, so these edges include those of the partitions that will be.
    edges = [task(find_edges, part, neighbours) for part in frame.to_delayed(optimize_graph=False)]
    return map_placed(frame, task(_widener, neighbours, task(join_edges, *edges)), frame._meta)


def _widener(neighbours: Sequence[Neighbour], edges: pd.DataFrame) -> Callable[..., pd.DataFrame]:
    return lambda frame, _, first_row: add_neighbours(frame, first_row, edges, neighbours)


def _count(frame: pd.DataFrame) -> pd.DataFrame:
    """One row even for an empty partition, on which Dask's cumulative sum would give NaN."""
    return pd.DataFrame({"partitions": [1], "rows": [len(frame)]})


def _apply(frame: Any, function: Callable[[Any], Any]) -> Any:
    return function(frame)


def _apply_placed(frame: pd.DataFrame, counts: pd.DataFrame, function: Callable[..., Any]) -> Any:
    n_partitions, n_rows = counts.to_numpy()[0].tolist()
    return function(frame, n_partitions - 1, n_rows - len(frame))
