"""SciPy's L-BFGS-B, for problems whose Hessian is too large."""

from __future__ import annotations

import numpy as np
import scipy.optimize

from .newton import free_coefficients
from .objective import Objective, Penalty, Solution


def minimise(objective: Objective, penalty: Penalty, start: np.ndarray, tol: float, max_iter: int) -> Solution:
    """Stop once an iteration gains less than a hundredth of ``tol`` times the starting loss."""
    null = objective.intercept_only().at(start[-1:], hessian=True)
    assert null.hessian
    size, (l1, l2) = max(null.loss, 1e-300), penalty.by_coefficient(start.shape)
    # Each variable is scaled by its curvature in the null model, or rare levels would converge very slowly.
    curvatures = np.outer(objective.column_means(2), null.hessian.core.diagonal()).ravel() + l2
    is_free = free_coefficients(start.shape, penalty).ravel() | any(penalty)
    scales = is_free * np.sqrt(size / np.where(curvatures > 0, curvatures, np.inf))
    # With L1 a coefficient is the difference of two variables that are not negative, so the penalty is linear.
    signs = np.array([[1.0], [-1.0]] if penalty.l1 else [[1.0]])

    def coefficients(variables: np.ndarray) -> np.ndarray:
        return scales * (signs * variables.reshape(len(signs), -1)).sum(axis=0)

    def evaluate(variables: np.ndarray) -> tuple[float, np.ndarray]:
        point = objective.at((flat := coefficients(variables)).reshape(start.shape))
        if point.loss == np.inf:
            return 1e10, np.zeros_like(variables)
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
    converged = result.success or (result.status == 2 and np.abs(result.jac * (result.x != 0)).max() < 1e-5)
    return Solution(coefficients(result.x).reshape(start.shape), result.nit, converged)
