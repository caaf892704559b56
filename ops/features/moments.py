"""Weighted means, variances and ranges of some columns, which merge without losing digits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..jit import kernel
from ..memory import optional, read_only

_LANES, _FOLDED_FROM = 32, 2**15


@dataclass(frozen=True)
class Moments:
    """Each field has an entry for each column. Weights are frequencies; ``count`` and ``missing`` count rows."""

    count: np.ndarray
    missing: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # The sum of squared deviations from the mean.
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> Moments:
        """Of a matrix in which NaN is missing."""
        if weights is None and values.shape[1] < _LANES and len(values) >= _FOLDED_FROM:
            return cls._of_narrow(values)
        values, row_weights, n_columns = read_only(values), optional(weights), values.shape[1]
        count, weight, total, low, high = sums = np.repeat([[0], [0], [0], [np.inf], [-np.inf]], n_columns, axis=1)
        _add_up(values, row_weights, sums)
        mean, squares = np.where(low == high, low, total / np.where(count, weight, 1)), np.zeros(n_columns)
        _add_squares(values, row_weights, mean, squares)
        return cls(count, len(values) - count, weight, mean, squares, low, high)

    @classmethod
    def _of_narrow(cls, values: np.ndarray) -> Moments:
        """Rows are laid side by side, so that the kernels' loops over columns fill their vectors."""
        n_folded, n_columns = len(values) // _LANES * _LANES, values.shape[1]
        wide = cls.of(values[:n_folded].reshape(-1, _LANES * n_columns), None)
        while (half := len(wide.count) // 2) >= n_columns:
            wide = wide._columns(slice(half)).merge(wide._columns(slice(half, None)))
        return wide.merge(cls.of(values[n_folded:], None))

    def _columns(self, span: slice) -> Moments:
        return Moments(*(part[span] for part in vars(self).values()))

    def merge(self, other: Moments) -> Moments:
        """Chan, Golub and LeVeque's update."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / np.where(weight, weight, 1)
        with np.errstate(over="ignore"):
            squares = self.squares + other.squares + (gap * share) * (gap * self.weight)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        count, missing = self.count + other.count, self.missing + other.missing
        return Moments(count, missing, weight, self.mean + gap * share, squares, low, high)

    @property
    def variance(self) -> np.ndarray:
        """Over n - 1. Where the weights are fractions, a mean weight stands for that 1."""
        freedom = self.weight - np.minimum(self.weight / np.maximum(self.count, 1), 1)
        return self.squares / np.where(freedom > 0, freedom, 1)

    def describe(self, column: int) -> dict[str, float]:
        found = {"mean": self.mean, "std": np.sqrt(self.variance), "min": self.low, "max": self.high}
        found = {"count": self.count, "missing": self.missing} | (found if self.count[column] else {})
        return {name: float(values[column]) for name, values in found.items()}


@kernel
def _add_up(values: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    count, weight, total, low, high = sums[0], sums[1], sums[2], sums[3], sums[4]
    for i in range(len(values)):
        row, row_weight = values[i], weights[i] if len(weights) else 1.0
        # Two loops, since LLVM vectorises a loop only if it has few arrays that might overlap.
        for j in range(len(row)):
            known = row[j] == row[j]
            count[j] += known
            weight[j] += row_weight if known else 0.0
            total[j] += row_weight * row[j] if known else 0.0
        for j in range(len(row)):
            value = np.float64(row[j])
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]


@kernel
def _add_squares(values: np.ndarray, weights: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(values)):
        row, row_weight = values[i], weights[i] if len(weights) else 1.0
        for j in range(len(row)):
            gap = row[j] - mean[j]
            squares[j] += row_weight * gap * gap if gap == gap else 0.0
