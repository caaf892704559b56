"""L-BFGS, for problems whose Hessian is too large. With an L1 penalty it is Andrew and Gao's OWL-QN.

SciPy's cannot change the variables' scales on the way. On text, where the curvature falls a thousandfold as the rows
are fitted, that costs five times as many passes.
"""

from __future__ import annotations

import collections

import numpy as np
from scipy.linalg.blas import daxpy  # pyright: ignore[reportAttributeAccessIssue]

from ...topology.blas import single_threaded_blas
from .lasso import steepest
from .objective import Objective, Penalty, Point, Solution
from .preconditioner import Preconditioner

_MEMORY = 10
_MAX_TRIALS = 20
_REFRESHED_AT = (6, 18, 54, 162, 486)
_RUNAWAY = 12  # A column that usually moves the log odds this far has no finite coefficient.


class _Memory:
    """The latest steps, and the changes that they made to the gradient."""

    def __init__(self) -> None:
        self._pairs: collections.deque[tuple[np.ndarray, np.ndarray, float]] = collections.deque(maxlen=_MEMORY)

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        if (product := float(step @ change)) > 0:
            self._pairs.append((step, change, 1 / product))

    def forget(self) -> bool:
        """Return whether there was anything to forget."""
        had_any = bool(self._pairs)
        self._pairs.clear()
        return had_any

    def solve(self, gradient: np.ndarray, preconditioner: Preconditioner) -> np.ndarray:
        """Nocedal's two loops: the gradient times the inverse Hessian, as far as that is known."""
        result, shares = gradient.copy(), []
        for step, change, weight in reversed(self._pairs):
            shares.append(weight * (step @ result))
            result = daxpy(change, result, a=-shares[-1])
        result = preconditioner.solve(result)
        for _, change, weight in list(self._pairs)[-1:]:
            result /= weight * (change @ preconditioner.solve(change)) or 1
        for step, change, weight in self._pairs:
            result = daxpy(step, result, a=shares.pop() - weight * (change @ result))
        return result


@single_threaded_blas()  # After each dot product here, idle threads would spin through the next pass.
def minimise(objective: Objective, penalty: Penalty, start: np.ndarray, tol: float, max_iter: int) -> Solution:
    """Stop once ten iterations have gained less than ``tol`` of the objective, or the next promises far less."""
    (l1, l2), point, memory = penalty.by_coefficient(start.shape), objective.at(start), _Memory()
    values, preconditioner = [point.value(penalty)], Preconditioner(objective, penalty, start)
    blocked_at = -_MEMORY  # When a step last ran into means that are not possible.
    for iteration in range(1, max_iter + 1):
        if iteration in _REFRESHED_AT:
            preconditioner = Preconditioner(objective, penalty, point.coefficients)
        now = point.coefficients.ravel()
        gradient = point.gradient.ravel() + l2 * now
        slopes = steepest(gradient, now, l1) if penalty.l1 else gradient
        direction = -memory.solve(slopes, preconditioner)
        if penalty.l1:
            direction[(now == 0) & (direction * slopes >= 0)] = 0
        enough, promised = tol * max(values[-1], 1e-4 * values[0]), -float(slopes @ direction)
        if promised <= enough / 1000:
            return _conclude(objective, penalty, point, iteration, True)
        if iteration > _MEMORY and values[-1 - _MEMORY] - values[-1] <= enough:
            return _conclude(objective, penalty, point, iteration, iteration - blocked_at > _MEMORY)
        direction *= min(values[-1] / promised, 1)  # No step can gain more than all.
        better, was_blocked = _search_line(objective, penalty, point, slopes, direction)
        blocked_at = iteration if was_blocked else blocked_at
        if better is None and not memory.forget():
            return _conclude(objective, penalty, point, iteration, promised <= max(enough, 1e-10 * values[0]))
        point = better or point
        new = point.coefficients.ravel()
        memory.add(new - now, point.gradient.ravel() + l2 * new - gradient)
        values.append(point.value(penalty))
    return _conclude(objective, penalty, point, max_iter, False)


def _search_line(
    objective: Objective, penalty: Penalty, point: Point, slopes: np.ndarray, direction: np.ndarray
) -> tuple[Point | None, bool]:
    """A better point, if there is one; and whether some trial was not possible."""
    now, value, was_blocked = point.coefficients, point.value(penalty), False
    for _ in range(_MAX_TRIALS):
        new = now + direction.reshape(now.shape)
        if penalty.l1:
            new[:-1][new[:-1] * now[:-1] < 0] = 0
        trial, promised = objective.at(new), max(-slopes @ (new - now).ravel(), 0)
        if (rise := trial.value(penalty) - value) < -1e-4 * promised:
            return trial, was_blocked
        was_blocked |= trial.loss == np.inf
        direction = direction * max(promised / (2 * (promised + rise) or 1), 0.1)  # The minimum of a parabola.
    return None, was_blocked


def _conclude(objective: Objective, penalty: Penalty, point: Point, n_iterations: int, converged: bool) -> Solution:
    diverging = None
    if not any(penalty) and not objective.family.has_dispersion:
        diverging = np.abs(point.coefficients) * np.sqrt(objective.entry_sizes)[:, None] > _RUNAWAY
        diverging[-1] = False
    return Solution(point.coefficients, "lbfgs", n_iterations, bool(converged), diverging=diverging, loss=point.loss)
