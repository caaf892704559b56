"""Products with a compact design matrix. BLAS takes the numbers, and kernels the one-hot and sparse columns.

Coefficients have a row for each column and a last one for the intercept, and a column for each output.
"""

from __future__ import annotations

import numpy as np

from ..design import Design, Rows, add_multiple, scaled, sparse_part
from ..jit import kernel
from ..memory import read_only

_BLOCK_CELLS = 2**18
_SYMMETRIC_FROM = 32  # With so many numbers, halving the Gram matrix's arithmetic is worth a square root.


def block_rows(n_numbers: int, n_outputs: int) -> int:
    """So many rows keep a block's working arrays in the cache, and still give BLAS enough to do."""
    return max(_BLOCK_CELLS // (n_numbers + n_outputs + 4), 1024)


def predictor(design: Design, coefficients: np.ndarray) -> np.ndarray:
    """The linear predictor of any number of rows."""
    size = block_rows(design.numbers.shape[1], coefficients.shape[1])
    blocks = [design[start : start + size] for start in range(0, len(design), size)] if len(design) > size else [design]
    return np.concatenate([Block(block).predictor(coefficients) for block in blocks])


class Block:
    """Some rows, with their numbers scaled and a column of ones after them."""

    def __init__(self, design: Design) -> None:
        self._design, self._rows = design, design.rows()
        self._dense = np.empty((len(design), design.numbers.shape[1] + 1))
        self._dense_places = np.append(design.columns.numbers, design.columns.width)
        _scale(self._rows, self._dense)

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        eta = self._dense @ coefficients[self._dense_places]
        _gather(self._rows, read_only(coefficients), eta)
        return eta if self._design.offsets is None else eta + self._design.offsets[:, None]

    def add_transposed(self, by_row: np.ndarray, total: np.ndarray) -> None:
        """``total += X.T @ by_row``"""
        total[self._dense_places] += self._dense.T @ by_row
        _scatter(self._rows, np.ascontiguousarray(by_row), total)

    def add_powers(self, weights: np.ndarray, power: int, total: np.ndarray) -> None:
        """``total += (X ** power).T @ weights``, where only the sparse columns' zeros stay zero."""
        total[self._dense_places, 0] += weights @ self._dense**power
        _scatter(self._rows._replace(values=read_only(self._rows.values**power)), weights[:, None].copy(), total)

    def add_gram(self, weights: np.ndarray, slots: np.ndarray, by_dense: np.ndarray, by_sparse: np.ndarray) -> None:
        """Add to the parts of ``X.T @ diag(weights) @ X``, which are described in `Grams`."""
        is_symmetric = self._dense.shape[1] >= _SYMMETRIC_FROM and weights.min() >= 0
        _weigh_rows(self._dense, np.sqrt(weights) if is_symmetric else weights, weighted := np.empty_like(self._dense))
        by_dense[self._dense_places] += weighted.T @ (weighted if is_symmetric else self._dense)
        most = self._rows.levels.shape[1] + np.diff(self._rows.starts).max(initial=0)
        entries = np.empty(most, np.int32), np.empty(most)
        _add_gram(self._rows, self._dense, weights, read_only(slots), entries, by_dense, by_sparse)


@kernel
def _scale(rows: Rows, dense: np.ndarray) -> None:
    for i in range(len(dense)):
        for j in range(rows.numbers.shape[1]):
            dense[i, j] = scaled(rows.numbers[i, j], j, rows.columns.scaling)
        dense[i, rows.numbers.shape[1]] = 1


@kernel
def _weigh_rows(dense: np.ndarray, weights: np.ndarray, weighted: np.ndarray) -> None:
    """NumPy's broadcasting is slow along short rows."""
    for i in range(len(dense)):
        for j in range(dense.shape[1]):
            weighted[i, j] = dense[i, j] * weights[i]


@kernel
def _gather(rows: Rows, coefficients: np.ndarray, eta: np.ndarray) -> None:
    for i in range(len(eta)):
        for column in rows.levels[i]:
            if column >= 0:
                add_multiple(1.0, coefficients[column], eta[i])
        for k in range(*sparse_part(rows, i)):
            add_multiple(rows.values[k], coefficients[rows.indices[k]], eta[i])


@kernel
def _scatter(rows: Rows, by_row: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(by_row)):
        for column in rows.levels[i]:
            if column >= 0:
                add_multiple(1.0, by_row[i], total[column])
        for k in range(*sparse_part(rows, i)):
            add_multiple(rows.values[k], by_row[i], total[rows.indices[k]])


@kernel
def _add_gram(
    rows: Rows,
    dense: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    entries: tuple[np.ndarray, np.ndarray],
    by_dense: np.ndarray,
    by_sparse: np.ndarray,
) -> None:
    columns, values = entries
    for i in range(len(dense)):
        n = 0
        for column in rows.levels[i]:
            columns[n], values[n] = column, 1
            n += column >= 0
        for k in range(*sparse_part(rows, i)):
            columns[n], values[n], n = rows.indices[k], rows.values[k], n + 1
        for a in range(n):
            first, weighted = np.uint64(columns[a]), weights[i] * values[a]
            add_multiple(weighted, dense[i], by_dense[first])
            for b in range(a + 1):
                second = np.uint64(columns[b])
                if slots[second] >= 0:
                    by_sparse[first, np.uint64(slots[second])] += weighted * values[b]
                elif b < a:
                    by_sparse[second, np.uint64(slots[first])] += weighted * values[b]
