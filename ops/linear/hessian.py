"""The Hessian, with the block of the widest categorical as the diagonal matrix that it is.

With that block last, it is ``[[core, border.T], [border, diag(diagonal)]]``. Systems are solved through the Schur
complement of the diagonal, so a categorical with a million levels costs little.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from .families import output_pairs

ALIASED_BELOW = 1e-12  # The share of a column's sum of squares that earlier columns leave unexplained.


@dataclass(frozen=True)
class Grams:
    """For each pair of outputs, the sums that make up a weighted Gram matrix."""

    by_dense: np.ndarray  # Every column's products with the numbers and the ones.
    by_sparse: np.ndarray  # Those with the columns that have a slot. Each product is in one of its two places.

    def __add__(self, other: Grams) -> Grams:
        return Grams(self.by_dense + other.by_dense, self.by_sparse + other.by_sparse)


@dataclass(frozen=True)
class Structure:
    dense: np.ndarray  # The columns of the numbers, and the intercept's.
    sparse: np.ndarray  # The other columns of the core.
    wide: np.ndarray
    slots: np.ndarray  # Each column's place in ``sparse``, or -1.

    @classmethod
    def of(cls, n_columns: int, numbers: np.ndarray, categoricals: Sequence[range]) -> Structure:
        wide = np.array(max(categoricals, key=len, default=[]), np.int64)
        slots = np.zeros(n_columns, np.int32)
        slots[numbers] = slots[wide] = -1
        slots[sparse := np.flatnonzero(slots == 0)] = np.arange(np.count_nonzero(slots == 0))
        return cls(np.append(numbers, n_columns), sparse, wide, slots)

    @property
    def core_size(self) -> int:
        return len(self.dense) + len(self.sparse)

    def zeros(self, n_outputs: int) -> Grams:
        shape = n_outputs * (n_outputs + 1) // 2, len(self.slots) + 1
        return Grams(np.zeros((*shape, len(self.dense))), np.zeros((*shape, len(self.sparse))))

    def assemble(self, grams: Grams, weight: float) -> Hessian:
        """Of the mean loss. Several outputs need a structure without a wide block."""
        n_outputs = int(np.sqrt(2 * len(grams.by_dense)))
        columns = np.append(self.dense, self.sparse)
        core = np.empty((len(columns), n_outputs) * 2)
        for (a, b), by_dense, by_sparse in zip(output_pairs(n_outputs), grams.by_dense, grams.by_sparse, strict=True):
            halves, mixed = by_sparse[self.sparse], by_dense[self.sparse]
            both = halves + halves.T - np.diag(halves.diagonal())
            core[:, a, :, b] = core[:, b, :, a] = np.block([[by_dense[self.dense], mixed.T], [mixed, both]]) / weight
        places = (columns[:, None] * n_outputs + np.arange(n_outputs)).ravel()
        border = np.hstack([grams.by_dense[0, self.wide], grams.by_sparse[0, self.wide]]).reshape(
            len(self.wide), len(places)
        )
        return Hessian(
            places, self.wide, core.reshape(len(places), -1), border / weight, grams.by_dense[0, self.wide, -1] / weight
        )


class Hessian(NamedTuple):
    core_places: np.ndarray  # In the flat coefficients.
    wide_places: np.ndarray
    core: np.ndarray
    border: np.ndarray
    diagonal: np.ndarray

    def plus(self, ridge: np.ndarray) -> Hessian:
        core = self.core + np.diag(ridge[self.core_places])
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
        return self.core - rooted.T @ rooted, inverse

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
        sizes = np.diag(hessian.core.diagonal() + 1e-300)
        # Rounding, or a direction in which the loss is flat, can make it fall short of positive definite.
        for damping in (0, 1e-13, 1e-10, 1e-7, 1e-4, 1):
            self._factor, failed = scipy.linalg.lapack.dpotrf(complement + damping * sizes)  # pyright: ignore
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
        inverse, reach, found = (
            self._solve(np.eye(len(core_places))),
            border * self._inverse_diagonal[:, None],
            np.full(size, np.nan),
        )
        found[core_places] = inverse.diagonal()
        found[wide_places] = self._inverse_diagonal + (reach @ inverse * reach).sum(axis=1)
        return found

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return scipy.linalg.cho_solve((self._factor, False), right, check_finite=False)
