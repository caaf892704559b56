"""An L1 penalty on many columns. Few are ever needed, so the solver is shown only those that might be."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .objective import Objective, Penalty, Solution

Minimiser = Callable[[Objective, Penalty, np.ndarray, float | None], Solution]
_FIRST_COLUMNS = 128
_NEARLY = 0.85  # A column whose slope is this near the penalty may soon pass it.
_ROUGH = 1e-3  # The tolerance while more columns want in than are let in.
_MOST = 0.5  # Of the columns. Past that, copying them saves nothing.
_MAX_ROUNDS = 100


def minimise(
    inner: Minimiser, objective: Objective, penalty: Penalty, start: np.ndarray, tol: float | None
) -> Solution:
    """Solve on a working set, until no column outside it has a slope that outweighs the penalty."""
    solution, n_iterations = Solution(start, "", 0), 0
    is_solved, is_final = np.zeros(len(start) - 1, bool), False
    for _ in range(_MAX_ROUNDS):
        coefficients = solution.coefficients
        pull = np.abs(objective.at(coefficients).gradient[:-1]).max(axis=1) / penalty.l1
        if is_final and not (solution.converged and (pull[~is_solved] > 1).any()):
            return solution._replace(n_iterations=n_iterations)
        is_solved, is_final = _choose(np.count_nonzero(coefficients[:-1], axis=1) > 0, pull)
        if is_solved.mean() > _MOST:
            return inner(objective, penalty, start, tol)
        places = np.append(np.flatnonzero(is_solved), len(is_solved))
        found = inner(objective.narrowed(places[:-1]), penalty, coefficients[places], tol if is_final else _ROUGH)
        coefficients = np.zeros_like(start)
        coefficients[places] = found.coefficients
        solution, n_iterations = found._replace(coefficients=coefficients), n_iterations + found.n_iterations
    return solution._replace(n_iterations=n_iterations, converged=False)


def _choose(is_used: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, bool]:
    """The columns in use and at most as many again; and whether that is all which want in."""
    candidates, room = np.flatnonzero(~is_used & (pull > _NEARLY)), max(np.count_nonzero(is_used), _FIRST_COLUMNS)
    is_chosen = is_used.copy()
    is_chosen[candidates[np.argsort(-pull[candidates], kind="stable")[:room]]] = True
    return is_chosen, not (pull[~is_chosen] > 1).any()
