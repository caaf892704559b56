"""The optimisers, each as one fused sweep over a row of weights and its states."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..jit import step

ADAM, MOMENTUM, ADAGRAD = range(3)
OPTIMISERS = {"adam": ADAM, "sgd": MOMENTUM, "adagrad": ADAGRAD}
N_STATES = {ADAM: 2, MOMENTUM: 1, ADAGRAD: 1}
SQUARES_DECAY = 0.999

_TINY = np.float32(1e-15)  # States stay above this, since arithmetic on denormal numbers is many times slower.
_EPSILON = np.float32(1e-8)
_DECAY, _SHARE, _ZERO, _ONE = map(np.float32, (SQUARES_DECAY, 1 - SQUARES_DECAY, 0, 1))


class Update(NamedTuple):
    """All but the first are float32."""

    optimiser: int
    rate: Any
    momentum: Any
    l1: Any
    l2: Any


@step
def update_row(
    weights: np.ndarray, row: int, gradient: np.ndarray, n_penalised: int, size: int, penalty: Any, update: Update
) -> None:
    """Take a step on the first ``size`` weights of a row.

    Adaptive optimisers keep the root of their squares, which replicas can add up in fixed point. L1 is a proximal
    step, so it gives exact zeros.
    """
    own, first, last = weights[0, row], weights[1, row], weights[len(weights) - 1, row]
    l1, l2, rate, momentum = update.l1 * penalty, update.l2 * penalty, update.rate, update.momentum
    if update.optimiser == ADAM:
        for j in range(size):
            slope = gradient[j] + (l2 * own[j] if j < n_penalised else _ZERO)
            mean = _flushed(momentum * first[j] + (_ONE - momentum) * slope)
            root = np.sqrt(_DECAY * (last[j] * last[j]) + _SHARE * (slope * slope + _TINY * _TINY))
            length = rate / (root + _EPSILON)
            own[j], first[j], last[j] = _shrink(own[j] - length * mean, length * l1, j < n_penalised), mean, root
    elif update.optimiser == ADAGRAD:
        for j in range(size):
            slope = gradient[j] + (l2 * own[j] if j < n_penalised else _ZERO)
            root = np.sqrt(last[j] * last[j] + slope * slope)
            length = rate / (root + _EPSILON)
            own[j], last[j] = _shrink(own[j] - length * slope, length * l1, j < n_penalised), root
    else:
        for j in range(size):
            first[j] = _flushed(momentum * first[j] + gradient[j] + (l2 * own[j] if j < n_penalised else _ZERO))
            own[j] = _shrink(own[j] - rate * first[j], rate / (_ONE - momentum) * l1, j < n_penalised)


@step
def _shrink(weight: Any, amount: Any, is_penalised: bool) -> Any:
    amount = amount if is_penalised else _ZERO
    return _flushed(weight - (amount if weight > amount else -amount if weight < -amount else weight))


@step
def _flushed(value: Any) -> Any:
    return _ZERO if abs(value) < _TINY else value
