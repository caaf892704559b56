"""Products with a compact design matrix. BLAS takes the numbers, and kernels the one-hot and sparse columns.

Coefficients have a row for each column and a last one for the intercept, and a column for each output.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ..design import Design, Rows, add_multiple, list_entries, scaled, sparse_part
from ..jit import kernel, step
from ..memory import read_only
from .hessian import Grams

_BLOCK_CELLS = 2**17  # With more, the temporary arrays come fresh from the system each time on a Dask worker.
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
        # With few outputs, BLAS is a third faster on the transposed products.
        eta = np.ascontiguousarray((coefficients[self._dense_places].T @ self._dense.T).T)
        _gather(self._rows, read_only(coefficients), eta)
        return eta if self._design.offsets is None else eta + self._design.offsets[:, None]

    def add_transposed(self, by_row: np.ndarray, total: np.ndarray) -> None:
        """``total += X.T @ by_row``"""
        total[self._dense_places] += (by_row.T @ self._dense).T
        _scatter(self._rows, np.ascontiguousarray(by_row), total)

    def add_powers(self, by_row: np.ndarray, power: int, total: np.ndarray) -> None:
        """``total += (X ** power).T @ by_row``, where only the sparse columns' zeros stay zero."""
        total[self._dense_places] += (by_row.T @ self._dense**power).T
        _scatter(self._rows._replace(values=read_only(self._rows.values**power)), np.ascontiguousarray(by_row), total)

    def dense_gram(self, weights: np.ndarray) -> np.ndarray:
        rooted = self._dense * np.sqrt(weights)[:, None]
        return rooted.T @ rooted

    def add_gram(self, weights: np.ndarray, slots: np.ndarray, grams: Grams) -> None:
        """Add to the parts of ``X.T @ diag(w) @ X``, for each column w of the weights."""
        (n_rows, n_pairs), n_dense = weights.shape, self._dense.shape[1]
        is_symmetric = n_pairs == 1 and n_dense >= _SYMMETRIC_FROM and weights.min() >= 0
        factors = np.sqrt(weights) if is_symmetric else np.ascontiguousarray(weights)
        most = self._rows.levels.shape[1] + np.diff(self._rows.starts).max(initial=0)
        by_dense, by_sparse = (each.reshape(len(each), -1) for each in (grams.by_dense, grams.by_sparse))
        sums = _Sums(read_only(slots), np.empty(most, np.int32), np.empty(most), by_dense, by_sparse)
        size = n_rows if n_pairs == 1 else max(_BLOCK_CELLS // 2 // (n_pairs * n_dense), 128)
        for first in range(0, n_rows, size):
            dense, own = self._dense[first : first + size], factors[first : first + size]
            _weigh_rows(dense, own, weighted := np.empty((len(dense), n_pairs * n_dense)))
            by_dense[self._dense_places] += (weighted if is_symmetric else dense).T @ weighted
            _add_gram(self._rows, first, weighted, own, is_symmetric, sums)


class _Sums(NamedTuple):
    """`Grams` with flat rows, and room for one row's entries."""

    slots: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    by_dense: np.ndarray
    by_sparse: np.ndarray


@kernel
def _scale(rows: Rows, dense: np.ndarray) -> None:
    for i in range(len(dense)):
        for j in range(rows.numbers.shape[1]):
            dense[i, j] = scaled(rows.numbers[i, j], j, rows.columns.scaling)
        dense[i, rows.numbers.shape[1]] = 1


@kernel
def _weigh_rows(dense: np.ndarray, weights: np.ndarray, weighted: np.ndarray) -> None:
    """NumPy's broadcasting is slow along short rows."""
    n_dense = dense.shape[1]
    for i in range(len(dense)):
        for pair in range(weights.shape[1]):
            weight, row = weights[i, pair], weighted[i, pair * n_dense :]
            for j in range(n_dense):
                row[j] = dense[i, j] * weight


@kernel
def _gather(rows: Rows, coefficients: np.ndarray, eta: np.ndarray) -> None:
    for i in range(len(eta)):
        if eta.shape[1] == 1:
            eta[i, 0] += _dot_entries(rows, i, coefficients)
            continue
        for column in rows.levels[i]:
            if column >= 0:
                add_multiple(1.0, coefficients[column], eta[i])
        for k in range(*sparse_part(rows, i)):
            add_multiple(rows.values[k], coefficients[rows.indices[k]], eta[i])


@functools.partial(step, reorder_sums=True)
def _dot_entries(rows: Rows, i: int, coefficients: np.ndarray) -> float:
    """For one output, with the sum in a register."""
    total, u = 0.0, np.uint64
    for column in rows.levels[i]:
        total += coefficients[u(column), 0] if column >= 0 else 0.0
    for k in range(*sparse_part(rows, i)):
        total += rows.values[u(k)] * coefficients[u(rows.indices[u(k)]), 0]
    return total


@kernel
def _scatter(rows: Rows, by_row: np.ndarray, total: np.ndarray) -> None:
    u = np.uint64
    for i in range(len(by_row)):
        for column in rows.levels[i]:
            if column >= 0:
                add_multiple(1.0, by_row[i], total[u(column)])
        for k in range(*sparse_part(rows, i)):
            add_multiple(rows.values[u(k)], by_row[i], total[u(rows.indices[u(k)])])


@kernel
def _add_gram(
    rows: Rows, first_row: int, weighted: np.ndarray, factors: np.ndarray, are_roots: bool, sums: _Sums
) -> None:
    slots, columns, values, by_dense, by_sparse = sums
    n_pairs = np.uint64(factors.shape[1])
    for i in range(len(weighted)):
        n = list_entries(rows, first_row + i, columns, values, 0)
        for a in range(n):
            first, value = np.uint64(columns[a]), values[a] * (factors[i, 0] if are_roots else 1.0)
            add_multiple(value, weighted[i], by_dense[first])
            for b in range(a + 1):
                second = np.uint64(columns[b])
                row, slot = (first, slots[second]) if slots[second] >= 0 else (second, slots[first])
                if slot < 0:  # A wide column's product with itself is that with the ones.
                    continue
                if n_pairs == 1:
                    by_sparse[row, np.uint64(slot)] += value * factors[i, 0] * values[b]
                else:
                    add_multiple(value * values[b], factors[i], by_sparse[row, slot * np.int64(n_pairs) :][:n_pairs])
