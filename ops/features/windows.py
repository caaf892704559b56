"""Giving each row the values of its neighbours, which may be in other chunks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...topology.chunks import Chunks
from ...topology.tasks import task

_Margins = tuple[pd.DataFrame, pd.DataFrame]  # The rows before a chunk and after it, or its own first and last.


@dataclass(frozen=True)
class Neighbour:
    column: str
    offset: int
    within: str | None  # A group is a run of rows with one value in this column.

    @property
    def name(self) -> str:
        return f"{self.column}[{self.offset}]"


def with_neighbours(frames: Chunks, neighbours: Sequence[Neighbour], lazily: bool = False) -> Chunks:
    """Frames with a column for each neighbour, missing where the group ends.

    A chunk cannot go on until the edges of all others are known, since any of those may be empty. So the edges are
    found in a pass of their own. ``lazily`` there is no such pass, and Dask holds all chunks at once.
    """
    if not neighbours:
        return frames
    reach = max(abs(neighbour.offset) for neighbour in neighbours)
    edges = frames.map(_edges, source_columns(neighbours), reach)
    if lazily:
        margins = task(_margins, reach, *edges.parts)
        return frames.map_with(_widen, [task(list.__getitem__, margins, i) for i in range(len(frames))], neighbours)
    return frames.map_with(_widen, _margins(reach, *edges.compute()), neighbours)


def source_columns(neighbours: Sequence[Neighbour]) -> list[str]:
    return list(dict.fromkeys(name for each in neighbours for name in (each.column, each.within) if name is not None))


def run_numbers(column: Any) -> np.ndarray:
    """For each row, how often the value has changed before it."""
    codes = pd.factorize(column)[0]
    return np.cumsum(np.diff(codes, prepend=codes[:1]) != 0)


def _edges(frame: Any, columns: list[str], reach: int) -> _Margins:
    rows = np.arange(len(frame))
    return frame[columns].take(rows[:reach]), frame[columns].take(rows[max(len(rows) - reach, 0) :])


def _margins(reach: int, *edges: _Margins) -> list[_Margins]:
    nothing = edges[0][0].head(0)
    heads, tails = zip(*edges, strict=True)
    before = itertools.accumulate(tails[:-1], lambda old, new: _stack(old, new).tail(reach), initial=nothing)
    after = itertools.accumulate(heads[:0:-1], lambda old, new: _stack(new, old).head(reach), initial=nothing)
    return list(zip(before, list(after)[::-1], strict=True))


def _stack(*frames: Any) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _widen(frame: pd.DataFrame, margins: _Margins, neighbours: Sequence[Neighbour]) -> pd.DataFrame:
    before, after = margins
    wide = _stack(before, frame[source_columns(neighbours)], after)
    own = np.arange(len(frame)) + len(before)
    groups = {name: run_numbers(wide[name]) for name in {each.within for each in neighbours} - {None}}
    # As categories, strings are hashed once and not for each offset.
    values: dict[str, Any] = {
        name: pd.Categorical.from_codes(*pd.factorize(column))
        if isinstance(column.dtype, pd.StringDtype)
        else column.array
        for name in {each.column for each in neighbours}
        for column in [wide[name]]
    }
    added = {}
    for each in neighbours:
        rows = np.clip(own + each.offset, 0, len(wide) - 1)
        is_there = rows == own + each.offset
        if each.within is not None:
            is_there &= groups[each.within][rows] == groups[each.within][own]
        added[each.name] = values[each.column].take(np.where(is_there, rows, -1), allow_fill=True)
    return pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)
