"""The Hessian, with the block of the widest categorical as the diagonal matrix that it is.

With that block last, it is ``[[core, border.T], [border, diag(diagonal)]]``. Systems are solved through the Schur
complement of the diagonal, so a categorical with a million levels costs little.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

ALIASED_BELOW = 1e-12  # The share of a column's sum of squares that earlier columns leave unexplained.


@dataclass(frozen=True)
class Grams:
    """The sums that make up a weighted Gram matrix, for each pair of outputs."""

    by_dense: np.ndarray  # (column, pair, number or the ones)
    by_sparse: np.ndarray  # (column, column's slot, pair). Each product is in one of its two places.

    def __add__(self, other: Grams) -> Grams:
        return Grams(self.by_dense + other.by_dense, self.by_sparse + other.by_sparse)


@dataclass(frozen=True)
class Structure:
    dense: np.ndarray  # The columns of the numbers, and the intercept's.
    sparse: np.ndarray  # The other columns of the core.
    wide: np.ndarray
    slots: np.ndarray  # Each column's place in ``sparse``, or -1.
    n_entries: float  # In a usual row, beside the numbers.

    @classmethod
    def of(cls, n_columns: int, numbers: Sequence[int] | np.ndarray, wide: Any, n_entries: float) -> Structure:
        """No row has two of the ``wide`` columns."""
        numbers, wide = np.array(numbers, np.int64), np.array(wide, np.int64)
        slots = np.zeros(n_columns, np.int32)
        slots[numbers] = slots[wide] = -1
        slots[sparse := np.flatnonzero(slots == 0)] = np.arange(np.count_nonzero(slots == 0))
        return cls(np.append(numbers, n_columns), sparse, wide, slots, n_entries)

    def narrowed(self, columns: np.ndarray, n_entries: float) -> Structure:
        numbers, wide = (np.flatnonzero(np.isin(columns, each)) for each in (self.dense, self.wide))
        return Structure.of(len(columns), numbers, wide, n_entries)

    @property
    def core_size(self) -> int:
        return len(self.dense) + len(self.sparse)

    def zeros(self, n_outputs: int) -> Grams:
        n_columns, n_pairs = len(self.slots) + 1, n_outputs * (n_outputs + 1) // 2
        return Grams(np.zeros((n_columns, n_pairs, len(self.dense))), np.zeros((n_columns, len(self.sparse), n_pairs)))

    def assemble(self, grams: Grams, weight: float) -> Hessian:
        """Of the mean loss. Several outputs need a structure without a wide block."""
        by_dense, n_dense = grams.by_dense.transpose(0, 2, 1), len(self.dense)
        n_outputs, size = int(np.sqrt(2 * by_dense.shape[2])), self.core_size
        by_pair = np.empty((size, size, by_dense.shape[2]))
        by_pair[:, :n_dense] = by_dense[columns := np.append(self.dense, self.sparse)]
        by_pair[:n_dense, n_dense:] = by_pair[n_dense:, :n_dense].transpose(1, 0, 2)
        halves, own = grams.by_sparse[self.sparse], np.arange(n_dense, size)
        np.add(halves, halves.transpose(1, 0, 2), out=by_pair[n_dense:, n_dense:])
        by_pair[own, own] /= 2
        by_pair /= weight
        core = by_pair if n_outputs == 1 else by_pair[..., _number_pairs(n_outputs)].transpose(0, 2, 1, 3)
        places = (columns[:, None] * n_outputs + np.arange(n_outputs)).ravel()
        border = np.hstack([by_dense[self.wide, :, 0], grams.by_sparse[self.wide, :, 0]]) / weight
        border, diagonal = border.reshape(len(self.wide), len(places)), by_dense[self.wide, -1, 0] / weight
        return Hessian(places, self.wide, core.reshape(len(places), -1), border, diagonal)


def _number_pairs(n_outputs: int) -> np.ndarray:
    """For any two outputs, their place in the upper triangle."""
    numbers, (a, b) = np.empty((n_outputs, n_outputs), int), np.triu_indices(n_outputs)
    numbers[a, b] = numbers[b, a] = np.arange(len(a))
    return numbers


class Hessian(NamedTuple):
    core_places: np.ndarray  # In the flat coefficients.
    wide_places: np.ndarray
    core: np.ndarray
    border: np.ndarray
    diagonal: np.ndarray

    def plus(self, ridge: np.ndarray) -> Hessian:
        core = self.core.copy()
        core[np.diag_indices_from(core)] += ridge[self.core_places]
        return self._replace(core=core, diagonal=self.diagonal + ridge[self.wide_places])

    def only(self, is_free: np.ndarray) -> Hessian:
        if is_free.all():
            return self
        core, wide = is_free[self.core_places], is_free[self.wide_places]
        parts = self.core[np.ix_(core, core)], self.border[wide][:, core], self.diagonal[wide]
        return Hessian(self.core_places[core], self.wide_places[wide], *parts)

    def dot(self, vector: np.ndarray) -> np.ndarray:
        core, wide, product = vector[self.core_places], vector[self.wide_places], np.zeros_like(vector)
        product[self.core_places] = self.core @ core + wide @ self.border
        product[self.wide_places] = self.border @ core + self.diagonal * wide
        return product

    def complement(self) -> tuple[np.ndarray, np.ndarray]:
        """The Schur complement, and the inverse of the diagonal."""
        inverse = 1 / np.where(self.diagonal > 1e-300, self.diagonal, np.inf)
        rooted = self.border * np.sqrt(inverse)[:, None]
        return self.core - rooted.T @ rooted if len(rooted) else self.core, inverse

    def find_aliased(self, size: int) -> np.ndarray:
        """Of ``size`` coefficients, those whose columns are combinations of others.

        The intercept and the wide block are kept first, and then the earlier columns.
        """
        order = np.argsort((self.core_places + 1) % size)
        complement, floors = self.complement()[0][np.ix_(order, order)], ALIASED_BELOW * self.core.diagonal()[order]
        aliased = np.zeros(size, bool)
        aliased[self.core_places[order]] = ~_independent(complement, floors)
        aliased[self.wide_places] = self.diagonal <= 0
        return aliased


def _independent(gram: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Cholesky's method by halves, passing over each column whose pivot is below its floor."""
    factor, failed = scipy.linalg.lapack.dpotrf(gram)  # pyright: ignore[reportAttributeAccessIssue]
    is_whole = not failed and (factor.diagonal() ** 2 > floors).all()
    if is_whole or len(gram) == 1:
        return np.full(len(gram), is_whole)
    half = len(gram) // 2
    first = _independent(gram[:half, :half], floors[:half])
    kept = np.flatnonzero(first)
    explained = scipy.linalg.solve_triangular(
        np.linalg.cholesky(gram[np.ix_(kept, kept)]), gram[kept, half:], lower=True
    )
    return np.append(first, _independent(gram[half:, half:] - explained.T @ explained, floors[half:]))


