"""What a statistician asks of a fitted generalised linear model."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from ..ops.features.data_info import DataInfo
from ..ops.linear.hessian import Inverse
from ..ops.linear.objective import Penalty, Solution, free_coefficients
from .glm_solving import Problem


class Report(NamedTuple):
    deviance: float
    null_deviance: float
    aic: float
    dispersion: float
    aliased: np.ndarray  # For each column.
    errors: np.ndarray | None  # The standard errors, in the columns' own units.


def make_report(problem: Problem, solution: Solution, null_loss: float) -> Report:
    objective, weight, coefficients = problem.objective, problem.weight, solution.coefficients
    family, aliased = objective.family, solution.aliased
    if aliased is None:
        loss, hessian = solution.loss or objective.loss_at(coefficients), None
        rank = np.count_nonzero(coefficients[:-1]) + max(family.n_outputs - 1, 1)
    else:
        is_free = free_coefficients(coefficients.shape, Penalty()) & ~np.append(aliased, False)[:, None]
        _, loss, _, hessian, _ = objective.at(coefficients, hessian=True, expected=True)
        hessian, rank = hessian and hessian.only(is_free.ravel()), int(is_free.sum())
    dispersion = 1.0
    if family.has_dispersion:
        pearson = 2 * loss if family.is_quadratic else objective.mean_pearson(coefficients)
        dispersion = pearson * weight / (weight - rank) if weight > rank else math.nan
    # As in statsmodels, the likelihood of least squares alone takes its variance over n.
    scale = 2 * loss if family.is_quadratic else dispersion
    likelihood = objective.saturated_likelihood(scale) - loss * weight / scale if scale > 0 else math.nan
    errors = hessian and np.sqrt(
        dispersion / weight * _variances(Inverse(hessian), problem.data.info, coefficients.shape)
    )
    aliased = np.zeros(len(coefficients) - 1, bool) if aliased is None else aliased
    return Report(2 * loss * weight, 2 * null_loss * weight, 2 * (rank - likelihood), dispersion, aliased, errors)


def in_own_units(coefficients: np.ndarray, info: DataInfo) -> np.ndarray:
    shift, scale = info.units()
    slopes = coefficients[:-1] * scale[:, None]
    return np.vstack([slopes, coefficients[-1] - shift @ slopes])


def _variances(inverse: Inverse, info: DataInfo, shape: Any) -> np.ndarray:
    shift, scale = info.units()
    variances = inverse.diagonal(math.prod(shape)).reshape(shape) * np.append(scale, 1)[:, None] ** 2
    for output in np.flatnonzero(~np.isnan(variances[-1])):
        contrast = np.zeros(shape)
        contrast[:, output] = np.append(-shift * scale, 1)  # The intercept in own units is this combination.
        variances[-1, output] = contrast.ravel() @ inverse.dot(contrast.ravel())
    return variances


def summarise(coefficients: np.ndarray, report: Report, info: DataInfo, level: float) -> pd.DataFrame:
    """The intercept comes first. With several classes, each has its own rows."""
    aliased = np.broadcast_to(np.append(report.aliased, False)[:, None], coefficients.shape)
    coef = np.where(aliased, np.nan, in_own_units(coefficients, info))
    columns = {"coef": coef}
    if report.errors is not None:
        errors, reach = report.errors, scipy.special.ndtri((1 + level) / 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            columns |= {
                "std_error": errors,
                "z": coef / errors,
                "p_value": 2 * scipy.special.ndtr(-np.abs(coef / errors)),
            }
        columns |= {"lower": coef - reach * errors, "upper": coef + reach * errors, "aliased": aliased}
    index = pd.Index(["intercept", *info.names], name="term")
    if coefficients.shape[1] > 1:
        index = pd.MultiIndex.from_product([pd.Index(info.classes, name="class"), index])
    table = pd.DataFrame({name: np.roll(values, 1, axis=0).T.ravel() for name, values in columns.items()}, index)
    is_reference = coefficients.shape[1] > 1 and report.errors is not None
    return table.iloc[len(coefficients) :] if is_reference else table


def find_trouble(solution: Solution, info: DataInfo) -> str | None:
    if solution.diverging is not None and solution.diverging.any():
        terms = np.append(info.names, "intercept")[solution.diverging.any(axis=1)]
        return (
            f"Separation: the data is fitted ever better as the coefficients of {terms[:10].tolist()} grow, so they "
            "have no finite estimate, and their standard errors mean nothing. Use alpha above 0, or merge rare levels."
        )
    if solution.converged is False:
        return (
            f"The {solution.solver} solver stopped after {solution.n_iterations} iterations without converging. Raise "
            "max_iter or alpha. With a link other than the default, the optimum may lie where a mean is not possible."
        )
    return None


def explain_missing_errors(report: Report, asked_for: str) -> str | None:
    """Why a fit without a penalty has no standard errors, unless the user's choice of solver is why."""
    if report.errors is None and asked_for == "auto":
        return (
            "The Hessian is too large to factor, so there are no standard errors, and aliased columns were not looked "
            "for. Use alpha above 0, or fewer levels."
        )
    if math.isnan(report.dispersion):
        return "There are no standard errors: the rows, counted by their weights, do not outnumber the coefficients."
    return None
