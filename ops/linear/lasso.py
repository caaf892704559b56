"""Minimising a quadratic with an L1 penalty.

Coordinate descent finds which coefficients are zero, but crawls along the near-dependencies of one-hot columns. So it
takes turns with exact steps among the coefficients that are not zero.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..design import add_multiple, dot
from ..jit import kernel, step
from .hessian import Hessian, Inverse

_SWEEPS = 10
_TURNS = 200


def steepest(gradient: np.ndarray, now: np.ndarray, l1: np.ndarray) -> np.ndarray:
    """The slopes with the L1 term. At its kink that is the slope downhill, or zero if neither side is."""
    return gradient + np.where(now == 0, np.clip(-gradient, -l1, l1), np.copysign(l1, now))


def lasso_step(hessian: Hessian, gradient: np.ndarray, now: np.ndarray, l1: np.ndarray, enough: float) -> np.ndarray:
    """The d that minimises ``gradient @ d + d @ hessian @ d / 2 + l1 @ |now + d|``, to within much less than enough."""

    def value(change: np.ndarray) -> Any:
        return (gradient + hessian.dot(change) / 2) @ change + l1 @ (np.abs(now + change) - np.abs(now))

    hessian, new, reached = Hessian(*map(np.ascontiguousarray, hessian)), now.copy(), 0.0
    for _ in range(_TURNS):
        slopes = gradient + hessian.dot(new - now)
        _descend(hessian, l1, slopes[hessian.core_places], gradient, now, np.empty(len(hessian.core)), new)
        signs, is_active = np.sign(new) * (l1 > 0), (new != 0) | (l1 == 0)
        direction = -Inverse(hessian.only(is_active)).dot(gradient + hessian.dot(new - now) + l1 * signs)
        # Going as far as the first change of sign is sure to gain. Going further, with zeros there, often gains more.
        crossing = signs * direction < 0
        safe = np.min(-new[crossing] / direction[crossing], initial=1)
        trials = [new + length * direction for length in {1, 0.5, 0.125, safe} if length >= safe]
        new = min(
            (np.where(signs * trial < 1e-14 * signs * new, 0, trial) for trial in [new, *trials]),
            key=lambda x: value(x - now),
        )
        before, reached = reached, value(new - now)
        if before - reached <= max(1e-3 * enough, -1e-6 * reached):
            break
    return new - now


@kernel
def _descend(
    hessian: Hessian,
    l1: np.ndarray,
    core_slopes: np.ndarray,
    gradient: np.ndarray,
    now: np.ndarray,
    moved: np.ndarray,
    new: np.ndarray,
) -> None:
    """The core's slopes are kept up to date. A wide coefficient's is worked out when it is needed."""
    for _ in range(_SWEEPS):
        for j, place in enumerate(hessian.core_places):
            change = _move(new, place, core_slopes[j], hessian.core[j, j], l1[place])
            moved[j] = new[place] - now[place]
            if change:
                add_multiple(change, hessian.core[j], core_slopes)
        for j, place in enumerate(hessian.wide_places):
            slope = gradient[place] + dot(hessian.border[j], moved) + hessian.diagonal[j] * (new[place] - now[place])
            change = _move(new, place, slope, hessian.diagonal[j], l1[place])
            if change:
                add_multiple(change, hessian.border[j], core_slopes)


@step
def _move(values: np.ndarray, place: int, slope: float, curvature: float, l1: Any) -> float:
    """Take one coordinate to its minimum, by soft thresholding. Return the change."""
    old = values[place]
    pull = old * curvature - slope
    values[place] = np.sign(pull) * max(abs(pull) - l1, 0) / curvature if curvature > 0 else 0
    return values[place] - old
