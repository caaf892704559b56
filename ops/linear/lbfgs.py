"""SciPy's L-BFGS-B, for problems whose Hessian is too large."""

from __future__ import annotations

import numpy as np
import scipy.optimize

from .newton import free_coefficients
from .objective import Objective, Penalty, Solution

_RUNAWAY = 12  # A column that usually moves the log odds this far has no finite coefficient.


def minimise(objective: Objective, penalty: Penalty, start: np.ndarray, tol: float, max_iter: int) -> Solution:
    """Stop once an iteration gains less than a hundredth of ``tol`` of the objective."""
    null_loss, null_curvatures = objective.null_curvature(start)
    # SciPy's test is relative only for values above 1.
    size, (l1, l2) = max(1e-4 * null_loss, 1e-300), penalty.by_coefficient(start.shape)
    # Each variable is scaled by its curvature in the null model, or rare levels would converge very slowly.
    squares = objective.column_means(2)
    curvatures = np.outer(squares, null_curvatures).ravel() + l2
    is_free = free_coefficients(start.shape, penalty).ravel() | any(penalty)
    scales = is_free * np.sqrt(size / np.where(curvatures > 0, curvatures, np.inf))
    # With L1 a coefficient is the difference of two variables that are not negative, so the penalty is linear.
    signs = np.array([[1.0], [-1.0]] if penalty.l1 else [[1.0]])

    def coefficients(variables: np.ndarray) -> np.ndarray:
        return scales * (signs * variables.reshape(len(signs), -1)).sum(axis=0)

    def evaluate(variables: np.ndarray) -> tuple[float, np.ndarray]:
        point = objective.at((flat := coefficients(variables)).reshape(start.shape))
        if point.loss == np.inf:
            return 1e14, np.zeros_like(variables)
        value = point.loss + l2 @ flat**2 / 2 + (variables.reshape(len(signs), -1) @ (l1 * scales)).sum()
        return value / size, ((signs * (point.gradient.ravel() + l2 * flat) + l1) * scales / size).ravel()

    first = signs * start.ravel() / np.where(scales, scales, np.inf)
    result = scipy.optimize.minimize(
        evaluate,
        (np.maximum(first, 0) if penalty.l1 else first).ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(0, np.inf) if penalty.l1 else None,
        options={"maxiter": max_iter, "maxfun": 3 * max_iter + 50, "ftol": tol / 100, "gtol": tol, "maxls": 50},
    )
    # A line search also fails when there is nothing left to gain.
    converged = result.success or (result.status == 2 and np.abs(result.jac * (result.x != 0)).max() < 1e-3)
    found = coefficients(result.x).reshape(start.shape)
    diverging = None
    if not any(penalty) and not objective.family.has_dispersion:
        diverging = np.abs(found) * np.sqrt(squares / np.maximum(objective.column_means(0), 1e-300))[:, None] > _RUNAWAY
        diverging[-1] = False
    return Solution(found, result.nit, bool(converged), diverging=diverging)
