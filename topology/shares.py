"""Dealing rows out for training, in small blocks.

Blocks are cut by row offset and dealt in turn. So shares are equal in size and alike in content, and they are the
same however the data was partitioned. Rows are an array, or anything that can be sliced like one and has the methods
``concatenate`` and ``checksum``.
"""

from __future__ import annotations

import bisect
import itertools
import zlib
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from .chunks import Chunks
from .tasks import Part, task

LEG_ROWS = 2**26  # A share is held in legs of this size, so that a worker can spill those not in use.
# In an epoch. More merges cost time, and gained no quality on 32 replicas. A round reads one leg, so legs grow to fit.
MAX_ROUNDS = 12
MIN_BLOCKS = 256  # In a share: enough to shuffle, to cut into rounds, and to keep many threads busy.
MIN_BLOCK_ROWS = 1024


class Span(NamedTuple):
    """A block, ``rows[start:stop]``, between margins of neighbouring rows that serve as context only."""

    rows: Any
    start: int
    stop: int
    position: int  # Of ``rows[0]`` in the whole data.


class Layout(NamedTuple):
    n_rows: int
    block_rows: int
    margin: int
    n_legs: int

    @classmethod
    def choose(cls, n_rows: int, n_replicas: int, max_block_rows: int, margin: int, unit: int = 1) -> Layout:
        block_rows = min(max(n_rows // (MIN_BLOCKS * n_replicas), MIN_BLOCK_ROWS), max_block_rows)
        block_rows = max(block_rows // unit, 1) * unit
        n_legs = -(-n_rows // (LEG_ROWS * n_replicas))
        return cls(n_rows, block_rows, margin, n_legs if n_replicas == 1 else min(n_legs, MAX_ROUNDS))

    @property
    def n_blocks(self) -> int:
        return -(-self.n_rows // self.block_rows)

    @property
    def leg_blocks(self) -> int:
        """The fewest blocks in a leg."""
        return self.n_blocks // self.n_legs

    def blocks(self, leg: int) -> range:
        return range(self.n_blocks * leg // self.n_legs, self.n_blocks * (leg + 1) // self.n_legs)

    def rows(self, block: int, margin: int = 0) -> range:
        start, stop = block * self.block_rows - margin, (block + 1) * self.block_rows + margin
        return range(max(start, 0), min(stop, self.n_rows))


class _Parcel(NamedTuple):
    """What one chunk gives to one share."""

    rows: Any
    pieces: np.ndarray  # (block, start, stop) in those rows.


class Share:
    """One replica's blocks in one leg."""

    def __init__(self, layout: Layout, blocks: range, *parcels: _Parcel) -> None:
        self.layout, self.blocks, self._parcels = layout, blocks, parcels
        self._pieces: dict[int, list[tuple[int, int, int]]] = {}
        for i, parcel in enumerate(parcels):
            for block, start, stop in parcel.pieces.tolist():
                self._pieces.setdefault(block, []).append((i, start, stop))

    def __sizeof__(self) -> int:
        return sum(sizeof(parcel.rows) for parcel in self._parcels)

    def span(self, block: int) -> Span:
        own, wide = self.layout.rows(block), self.layout.rows(block, self.layout.margin)
        found = [self._parcels[i].rows[start:stop] for i, start, stop in self._pieces[block]]
        rows = found[0] if len(found) == 1 else _join(found)
        return Span(rows, own.start - wide.start, own.stop - wide.start, wide.start)

    def checksum(self) -> int:
        """Summed over all shares, it depends on the rows, their order and the layout."""
        return sum(_checksum(self.span(block).rows, block) for block in self.blocks)


def deal(chunks: Chunks, layout: Layout, addresses: list[str | None]) -> list[list[Part]]:
    """Gather cached chunks of arrays into a `Share` for each replica and leg, at the replica's address."""

    def share(blocks: range, address: str | None) -> Part:
        start, stop = layout.rows(blocks[0], layout.margin).start, layout.rows(blocks[-1], layout.margin).stop
        sources = range(bisect.bisect_right(chunks.offsets, start) - 1, bisect.bisect_left(chunks.offsets, stop))
        pack = not chunks.scheduler.shares_memory
        parcels = [task(_cut, chunks.parts[i], chunks.offsets[i], layout, blocks, pack) for i in sources]
        return task(Share, layout, blocks, *parcels, on=address)

    return [
        [share(layout.blocks(leg)[replica :: len(addresses)], address) for leg in range(layout.n_legs)]
        for replica, address in enumerate(addresses)
    ]


def _cut(chunk: Any, offset: int, layout: Layout, blocks: range, pack: bool) -> _Parcel:
    ids = np.arange(blocks.start, blocks.stop, blocks.step)
    starts = np.maximum(ids * layout.block_rows - layout.margin - offset, 0)
    stops = np.minimum((ids + 1) * layout.block_rows + layout.margin - offset, len(chunk))
    pieces = np.stack([ids, starts, stops], axis=1)[starts < stops]
    if not pack:
        return _Parcel(chunk, pieces)
    slices = [chunk[start:stop] for _, start, stop in pieces.tolist()]
    edges = list(itertools.accumulate(map(len, slices), initial=0))
    pieces[:, 1], pieces[:, 2] = edges[:-1], edges[1:]
    return _Parcel(_join([chunk[:0], *slices]), pieces)


def _join(pieces: list[Any]) -> Any:
    return getattr(pieces[0], "concatenate", np.concatenate)(pieces)


def _checksum(rows: Any, start: int) -> int:
    return zlib.crc32(rows.data, start) if isinstance(rows, np.ndarray) else rows.checksum(start)
