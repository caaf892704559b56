"""A chunk of a design matrix in compact form, which every model trains on."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..topology.threads import in_threads
from .jit import kernel, step
from .memory import read_only

_BY_ROW = ("levels", "numbers", "response", "weights", "offsets")


class Scaling(NamedTuple):
    """Number j is ``(value - shift[j]) * scale[j]``, with ``fill[j]`` for a missing value."""

    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray


class Columns(NamedTuple):
    """What all chunks of a matrix share."""

    width: int
    numbers: np.ndarray  # The column of each number.
    order: np.ndarray  # Categorical j as j, and number j as ~j, in the order of their columns.
    scaling: Scaling


class Rows(NamedTuple):
    """A `Design` for a kernel."""

    levels: np.ndarray
    numbers: np.ndarray
    starts: np.ndarray  # The sparse part. All three are empty if there is none.
    indices: np.ndarray
    values: np.ndarray
    columns: Columns


@step
def scaled(value: Any, j: int, scaling: Scaling) -> float:
    return ((value if value == value else scaling.fill[j]) - scaling.shift[j]) * scaling.scale[j]


@step
def sparse_part(rows: Rows, i: int) -> tuple[int, int]:
    return (rows.starts[i], rows.starts[i + 1]) if len(rows.starts) else (0, 0)


@step
def list_entries(rows: Rows, i: int, columns: np.ndarray, values: np.ndarray, n: int) -> int:
    """Write a row's one-hot and sparse entries from place n on, and return the place after them."""
    for column in rows.levels[i]:
        columns[n], values[n] = column, 1
        n += column >= 0
    for k in range(*sparse_part(rows, i)):
        columns[n], values[n], n = rows.indices[k], rows.values[k], n + 1
    return n


@step
def add_multiple(factor: Any, source: np.ndarray, target: np.ndarray) -> None:
    if len(target) == 1:  # A vectorised loop takes several times as long to start.
        target[0] += factor * source[0]
        return
    for j in range(len(target)):
        target[j] += factor * source[j]


@functools.partial(step, reorder_sums=True)
def dot(left: np.ndarray, right: np.ndarray) -> Any:
    total = left.dtype.type(0)
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@dataclass(frozen=True)
class Design:
    """One-hot columns are never expanded. Numbers stay as narrow as they came, and are scaled as they are read."""

    columns: Columns
    levels: np.ndarray  # int32 (rows, categoricals): the column that holds a 1, or -1.
    numbers: np.ndarray  # (rows, numbers)
    sparse: Any  # A CSR matrix of the full width, or None.
    response: np.ndarray | None = None  # Numbers, or class ids.
    weights: np.ndarray | None = None
    offsets: np.ndarray | None = None
    positions: np.ndarray | None = None  # Of these rows in the table's chunk; None if no row was skipped.
    n_skipped: int = 0

    def __len__(self) -> int:
        return len(self.levels)

    def __sizeof__(self) -> int:
        arrays = [*self.rows()[:5], self.response, self.weights, self.offsets, self.positions]
        return sum(array.nbytes for array in arrays if array is not None)

    def __getitem__(self, rows: slice | np.ndarray) -> Design:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return replace(self, **{name: _take(part, rows) for name, part in vars(self).items() if hasattr(part, "shape")})

    @staticmethod
    def concatenate(pieces: Sequence[Design]) -> Design:
        """The rows of all, without their positions."""
        if len(pieces) == 1:
            return pieces[0]
        names = [name for name, part in vars(pieces[0]).items() if part is not None and name in _BY_ROW]
        joined: dict[str, Any] = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in names}
        sparse = None if pieces[0].sparse is None else scipy.sparse.vstack([piece.sparse for piece in pieces], "csr")
        return Design(pieces[0].columns, sparse=sparse, **joined)

    def checksum(self, start: int) -> int:
        """Floats count as float32, since the partitioning decides their type, and the last bits of sparse values."""
        _, numbers, starts, indices, values, _ = self.rows()
        floats = (np.nan_to_num(array.astype(np.float32), nan=np.pi) for array in (numbers, values))
        for array in (self.levels, np.diff(starts), indices, *floats, self.response, self.weights, self.offsets):
            start = start if array is None else zlib.crc32(np.ascontiguousarray(array).ravel().data, start)
        return start

    def without_columns(self) -> Design:
        nothing = np.zeros(0, np.int32)
        columns = Columns(0, nothing, nothing, Scaling(*np.zeros((3, 0))))
        return replace(self, columns=columns, levels=self.levels[:, :0], numbers=self.numbers[:, :0], sparse=None)

    def rows(self) -> Rows:
        parts = ((), (), ()) if self.sparse is None else (self.sparse.indptr, self.sparse.indices, self.sparse.data)
        sparse = (np.asarray(part, kind) for part, kind in zip(parts, (np.int32, np.int32, np.float64), strict=True))
        levels, numbers, starts, indices, values = map(read_only, (self.levels, self.numbers, *sparse))
        width, places, order, scaling = self.columns
        columns = Columns(width, read_only(places), read_only(order), Scaling(*map(read_only, scaling)))
        return Rows(levels, numbers, starts, indices, values, columns)

    def scaled_numbers(self) -> np.ndarray:
        fill, shift, scale = self.columns.scaling
        return (np.where(np.isnan(self.numbers), fill, self.numbers) - shift) * scale

    def select(self, active: np.ndarray) -> Design:
        """Only some columns, given in rising order, and numbered from 0."""
        renumbered = np.full(self.columns.width + 1, -1, np.int32)
        renumbered[active] = np.arange(len(active))
        _, numbers, order, scaling = self.columns
        kept = np.flatnonzero(renumbered[numbers] >= 0)
        order = order[(order >= 0) | np.isin(~order, kept)]
        order = np.where(order >= 0, order, ~np.searchsorted(kept, ~order)).astype(np.int32)
        return replace(
            self,
            columns=Columns(len(active), renumbered[numbers[kept]], order, Scaling(*(a[kept] for a in scaling))),
            levels=renumbered[self.levels],
            numbers=self.numbers[:, kept],
            sparse=None if self.sparse is None else self.sparse[:, active].sorted_indices(),
        )


