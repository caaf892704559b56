"""The mean half deviance of all rows, with its gradient and Hessian, each from one pass."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...topology.blas import single_threaded_blas
from ..design import Design
from ..passes import Passes
from .families import Family, Tweedie
from .hessian import Grams, Hessian, Structure
from .products import Block


class Penalty(NamedTuple):
    """Of ``l1 * |w| + l2 / 2 * w ** 2``, for each coefficient but the intercepts."""

    l1: float = 0.0
    l2: float = 0.0

    def of(self, coefficients: np.ndarray) -> float:
        return self.l1 * np.abs(coefficients[:-1]).sum() + self.l2 / 2 * np.square(coefficients[:-1]).sum()

    def by_coefficient(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The two strengths for each, flat."""
        is_penalised = np.arange(shape[0] * shape[1]) < (shape[0] - 1) * shape[1]
        return self.l1 * is_penalised, self.l2 * is_penalised


def free_coefficients(shape: tuple[int, ...], penalty: Penalty) -> np.ndarray:
    """Only the differences between classes matter. The first class's are zero, unless a penalty settles them."""
    is_free = np.ones(shape, bool)
    if shape[1] > 1:
        is_free[-1 if any(penalty) else slice(None), 0] = False
    return is_free


@dataclass(frozen=True)
class Loss:
    family: Any
    class_weights: np.ndarray | None = None

    def weights(self, design: Design) -> np.ndarray | None:
        if self.class_weights is None:
            return design.weights
        by_class = self.class_weights[design.response]
        return by_class if design.weights is None else by_class * design.weights


class Point(NamedTuple):
    coefficients: np.ndarray
    loss: float  # Infinite where a mean is not possible.
    gradient: np.ndarray
    hessian: Hessian | None
    drift: float = 0.0  # How far away the Hessian was taken, in roots of shares of the loss.

    def value(self, penalty: Penalty) -> float:
        return self.loss + penalty.of(self.coefficients)


class Solution(NamedTuple):
    coefficients: np.ndarray
    solver: str
    n_iterations: int
    converged: bool | None = True
    aliased: np.ndarray | None = None  # For each column.
    diverging: np.ndarray | None = None  # For each coefficient: whether it is on its way to infinity.
    loss: float | None = None  # If it is known without another pass.


