"""Dealing rows out for training, in small blocks.

Blocks are cut by row offset, so they are the same however the data was partitioned.
"""

from __future__ import annotations

import bisect
import itertools
from typing import NamedTuple

import numpy as np

from .chunks import Chunks
from .tasks import Part, task

LEG_ROWS = 2**26  # A share is held in legs of this size, so that a worker can spill those not in use.
MIN_BLOCKS = 256  # Enough to shuffle, and to keep many threads busy to the end.
MIN_BLOCK_ROWS = 1024


class Span(NamedTuple):
    """A block, ``rows[start:stop]``, between margins of neighbouring rows that serve as context only."""

    rows: np.ndarray
    start: int
    stop: int
    position: int  # Of ``rows[0]`` in the whole data.


class Layout(NamedTuple):
    n_rows: int
    block_rows: int
    margin: int

    @classmethod
    def choose(cls, n_rows: int, max_block_rows: int, margin: int) -> Layout:
        return cls(n_rows, min(max(n_rows // MIN_BLOCKS, MIN_BLOCK_ROWS), max_block_rows), margin)

    @property
    def legs(self) -> list[range]:
        """The blocks of each leg."""
        n_blocks, n_legs = -(-self.n_rows // self.block_rows), -(-self.n_rows // LEG_ROWS)
        edges = [n_blocks * leg // n_legs for leg in range(n_legs + 1)]
        return list(itertools.starmap(range, itertools.pairwise(edges)))

    def rows(self, first_block: int, last_block: int, margin: int = 0) -> range:
        start, stop = first_block * self.block_rows - margin, (last_block + 1) * self.block_rows + margin
        return range(max(start, 0), min(stop, self.n_rows))


class Share:
    """The rows of one leg, as pieces of the chunks that they came from."""

    def __init__(self, layout: Layout, blocks: range, *pieces: np.ndarray) -> None:
        self.layout, self.blocks, self._pieces = layout, blocks, pieces
        first_row = layout.rows(blocks[0], blocks[-1], layout.margin).start
        self._starts = list(itertools.accumulate(map(len, pieces), initial=first_row))

    def __sizeof__(self) -> int:
        return sum(piece.nbytes for piece in self._pieces)

    def span(self, block: int) -> Span:
        own, wide = self.layout.rows(block, block), self.layout.rows(block, block, self.layout.margin)
        found = [_cut(self._pieces[i], self._starts[i], wide) for i in _overlapping(self._starts, wide)]
        rows = found[0] if len(found) == 1 else np.concatenate(found)
        return Span(rows, own.start - wide.start, own.stop - wide.start, wide.start)


def deal(chunks: Chunks, layout: Layout, address: str | None) -> list[Part]:
    """Gather cached chunks of arrays into one `Share` per leg, on a worker."""
    shares = []
    for blocks in layout.legs:
        rows = layout.rows(blocks[0], blocks[-1], layout.margin)
        pieces = [task(_cut, chunks.parts[i], chunks.offsets[i], rows) for i in _overlapping(chunks.offsets, rows)]
        shares.append(task(Share, layout, blocks, *pieces, on=address))
    return shares


def _overlapping(starts: list[int], rows: range) -> range:
    return range(bisect.bisect_right(starts, rows.start) - 1, bisect.bisect_left(starts, rows.stop))


def _cut(piece: np.ndarray, offset: int, rows: range) -> np.ndarray:
    return piece[max(rows.start - offset, 0) : rows.stop - offset]
