"""The optimisers, each as one fused sweep over a row of weights and its states."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..design import add_multiple, dot
from ..jit import step

ADAM, MOMENTUM, ADAGRAD = range(3)
N_STATES = {ADAM: 2, MOMENTUM: 1, ADAGRAD: 0}  # Adagrad is for a network of one layer.
SQUARES_DECAY = 0.999

_TINY = np.float32(1e-15)  # States stay above this, since arithmetic on denormal numbers is many times slower.
_DECAY, _SHARE, _ZERO, _ONE = map(np.float32, (SQUARES_DECAY, 1 - SQUARES_DECAY, 0, 1))


class Update(NamedTuple):
    """All but the first are float32."""

    optimiser: int
    rate: Any
    momentum: Any
    epsilon: Any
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
    own, first, last = weights[0, row], weights[min(1, len(weights) - 1), row], weights[len(weights) - 1, row]
    l1, l2, rate, momentum = update.l1 * penalty, update.l2 * penalty, update.rate, update.momentum
    if update.optimiser == ADAM:
        for j in range(size):
            slope = gradient[j] + (l2 * own[j] if j < n_penalised else _ZERO)
            mean = _flushed(momentum * first[j] + (_ONE - momentum) * slope)
            root = np.sqrt(_DECAY * (last[j] * last[j]) + _SHARE * (slope * slope + _TINY * _TINY))
            length = rate / (root + update.epsilon)
            own[j], first[j], last[j] = _shrink(own[j] - length * mean, length * l1, j < n_penalised), mean, root
    elif update.optimiser == ADAGRAD:
        # One length for the whole row, kept after it: a rare word then moves only the classes that it was wrong about.
        add_multiple(l2, own, gradient[:size])
        own[size] = np.sqrt(own[size] * own[size] + dot(gradient[:size], gradient))
        length = rate / (own[size] + update.epsilon)
        for j in range(size):
            own[j] = _shrink(own[j] - length * gradient[j], length * l1, True)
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
