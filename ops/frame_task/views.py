"""What a FrameTask's hooks see: a chunk, a batch of its rows, and one row."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse

from ..design import Design, to_dense, to_sparse
from ..memory import read_only


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """One row. ``indices`` and ``values`` are its nonzero entries, and ``outputs`` is to be written to."""

    id: int
    response: Any
    weight: float
    offset: float
    indices: np.ndarray
    values: np.ndarray
    n_columns: int
    outputs: np.ndarray

    @property
    def dense(self) -> np.ndarray:
        row = np.zeros(self.n_columns)
        row[self.indices] = self.values
        return row


class Batch:
    """Some rows. Each form of them is made when it is first asked for.

    Attributes
    ----------
    ids : int array
        The rows' positions in the whole table.
    response : array or None
        Numbers, or the ids of labels in ``info.classes``.
    weights, offsets : arrays
        Ones and zeros by default. Under importance sampling the weights are those of the visits.
    dense, sparse : array, CSR matrix
        The rows of the design matrix.
    levels, numerics : arrays
        The compact form: for each categorical the column that holds its 1, or -1; and the scaled numbers.
    outputs : array
        A column for each of the task's ``outputs``, to be written to. It starts as NaN.
    repeat : int
        Which pass over the chunk this is, from 0.
    chunk : Chunk
    """

    def __init__(self, design: Design, ids: np.ndarray, chunk: Any = None, repeat: int = 0, n_outputs: int = 0) -> None:
        self._design, self.ids, self.chunk, self.repeat = design, ids, chunk, repeat
        # Read-only, since they are views of the cached chunk.
        self.response = None if design.response is None else read_only(design.response)
        self.weights = read_only(np.ones(len(design)) if design.weights is None else design.weights)
        self.offsets = read_only(np.zeros(len(design)) if design.offsets is None else design.offsets)
        self.levels = read_only(design.levels)
        self.outputs = np.full((len(design), n_outputs), np.nan)

    def __len__(self) -> int:
        return len(self.ids)

    @functools.cached_property
    def numerics(self) -> np.ndarray:
        return self._design.scaled_numbers()

    @functools.cached_property
    def dense(self) -> np.ndarray:
        return to_dense([self._design])

    @functools.cached_property
    def sparse(self) -> scipy.sparse.csr_matrix:
        return to_sparse([self._design])

    def __iter__(self) -> Iterator[Row]:
        matrix: Any = self.sparse
        starts = matrix.indptr.tolist()
        responses = [None] * len(self) if self.response is None else self.response.tolist()
        scalars = zip(self.ids.tolist(), responses, self.weights.tolist(), self.offsets.tolist(), strict=True)
        for own, start, stop, outputs in zip(scalars, starts, starts[1:], self.outputs, strict=False):
            yield Row(*own, matrix.indices[start:stop], matrix.data[start:stop], matrix.shape[1], outputs)


@dataclass(frozen=True, eq=False)
class Chunk:
    """A part of the table. Its length counts the rows that are not skipped."""

    id: int
    first_row: int  # The global id of its first row.
    names: np.ndarray  # Of the active columns.
    shared: Any  # What the task's ``start`` returned,
    worker: Any  # and its ``setup_worker`` on this worker.
    _design: Design = field(repr=False)

    def __len__(self) -> int:
        return len(self._design)

    def row(self, id: int) -> Row:
        """One of this chunk's rows, by its global id."""
        return find_row(self._design, self.first_row, id)


def find_row(design: Design, first_row: int, id: int) -> Row:
    if not 0 <= id - first_row < len(design) + design.n_skipped:
        raise IndexError(f"Row {id} is not in the chunk that starts at row {first_row}.")
    i = id - first_row if design.positions is None else int(np.searchsorted(design.positions, id - first_row))
    if design.positions is not None and design.positions[i : i + 1].tolist() != [id - first_row]:
        raise IndexError(f"Row {id} was skipped, for a missing value or zero weight.")
    return next(iter(Batch(design[i : i + 1], np.array([id]))))