class Inverse:
    """Of a Hessian. Coefficients that it lacks are held at zero."""

    def __init__(self, hessian: Hessian) -> None:
        self._hessian = hessian
        complement, self._inverse_diagonal = hessian.complement()
        # Rounding, or a direction in which the loss is flat, can make it fall short of positive definite.
        for damping in (0, 1e-13, 1e-10, 1e-7, 1e-4, 1):
            damped = complement + np.diag(damping * (hessian.core.diagonal() + 1e-300)) if damping else complement
            self._factor, failed = scipy.linalg.lapack.dpotrf(damped.T, clean=False)  # pyright: ignore
            if not failed:
                break

    def dot(self, vector: np.ndarray) -> np.ndarray:
        core_places, wide_places, _, border, _ = self._hessian
        wide, product = vector[wide_places] * self._inverse_diagonal, np.zeros_like(vector)
        product[core_places] = core = self._solve(vector[core_places] - wide @ border)
        product[wide_places] = wide - border @ core * self._inverse_diagonal
        return product

    def diagonal(self, size: int) -> np.ndarray:
        """NaN for the coefficients that it lacks."""
        core_places, wide_places, _, border, _ = self._hessian
        inverse, reach = self._solve(np.eye(len(core_places))), border * self._inverse_diagonal[:, None]
        found = np.full(size, np.nan)
        found[core_places] = inverse.diagonal()
        found[wide_places] = self._inverse_diagonal + (reach @ inverse * reach).sum(axis=1)
        return found

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return scipy.linalg.cho_solve((self._factor, False), right, check_finite=False)
