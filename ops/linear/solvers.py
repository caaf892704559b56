"""Which of the solvers that make whole passes suits a problem, and running it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import lbfgs, newton, screening
from .objective import Objective, Penalty, Solution

_EXACT, _CLOSE = 1e-10, 1e-5  # The last digits cost Newton's method one more step, and L-BFGS as many again.
_NEWTON_CELLS, _INFERENCE_CELLS = 2**23, 2**25  # In the Hessian. Without a penalty it also gives the standard errors.
_SCREENED_FROM = 256  # Columns in the core of the Hessian.


@dataclass(frozen=True)
class Solver:
    name: str  # With "auto", each working set of a screened problem gets the method that suits it.
    n_rows: int
    tol: float | None = None
    max_iter: int | None = None

    def minimise(self, objective: Objective, penalty: Penalty, start: np.ndarray) -> Solution:
        if penalty.l1 and _is_worth_screening(objective):
            return screening.minimise(self._minimise, objective, penalty, start, self.tol)
        return self._minimise(objective, penalty, start, self.tol)

    def choose(self, objective: Objective, is_penalised: bool) -> str:
        """Newton's method, unless its Hessians are too large, or take longer than L-BFGS's many gradients."""
        cells = (len(objective.structure.slots) + 1) * objective.structure.core_size * objective.family.n_outputs**2
        if self.name == "newton" and cells > 4 * _INFERENCE_CELLS:
            n_columns = len(objective.structure.slots)
            raise ValueError(f"With {n_columns:,} columns, the Hessian is too large for solver='newton'. Use 'auto'.")
        if self.name != "auto":
            return self.name
        most_cells, n_gradients = (_NEWTON_CELLS, 200) if is_penalised else (_INFERENCE_CELLS, 10_000)
        n_hessians = 2 if objective.family.is_quadratic else 10
        return "newton" if cells <= most_cells and n_hessians * self._hessian_cost(objective) < n_gradients else "lbfgs"

    def _hessian_cost(self, objective: Objective) -> float:
        """In gradients. The terms are measured nanoseconds for each row."""
        structure, k = objective.structure, objective.family.n_outputs
        d, e = len(structure.dense), structure.n_entries
        # Several outputs have no symmetry to use, but their sparse sums vectorise.
        gram = d * d / 50 + e * d / 7 + e * e / 2 if k == 1 else k * k / 2 * (d * d / 25 + (e * d + e * e / 2) / 7)
        gradient = d * (1 + k / 10) + e * (3 + k / 3) + 10 * k + 2e6 / self.n_rows
        size = structure.core_size * k
        return (gram + (size**3 / 150 + 10 * size**2) / self.n_rows) / gradient

    def starts_with_hessian(self, objective: Objective) -> bool:
        """Whatever the penalty."""
        is_newton = not _is_worth_screening(objective) and self.choose(objective, True) == "newton"
        return is_newton and not self._count_cheap_steps(objective)

    def _count_cheap_steps(self, objective: Objective) -> int:
        """Far from the optimum, a few dozen steps of L-BFGS gain more than as many costly Hessians."""
        cost = self._hessian_cost(objective)
        return int(3 * cost) if self.name == "auto" and cost > 6 and not objective.family.is_quadratic else 0

    def _minimise(self, objective: Objective, penalty: Penalty, start: np.ndarray, tol: float | None) -> Solution:
        if self.choose(objective, any(penalty)) == "lbfgs":
            usual = _CLOSE if self.name == "auto" and any(penalty) else _EXACT
            return lbfgs.minimise(objective, penalty, start, tol or usual, self.max_iter or 2000)
        if any(penalty) and objective.last is None and (n_steps := self._count_cheap_steps(objective)):
            start = lbfgs.minimise(objective, penalty, start, _CLOSE, n_steps).coefficients
        return newton.minimise(objective, penalty, start, tol or _EXACT, self.max_iter or 100)


def _is_worth_screening(objective: Objective) -> bool:
    return objective.structure.core_size > _SCREENED_FROM
