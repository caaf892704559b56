"""A cheap stand-in for the Hessian, from which L-BFGS starts."""

from __future__ import annotations

import numpy as np

from .objective import Objective, Penalty, free_coefficients

_CROWDED_ROW = 20  # Entries.
_WHITENED = range(_CROWDED_ROW, 1100)  # Numbers. With more, the eigenvectors cost more than they save.


class Preconditioner:
    """Each variable is scaled by its curvature, or rare levels would converge very slowly.

    Where rows hold many entries, the diagonal overstates how much stiffer the common ones are, and its root does
    better. With several classes, the numbers are also decorrelated, by the root of a Gram matrix that all share.
    """

    def __init__(self, objective: Objective, penalty: Penalty, coefficients: np.ndarray) -> None:
        structure, n_outputs = objective.structure, coefficients.shape[1]
        whitens = n_outputs > 1 and len(structure.dense) in _WHITENED and any(penalty)
        diagonal, gram = objective.curvatures(coefficients, with_gram=whitens)
        diagonal[:-1] += penalty.l2
        units = None
        if whitens or structure.n_entries > _CROWDED_ROW:
            # The root is a geometric mean with the curvature that a column would have if it were in every row.
            units = np.sqrt(objective.entry_sizes[:, None] * diagonal[-1].mean() + penalty.l2)
        scales = diagonal if units is None else np.sqrt(diagonal) * units
        is_free = (free_coefficients(coefficients.shape, penalty) | any(penalty)) & (scales > 0)
        self._inverse = is_free / np.maximum(scales, 1e-300)
        self._dense, self._whitener = structure.dense, None
        if gram is not None and units is not None:
            own_units = units[self._dense] * (gram.diagonal() > 0)[:, None]
            self._whitener = _inverse_root(gram + penalty.l2 * np.eye(len(gram)), own_units)

    def solve(self, vector: np.ndarray) -> np.ndarray:
        matrix = vector.reshape(self._inverse.shape)
        result = matrix * self._inverse
        if self._whitener is not None:
            result[self._dense] = self._whitener @ matrix[self._dense]
        return result.ravel()


def _inverse_root(gram: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The root is taken in each column's own units. An empty column has none, and is left out."""
    per_unit = 1 / np.where(units > 0, units, np.inf)
    values, vectors = np.linalg.eigh(gram * per_unit * per_unit.T)
    vectors *= per_unit
    return vectors / np.sqrt(np.maximum(values, 1e-6 * values[-1] + 1e-300)) @ vectors.T
