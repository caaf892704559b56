"""The frozen layout of a design matrix."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from ..design import Columns, Design, Scaling
from .alphabet import Alphabet
from .levels import Levels, find_ids, unspell
from .recipe import Reading, Recipe
from .terms import Coder, DenseCoder, LevelCoder, SparseCoder
from .values import TARGET


class DataInfo:
    """Which column of the matrix means what, and how a chunk of a table becomes rows of it.

    Columns are in the order of the features, and within a feature in the order of its levels' ids.

    Attributes
    ----------
    n_columns : int
    names : array of str
    classes : array or None
        The target's labels by id, if it is categorical.
    """

    def __init__(self, recipe: Recipe, coders: Sequence[Coder | None], labels: Alphabet | None, kind: str) -> None:
        self.recipe, self.labels, self._label_kind = recipe, labels, kind
        edges = list(itertools.accumulate((coder.width if coder else 0 for coder in coders), initial=0))
        self.n_columns = edges[-1]
        # Each coder with its term's place, and its first column.
        self._placed = [(coder, i, edges[i]) for i, coder in enumerate(coders) if coder and coder.width]
        self.columns = self._lay_out()

    def __repr__(self) -> str:
        return f"<DataInfo: {self.n_columns:,} columns from {len(self.recipe.columns):,} of the table>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "names"}

    @functools.cached_property
    def names(self) -> np.ndarray:
        pieces = [coder.names() for coder, _, _ in self._placed]
        return distinguish(pa.chunked_array(pieces, pa.large_string()).to_numpy())

    @functools.cached_property
    def classes(self) -> np.ndarray | None:
        return None if self.labels is None else unspell(self.labels.values, self._label_kind)

    @property
    def level_ranges(self) -> list[range]:
        """The columns of each categorical, of which a row has at most one."""
        return [range(first, first + coder.width) for coder, _, first in self._of(LevelCoder)]

    @property
    def entries_per_row(self) -> float:
        return len(self.columns.order) + sum(coder.entries_per_row for coder, _, _ in self._of(SparseCoder))

    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """A shift and a scale for each column: it holds ``(value - shift) * scale``."""
        shift, scale = np.zeros(self.n_columns), np.ones(self.n_columns)
        _, shift[self.columns.numbers], scale[self.columns.numbers] = self.columns.scaling
        for coder, _, first in self._of(SparseCoder):
            scale[first : first + coder.width] = coder.scale
        return shift, scale

    def encode(self, reading: Reading) -> Design:
        raws, n_rows = reading.settled(self.recipe).raws, len(reading)
        levels = np.empty((n_rows, len(categoricals := self._of(LevelCoder))), np.int32)
        for j, (coder, i, first) in enumerate(categoricals):
            coder.encode(raws[i], first, levels[:, j])
        blocks = [coder.encode(raws[i]) for coder, i, _ in self._of(DenseCoder)] or [np.empty((n_rows, 0), np.float32)]
        numbers = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        pieces = [self._placed_at(coder.encode(raws[i]), first) for coder, i, first in self._of(SparseCoder)]
        sparse = sum(pieces[1:], pieces[0]) if pieces else None
        positions = None if reading.kept is None else np.flatnonzero(reading.kept).astype(np.int32)
        by_row = self._response(reading.target), reading.weights, reading.offsets, positions
        return Design(self.columns, levels, numbers, sparse, *by_row, reading.n_rows - n_rows)

    def encode_frame(self, frame: pd.DataFrame) -> Design:
        """Every row, as for a prediction."""
        return self.encode(self.recipe.read(frame, training=False))

    def label_ids(self, target: Levels) -> np.ndarray:
        """Of its distinct values, with -1 for one that training did not see."""
        assert self.labels is not None
        return find_ids(target, self.labels, self._label_kind, TARGET)

    def _response(self, target: Levels | np.ndarray | None) -> np.ndarray | None:
        if not isinstance(target, Levels):
            return None if target is None else target[:, 0].astype(np.float64)
        assert self.labels is not None
        ids = self.label_ids(target)
        if (ids < 0).any():
            label, known = target.values[ids.argmin()].as_py(), self.labels.values[:10].to_pylist()
            raise ValueError(f"The label {label!r} was not in the training set, whose labels start {known}.")
        return target.look_up(ids, -1)

    def _placed_at(self, block: Any, first: int) -> scipy.sparse.csr_matrix:
        parts = block.data, block.indices + first if first else block.indices, block.indptr
        return scipy.sparse.csr_matrix(parts, shape=(block.shape[0], self.n_columns))

    def _of(self, kind: type) -> list[tuple[Any, int, int]]:
        return [placed for placed in self._placed if isinstance(placed[0], kind)]

    def _lay_out(self) -> Columns:
        dense = self._of(DenseCoder)
        numbers = np.array([first + j for coder, _, first in dense for j in range(coder.width)], np.int32)
        scaling = Scaling(*(np.concatenate([[], *(coder.scaling[k] for coder, _, _ in dense)]) for k in range(3)))
        firsts = [columns.start for columns in self.level_ranges]
        slots = np.append(np.arange(len(firsts)), ~np.arange(len(numbers))).astype(np.int32)
        return Columns(self.n_columns, numbers, slots[np.argsort(np.append(firsts, numbers))], scaling)


def distinguish(names: Any) -> np.ndarray:
    """The names, with ``#2``, ``#3`` and so on after those that come again."""
    names, seen = np.array(names, object), Counter()
    for i in np.flatnonzero(pd.Index(names, object).duplicated()):
        seen[names[i]] += 1
        names[i] += f"#{seen[names[i]] + 1}"
    return names