def _take(part: Any, rows: slice | np.ndarray) -> Any:
    """Indexing by an array would copy element by element."""
    return part.take(rows, axis=0) if isinstance(rows, np.ndarray) and isinstance(part, np.ndarray) else part[rows]


def to_dense(designs: Sequence[Design], dtype: Any = np.float64) -> np.ndarray:
    """The chunks' rows as one array."""
    edges = np.cumsum([0, *map(len, designs)])
    matrix = np.zeros((edges[-1], designs[0].columns.width), dtype)
    in_threads(lambda i: _fill_dense(designs[i].rows(), matrix[edges[i] : edges[i + 1]]), range(len(designs)))
    return matrix


def to_sparse(designs: Sequence[Design], dtype: Any = np.float64) -> scipy.sparse.csr_matrix:
    """The chunks' rows as one matrix, with sorted indices. Each chunk writes straight into its place."""
    rows, edges = [design.rows() for design in designs], np.cumsum([0, *map(len, designs)])
    starts = np.zeros(edges[-1] + 1, np.int64)
    in_threads(lambda i: _count_entries(rows[i], starts[edges[i] + 1 : edges[i + 1] + 1]), range(len(rows)))
    np.cumsum(starts, out=starts)
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype)
    in_threads(lambda i: _fill_sparse(rows[i], int(starts[edges[i]]), indices, values), range(len(rows)))
    return scipy.sparse.csr_matrix((values, indices, starts), shape=(edges[-1], designs[0].columns.width))


@kernel
def _fill_dense(rows: Rows, matrix: np.ndarray) -> None:
    for i in range(len(matrix)):
        for column in rows.levels[i]:
            if column >= 0:
                matrix[i, column] = 1
        for j in range(rows.numbers.shape[1]):
            matrix[i, rows.columns.numbers[j]] = scaled(rows.numbers[i, j], j, rows.columns.scaling)
        for k in range(*sparse_part(rows, i)):
            matrix[i, rows.indices[k]] = rows.values[k]


@kernel
def _count_entries(rows: Rows, counts: np.ndarray) -> None:
    for i in range(len(counts)):
        start, stop = sparse_part(rows, i)
        count = stop - start
        for column in rows.levels[i]:
            count += column >= 0
        for j in range(rows.numbers.shape[1]):
            count += scaled(rows.numbers[i, j], j, rows.columns.scaling) != 0
        counts[i] = count


@kernel
def _fill_sparse(rows: Rows, n: int, indices: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(rows.levels)):
        k, stop = sparse_part(rows, i)
        for j in rows.columns.order:
            if j >= 0:
                column, value = rows.levels[i, j], 1.0
            else:
                column, value = rows.columns.numbers[~j], scaled(rows.numbers[i, ~j], ~j, rows.columns.scaling)
            while k < stop and rows.indices[k] < column:
                indices[n], values[n], n, k = rows.indices[k], rows.values[k], n + 1, k + 1
            if column >= 0 and value != 0:
                indices[n], values[n], n = column, value, n + 1
        while k < stop:
            indices[n], values[n], n, k = rows.indices[k], rows.values[k], n + 1, k + 1
