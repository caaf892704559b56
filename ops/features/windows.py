"""Giving each row the values of its neighbours, which may be in other chunks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...topology.chunks import Chunks, join_frames


@dataclass(frozen=True)
class Neighbour:
    column: str
    offset: int
    within: str | None  # A group is a run of rows with one value in this column.

    @property
    def name(self) -> str:
        return f"{self.column}[{self.offset}]"


def with_neighbours(frames: Chunks, neighbours: Sequence[Neighbour]) -> Chunks:
    """Frames with a column for each neighbour. The chunks' edges are found first, in a pass of their own."""
    if not neighbours:
        return frames
    edges = frames.map(find_edges, neighbours).compute()
    table, reach = join_edges(*edges), _reach(neighbours)
    spans = itertools.pairwise(itertools.accumulate((n_rows for n_rows, _ in edges), initial=0))
    places = [(start, table.loc[start - reach : stop + reach]) for start, stop in spans]
    return frames.map_with(lambda frame, place: add_neighbours(frame, place[0], place[1], neighbours), places)


def source_columns(neighbours: Sequence[Neighbour]) -> list[str]:
    return list(dict.fromkeys(name for each in neighbours for name in (each.column, each.within) if name is not None))


def run_numbers(column: Any) -> np.ndarray:
    """For each row, how often the value has changed before it."""
    codes = pd.factorize(column)[0]
    return np.cumsum(np.diff(codes, prepend=codes[:1]) != 0)


def find_edges(frame: Any, neighbours: Sequence[Neighbour]) -> tuple[int, pd.DataFrame]:
    """A chunk's length, and the rows that other chunks can reach, indexed by their positions."""
    rows, reach = np.arange(len(frame)), _reach(neighbours)
    rows = rows[(rows < reach) | (rows >= len(frame) - reach)]
    return len(frame), frame[source_columns(neighbours)].take(rows).set_axis(rows)


def join_edges(*edges: tuple[int, pd.DataFrame]) -> pd.DataFrame:
    """All chunks' edges, indexed by global row id."""
    starts = itertools.accumulate((n_rows for n_rows, _ in edges), initial=0)
    return join_frames(*(rows.set_axis(rows.index + start) for (_, rows), start in zip(edges, starts, strict=False)))


def _reach(neighbours: Sequence[Neighbour]) -> int:
    return max(abs(neighbour.offset) for neighbour in neighbours)


def add_neighbours(
    frame: pd.DataFrame, start: int, edges: pd.DataFrame, neighbours: Sequence[Neighbour]
) -> pd.DataFrame:
    """To a chunk whose first row has the id ``start``. A neighbour is missing where the group ends."""
    stop, reach = start + len(frame), _reach(neighbours)
    before, after = edges.loc[start - reach : start - 1], edges.loc[stop : stop + reach - 1]
    if len(before) < min(reach, start):
        raise ValueError("The frame's partitions changed between two passes. Call persist() on it first.")
    wide = join_frames(before, frame[source_columns(neighbours)].reset_index(drop=True), after)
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
