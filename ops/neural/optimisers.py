"""The optimisers, each as one fused sweep over a row of weights and its states."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..design import add_multiple, dot
from ..jit import step
from ..simd import LANES, Emitter, Memory, Value, staged

ADAM, MOMENTUM, ADAGRAD = range(3)
N_STATES = {ADAM: 2, MOMENTUM: 1, ADAGRAD: 0}  # Adagrad is for a network of one layer.
SQUARES_DECAY = 0.999

_TINY = 1e-15  # States stay above this or at zero, since arithmetic on denormal numbers is many times slower.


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
    weights: np.ndarray,
    states: np.ndarray,
    row: int,
    gradient: np.ndarray,
    penalised: np.ndarray,
    penalty: Any,
    update: Update,
) -> None:
    """Take a step on as many weights as ``penalised`` is long. It holds a 1 for each, or a 0 for a bias.

    Adaptive optimisers keep the root of their squares, which replicas can add up in fixed point. L1 is a proximal
    step, so it gives exact zeros. Adam and momentum also step on the row's padding, which nothing reads.
    """
    if update.optimiser == ADAM:
        _adam(weights[row], states[0, row], states[1, row], gradient, penalised, penalty, update)
    elif update.optimiser == MOMENTUM:
        _momentum(weights[row], states[0, row], gradient, penalised, penalty, update)
    else:
        _adagrad(weights[row], gradient[: len(penalised)], penalty, update)


@staged
def _adam(
    emit: Emitter,
    own: Memory,
    means: Memory,
    roots: Memory,
    gradient: Memory,
    penalised: Memory,
    penalty: Value,
    update: Update,
) -> None:
    rate, momentum, epsilon = (each.broadcast() for each in (update.rate, update.momentum, update.epsilon))
    l1, l2 = ((each * penalty).broadcast() for each in (update.l1, update.l2))
    with emit.range(penalised.size, LANES) as j:
        weight, mask = own.load(j), penalised.load(j)
        slope, root = gradient.load(j) + l2 * mask * weight, roots.load(j)
        mean = _flushed(slope + momentum * (means.load(j) - slope))
        root = (root * root * SQUARES_DECAY + (slope * slope + _TINY**2) * (1 - SQUARES_DECAY)).sqrt()
        length = rate / (root + epsilon)
        own.store(j, _shrunk(weight - length * mean, length * l1 * mask))
        means.store(j, mean)
        roots.store(j, root)


@staged
def _momentum(
    emit: Emitter, own: Memory, speeds: Memory, gradient: Memory, penalised: Memory, penalty: Value, update: Update
) -> None:
    rate, momentum, l2 = (each.broadcast() for each in (update.rate, update.momentum, update.l2 * penalty))
    l1 = (update.l1 * penalty).broadcast() * rate / (emit.vector(1.0) - momentum)
    with emit.range(penalised.size, LANES) as j:
        weight, mask = own.load(j), penalised.load(j)
        speed = _flushed(momentum * speeds.load(j) + gradient.load(j) + l2 * mask * weight)
        own.store(j, _shrunk(weight - rate * speed, l1 * mask))
        speeds.store(j, speed)


def _shrunk(weights: Value, amount: Value) -> Value:
    lowered, raised = weights - amount, weights + amount
    return _flushed(lowered.if_above(0.0, lowered, raised.if_above(0.0, 0.0, raised)))


def _flushed(values: Value) -> Value:
    return (values.emit.vector(_TINY) - abs(values)).if_above(0.0, 0.0, values)


@step
def _adagrad(own: np.ndarray, gradient: np.ndarray, penalty: Any, update: Update) -> None:
    """One root for the whole row, kept after it. A rare word then moves only the classes that it was wrong about."""
    size = len(gradient)
    add_multiple(update.l2 * penalty, own, gradient)
    own[size] = np.sqrt(own[size] * own[size] + dot(gradient, gradient))
    length = update.rate / (own[size] + update.epsilon)
    amount = length * update.l1 * penalty
    for j in range(size):
        moved = own[j] - length * gradient[j]
        own[j] = moved - max(min(moved, amount), -amount)