@dataclass
class Objective:
    passes: Passes
    loss: Loss
    structure: Structure
    # Newton's latest point. It does not depend on the penalty, so a path goes on from there.
    last: Point | None = field(default=None, init=False)

    @property
    def family(self) -> Family:
        return self.loss.family

    def intercept_only(self) -> Objective:
        return replace(self, structure=Structure.of(0, [], [], 0))

    def narrowed(self, columns: np.ndarray) -> Objective:
        """With the coefficients of all other columns held at zero."""
        others = np.setdiff1d(columns, self.structure.dense)
        n_entries = self.presence[others].sum() if len(others) else 0
        return Objective(self.passes.narrowed(columns), self.loss, self.structure.narrowed(columns, n_entries))

    def at(self, coefficients: np.ndarray, hessian: bool = False, expected: bool = False) -> Point:
        structure = self.structure if hessian else None
        weight, loss, gradient, grams = self.passes.total(_differentiate, coefficients, self.loss, structure, expected)
        if not (np.isfinite(loss) and np.isfinite(gradient).all()):
            return Point(coefficients, np.inf, gradient, None)
        loss = max(loss, 0)  # Rounding can take that of a perfect fit below.
        return Point(coefficients, loss / weight, gradient / weight, grams and self.structure.assemble(grams, weight))

    def loss_at(self, coefficients: np.ndarray) -> float:
        weight, loss = self.passes.total(_add_losses, coefficients, self.loss)
        return loss / weight if np.isfinite(loss) else np.inf

    def curvatures(self, coefficients: np.ndarray, with_gram: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """The Hessian's diagonal, shaped like the coefficients; and its block of numbers, as a mean over outputs."""
        weight, diagonal, gram = self.passes.total(_add_curvatures, coefficients, self.loss, with_gram)
        return diagonal / weight, gram / weight if with_gram else None

    @functools.cached_property
    def presence(self) -> np.ndarray:
        return column_means(self.passes, 0, self.loss)

    @functools.cached_property
    def squares(self) -> np.ndarray:
        return column_means(self.passes, 2, self.loss)

    @property
    def entry_sizes(self) -> np.ndarray:
        """The mean square of each column's entries, where it has any."""
        return self.squares / np.maximum(self.presence, 1e-300)

    def mean_offset(self) -> float:
        weight, total = self.passes.total(_add_offsets, self.loss)
        return total / weight

    def null_curvature(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss with only these coefficients' intercepts, and its curvature in each."""
        point = self.intercept_only().at(coefficients[-1:], hessian=True)
        assert point.hessian
        return point.loss, point.hessian.core.diagonal()

    def mean_pearson(self, coefficients: np.ndarray) -> float:
        weight, total = self.passes.total(_add_losses, coefficients, self.loss, True)
        return total / weight

    def saturated_likelihood(self, dispersion: float) -> float:
        """The log likelihood of a model that predicts every row exactly."""
        return self.passes.total(_add_saturated, self.loss, dispersion)[0] if isinstance(self.family, Tweedie) else 0.0


def column_means(passes: Passes, power: int, loss: Loss = Loss(None)) -> np.ndarray:
    """Of each column's entries to a power, and last the intercept's 1."""
    (sums,) = passes.total(_add_powers, loss, power)
    return sums[:, 0] / sums[-1, 0]


def _differentiate(
    designs: Sequence[Design], coefficients: np.ndarray, loss: Loss, structure: Structure | None, expected: bool
) -> tuple[float, float, np.ndarray, Grams | None]:
    weight, total, gradient = 0.0, 0.0, np.zeros_like(coefficients)
    grams = structure and structure.zeros(coefficients.shape[1])
    with single_threaded_blas(), np.errstate(all="ignore"):
        for design in designs:
            block, weights = Block(design if len(coefficients) > 1 else design.without_columns()), loss.weights(design)
            found = loss.family.derivatives(block.predictor(coefficients), design.response, expected)
            weight += _total_weight(design, weights)
            total += _weigh(weights, found.loss)
            block.add_transposed(_weigh_rows(weights, found.slopes), gradient)
            if structure and grams:
                block.add_gram(_weigh_rows(weights, found.by_pair()), structure.slots, grams)
    return weight, total, gradient, grams


def _add_curvatures(
    designs: Sequence[Design], coefficients: np.ndarray, loss: Loss, with_gram: bool
) -> tuple[float, np.ndarray, Any]:
    weight, diagonal, gram = 0.0, np.zeros_like(coefficients), 0.0
    with single_threaded_blas(), np.errstate(all="ignore"):
        for design in designs:
            block, weights = Block(design), loss.weights(design)
            found = loss.family.derivatives(block.predictor(coefficients), design.response, True)
            weight += _total_weight(design, weights)
            block.add_powers(by_row := _weigh_rows(weights, found.diagonal()), 2, diagonal)
            gram += block.dense_gram(by_row.mean(axis=1)) if with_gram else 0
    return weight, diagonal, gram


def _total_weight(design: Design, weights: np.ndarray | None) -> float:
    return len(design) if weights is None else weights.sum()


def _weigh(weights: np.ndarray | None, values: Any) -> float:
    return (values if weights is None else values * weights).sum()


def _weigh_rows(weights: np.ndarray | None, matrix: np.ndarray) -> np.ndarray:
    return matrix if weights is None else matrix * weights[:, None]


def _add_powers(designs: Sequence[Design], loss: Loss, power: int) -> tuple[np.ndarray]:
    sums = np.zeros((designs[0].columns.width + 1, 1))
    for design in designs:
        weights = loss.weights(design)
        Block(design).add_powers(np.ones((len(design), 1)) if weights is None else weights[:, None], power, sums)
    return (sums,)


def _add_losses(
    designs: Sequence[Design], coefficients: np.ndarray, loss: Loss, pearson: bool = False
) -> tuple[float, float]:
    weight = total = np.float64(0)
    with single_threaded_blas(), np.errstate(all="ignore"):
        for design in designs:
            weights, both = loss.weights(design), (Block(design).predictor(coefficients), design.response)
            weight += _total_weight(design, weights)
            total += _weigh(weights, loss.family.pearson(*both) if pearson else loss.family.derivatives(*both).loss)
    return weight, total


def _add_offsets(designs: Sequence[Design], loss: Loss) -> tuple[float, float]:
    weighted = [(design, loss.weights(design)) for design in designs]
    return sum(_total_weight(*pair) for pair in weighted), sum(_weigh(w, design.offsets) for design, w in weighted)


def _add_saturated(designs: Sequence[Design], loss: Loss, dispersion: float) -> tuple[float]:
    with np.errstate(all="ignore"):
        return (sum(_weigh(each.weights, loss.family.saturated(each.response, dispersion)) for each in designs),)
