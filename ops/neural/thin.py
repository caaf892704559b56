"""The first layer's two products when most numbers are zero, as pixels and counts are.

A scaled number is ``value * scale + constant``. The first part is as sparse as the values, and the second is the same
for every row. So each product is a sum over the nonzero values, and one correction.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..design import Rows, add_multiple
from ..jit import step
from ..memory import LINE, aligned_zeros, padded
from ..simd import Emitter, Memory, Value, staged

_MIN_NUMBERS, _MAX_DENSITY = 64, 0.3  # Beyond these, BLAS is faster.


class Lists(NamedTuple):
    """The nonzero entries of each row of a matrix."""

    counts: np.ndarray
    places: np.ndarray
    values: np.ndarray

    @classmethod
    def empty(cls, n_rows: int, n_columns: int) -> Lists:
        shape = n_rows, padded(n_columns + 1) | LINE  # An odd number of cache lines spreads the rows over the cache.
        return cls(np.zeros(n_rows, np.int64), np.empty(shape, np.int32), np.empty(shape, np.float32))


class Thin(NamedTuple):
    """A batch's numbers. It has no rows if they are to be taken as dense."""

    by_row: Lists
    by_column: Lists
    shared: np.ndarray  # What all rows, or all columns, have in common.

    @classmethod
    def empty(cls, n_rows: int, n_numbers: int, width: int) -> Thin:
        return cls(Lists.empty(n_rows, n_numbers), Lists.empty(n_numbers, n_rows), aligned_zeros(padded(width)))


def is_thin(numbers: np.ndarray) -> bool:
    sample = numbers[:32]
    return numbers.shape[1] >= _MIN_NUMBERS and bool(np.count_nonzero(sample) < _MAX_DENSITY * sample.size)


@step
def thin_forward(rows: Rows, batch: np.ndarray, weights: np.ndarray, thin: Thin, outputs: np.ndarray) -> None:
    """It also writes the padding of the outputs."""
    _list_entries(rows, batch, thin)
    (_, shift, scale), shared = rows.columns.scaling, thin.shared
    for k in range(len(shared)):
        shared[k] = weights[len(shift), k]
    for j in range(len(shift)):
        add_multiple(np.float32(-shift[j] * scale[j]), weights[j], shared)
    for i in range(len(batch)):
        _sum_listed(thin.by_row, i, weights, shared, np.float32(1), outputs[i])


@step
def thin_gradient(rows: Rows, deltas: np.ndarray, thin: Thin, gradient: np.ndarray) -> None:
    (_, shift, scale), shared = rows.columns.scaling, thin.shared
    for k in range(len(shared)):
        shared[k] = 0
    for i in range(len(deltas)):
        add_multiple(np.float32(1), deltas[i], shared)
    for j in range(len(shift)):
        _sum_listed(thin.by_column, j, deltas, shared, np.float32(-shift[j] * scale[j]), gradient[j])
    for k in range(len(shared)):
        gradient[len(shift), k] = shared[k]


@step
def _list_entries(rows: Rows, batch: np.ndarray, thin: Thin) -> None:
    (fill, _, scale), by_column, u = rows.columns.scaling, thin.by_column, np.uint64
    for j in range(len(scale)):
        by_column.counts[j] = 0
    for i in range(len(batch)):
        numbers, places, values, n = rows.numbers[batch[i]], thin.by_row.places[i], thin.by_row.values[i], u(0)
        for j in range(len(numbers)):
            places[n] = j
            n += u(numbers[j] != 0)
        thin.by_row.counts[i] = n
        for k in range(np.int64(n)):
            column = u(places[k])
            value, slot = numbers[column], u(by_column.counts[column])
            values[k] = (value if value == value else fill[column]) * scale[column]
            by_column.places[column, slot], by_column.values[column, slot] = i, values[k]
            by_column.counts[column] += 1


@step
def _sum_listed(
    lists: Lists, i: int, matrix: np.ndarray, start: np.ndarray, factor: np.float32, out: np.ndarray
) -> None:
    _combine(lists.counts[i], lists.places[i], lists.values[i], matrix, matrix.shape[1], start, factor, out)


@staged
def _combine(
    emit: Emitter,
    n: Value,
    places: Memory,
    values: Memory,
    matrix: Memory,
    stride: Value,
    start: Memory,
    factor: Value,
    out: Memory,
) -> None:
    """``out = factor * start + values[:n] @ matrix[places[:n]]``, with the sums in registers."""
    for columns in emit.strips(start.size):
        sums = [emit.accumulator() for _ in columns]
        with emit.range(n) as k:
            value, row = values[k].broadcast(), places[k].widened() * stride
            for total, column in zip(sums, columns, strict=True):
                total.add(0, value * matrix.load(row + column))
        for total, column in zip(sums, columns, strict=True):
            out.store(column, total.load(0) + factor.broadcast() * start.load(column))
