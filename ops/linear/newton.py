"""Newton's method, with one pass over the data for each step."""

from __future__ import annotations

import math

import numpy as np

from .hessian import Inverse
from .lasso import lasso_step, steepest
from .objective import Objective, Penalty, Point, Solution, free_coefficients

_EXACT = 1e-6  # Without a penalty the coefficients themselves matter, so the tolerance is this much finer.
_ROUNDING = 1e-13
_MAX_DRIFT = 0.1
_REACH = 8  # In units of the predictor. It doubles with each step that is taken whole.
_RUNAWAY = 0.05  # A last step this long has not gained anything: the loss only flattens out.


def minimise(objective: Objective, penalty: Penalty, start: np.ndarray, tol: float, max_iter: int) -> Solution:
    """Stop once a step promises less than ``tol`` of the objective."""
    point = objective.last = objective.last or objective.at(start, hessian=True)
    if point.hessian is None:
        raise ValueError(
            "The offsets give means that this family cannot have. Use the log link, and offsets on its scale."
        )
    is_free = free_coefficients(start.shape, penalty)
    aliased = None if any(penalty) else _find_aliased(point, is_free)
    is_free &= True if aliased is None else ~np.append(aliased, False)[:, None]
    floor = _ROUNDING * float(np.vdot(point.hessian.dot(point.coefficients.ravel()), point.coefficients))
    floor, promised, is_small = max(floor, 1e-4 * point.loss), np.inf, False
    reach = _REACH
    for iteration in range(1, max_iter + 1):
        enough = tol * max(point.value(penalty), floor)
        before, (step, promised) = promised, _step(objective, point, penalty, is_free.ravel(), enough, reach)
        is_small = promised <= enough
        if is_small and (any(penalty) or promised <= _EXACT * enough or promised > before / 4):
            diverging = None if any(penalty) or objective.family.is_quadratic else _find_runaways(step, point)
            loss = _loss_after(step, point)
            return Solution(point.coefficients + step, "newton", iteration, True, aliased, diverging, loss)
        drift = point.drift + math.sqrt(max(promised, 0) / (point.loss or 1))
        # Near the optimum an older Hessian does almost as well, and a pass without one takes half as long.
        reuse = objective.family.is_quadratic or (any(penalty) and drift < _MAX_DRIFT and promised < before / 30)
        if (better := _search_line(objective, penalty, point, step, promised, not reuse)) is None:
            return Solution(point.coefficients, "newton", iteration, bool(is_small), aliased)
        reach = 2 * reach if np.array_equal(better.coefficients, point.coefficients + step) else _REACH
        point = objective.last = better._replace(hessian=point.hessian, drift=drift) if reuse else better
    return Solution(point.coefficients, "newton", max_iter, bool(is_small), aliased)


def _find_aliased(point: Point, is_free: np.ndarray) -> np.ndarray:
    assert point.hessian
    last_output = np.zeros_like(is_free)
    last_output[:, -1] = True
    return point.hessian.only(last_output.ravel()).find_aliased(is_free.size).reshape(is_free.shape)[:-1, -1]


def _loss_after(step: np.ndarray, point: Point) -> float:
    assert point.hessian
    return max(point.loss + float(np.vdot(step, point.gradient.ravel() + point.hessian.dot(step.ravel()) / 2)), 0)


def _find_runaways(step: np.ndarray, point: Point) -> np.ndarray:
    return np.abs(step) > np.maximum(_RUNAWAY * np.abs(step).max(), 1e-3 * np.maximum(np.abs(point.coefficients), 1))


def _step(
    objective: Objective, point: Point, penalty: Penalty, is_free: np.ndarray, enough: float, reach: float
) -> tuple[np.ndarray, float]:
    """The step to the minimum of the quadratic model, and how much the objective falls along it at first."""
    assert point.hessian
    now, (l1, l2) = point.coefficients.ravel(), penalty.by_coefficient(point.coefficients.shape)
    gradient, ridge = point.gradient.ravel() + l2 * now, l2
    if penalty.l1 and objective.family.flattens:
        # A rare column whose rows are all far off has next to no curvature, and no L2 term may be there to hold it.
        # This ridge, which fades with the slopes, keeps its step within reach.
        sizes = np.sqrt(objective.entry_sizes).repeat(point.coefficients.shape[1])
        ridge = l2 + np.abs(steepest(gradient, now, l1)) * sizes / reach
    hessian = point.hessian.plus(ridge).only(is_free)
    step = lasso_step(hessian, gradient, now, l1, enough) if penalty.l1 else -Inverse(hessian).dot(gradient)
    return step.reshape(point.coefficients.shape), float(l1 @ (np.abs(now) - np.abs(now + step)) - gradient @ step)


def _search_line(
    objective: Objective, penalty: Penalty, point: Point, step: np.ndarray, promised: float, hessian: bool
) -> Point | None:
    value = point.value(penalty)
    for length in 0.5 ** np.arange(40):
        trial = objective.at(point.coefficients + length * step, hessian)
        if trial.value(penalty) <= value * (1 + _ROUNDING) - 1e-4 * length * promised:
            return trial
    return None
