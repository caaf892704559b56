"""The two passes over one batch. BLAS takes the dense products, and all else is fused around them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..design import Rows, add_multiple, list_entries, scaled
from ..jit import kernel, step
from .gemm import multiply
from .network import Layers, Scratch
from .optimisers import Update, update_row
from .thin import thin_forward, thin_gradient


class Dropout(NamedTuple):
    inputs: float = 0.0
    hidden: float = 0.0


@kernel
def forward(
    layers: Layers, weights: np.ndarray, rows: Rows, batch: np.ndarray, dropout: Dropout, seed: int, scratch: Scratch
) -> None:
    """Fill the activations for the rows in ``batch``. The last layer's are linear."""
    n, n_dense, first = len(batch), rows.numbers.shape[1] + 1, scratch.activations[0]
    size = layers.sizes[0]
    _gather_entries(layers, rows, batch, dropout.inputs, seed, scratch)
    if len(scratch.thin.by_row.counts):
        thin_forward(rows, batch, weights, scratch.thin, first)
        for i in range(n):
            first[i, size] = 1
    else:
        _gather_numbers(rows, batch, dropout.inputs, seed, scratch)
        inputs = scratch.inputs[:n, :n_dense]
        multiply(layers.sgemm, inputs, weights[:n_dense, :size], first[:n, :size], (False, False))
    for i in range(n):
        for k in range(scratch.entry_starts[i], scratch.entry_starts[i + 1]):
            add_multiple(scratch.entry_values[k], weights[scratch.entry_rows[k]], first[i][:size])
    for layer in range(1, len(layers.sizes)):
        below, size = scratch.activations[layer - 1], layers.sizes[layer - 1]
        for i in range(n if layer - 1 != layers.linear else 0):
            _activate(below[i][:size], layers.tanh)
            _drop(below[i][:size], dropout.hidden, _mix(seed + (layer << 40) + i))
        own = weights[layers.starts[layer] : layers.starts[layer + 1], : size + 1]
        multiply(layers.sgemm, below[:n, : size + 1], own, scratch.activations[layer][:n, : len(own)], (False, True))


@kernel
def backward(
    layers: Layers,
    weights: np.ndarray,
    dense_states: np.ndarray,
    rows: Rows,
    n: int,
    dropout: Dropout,
    update: Update,
    rarity: np.ndarray,
    touched: np.ndarray,
    scratch: Scratch,
) -> None:
    """Update every layer, given the last one's deltas. A sparse row's penalty is multiplied by its ``rarity``."""
    for layer in range(len(layers.sizes) - 1, 0, -1):
        start, n_outputs, size = layers.starts[layer], layers.sizes[layer], layers.sizes[layer - 1]
        deltas, passed = scratch.deltas[layer][:n, :n_outputs], scratch.deltas[layer - 1]
        below, penalised = scratch.activations[layer - 1], scratch.penalised[layer][: size + 1]
        multiply(layers.sgemm, deltas, weights[0][start : start + n_outputs, :size], passed[:n, :size], (False, False))
        for i in range(n if layer - 1 != layers.linear else 0):
            _through_activation(passed[i][:size], below[i], layers.tanh, dropout.hidden)
        multiply(layers.sgemm, deltas, below[:n, : size + 1], scratch.gradient[:n_outputs, : size + 1], (True, False))
        for j in range(n_outputs):
            update_row(weights[0], dense_states, start + j, scratch.gradient[j], penalised, np.float32(1), update)
    size, n_dense = layers.sizes[0], rows.numbers.shape[1] + 1
    if len(scratch.thin.by_row.counts):
        thin_gradient(rows, scratch.deltas[0][:n], scratch.thin, scratch.gradient)
    else:
        inputs, gradient = scratch.inputs[:n, :n_dense], scratch.gradient[:n_dense, :size]
        multiply(layers.sgemm, inputs, scratch.deltas[0][:n, :size], gradient, (True, False))
    penalised = scratch.penalised[0][:size]
    for j in range(n_dense):
        update_row(weights[0], dense_states, j, scratch.gradient[j], penalised, np.float32(j < n_dense - 1), update)
    for slot in range(_sum_by_row(n, size, scratch)):
        row = int(scratch.slot_rows[slot])
        update_row(weights[0], weights[1:], row, scratch.sums[slot], penalised, rarity[row], update)
        scratch.slot_of[row], touched[row] = -1, True


@step
def _gather_numbers(rows: Rows, batch: np.ndarray, dropout: float, seed: int, scratch: Scratch) -> None:
    for i in range(len(batch)):
        numbers, inputs = rows.numbers[batch[i]], scratch.inputs[i][: rows.numbers.shape[1]]
        for j in range(len(inputs)):
            inputs[j] = scaled(numbers[j], j, rows.columns.scaling)
        _drop(inputs, dropout, _mix(seed + i))


@step
def _gather_entries(layers: Layers, rows: Rows, batch: np.ndarray, dropout: float, seed: int, scratch: Scratch) -> None:
    n = 0
    for i in range(len(batch)):
        n = scratch.entry_starts[i + 1] = list_entries(rows, batch[i], scratch.entry_rows, scratch.entry_values, n)
    for k in range(n):
        scratch.entry_rows[k] = layers.row_of[scratch.entry_rows[k]]
    _drop(scratch.entry_values[:n], dropout, _mix(seed - 1))


@step
def _sum_by_row(n: int, size: int, scratch: Scratch) -> int:
    """Add up the gradient of each first-layer row that the batch's entries touch. Return how many there are."""
    n_slots = 0
    for i in range(n):
        deltas = scratch.deltas[0][i][:size]
        for k in range(scratch.entry_starts[i], scratch.entry_starts[i + 1]):
            row, value = scratch.entry_rows[k], scratch.entry_values[k]
            if scratch.slot_of[row] >= 0:
                add_multiple(value, deltas, scratch.sums[scratch.slot_of[row]][:size])
                continue
            scratch.slot_of[row], scratch.slot_rows[n_slots], total = n_slots, row, scratch.sums[n_slots]
            for j in range(len(deltas)):
                total[j] = value * deltas[j]
            n_slots += 1
    return n_slots


@step
def _activate(units: np.ndarray, tanh: bool) -> None:
    if tanh:
        for j in range(len(units)):
            units[j] = _tanh(units[j])
    else:
        for j in range(len(units)):
            units[j] = np.float32(0) if units[j] < 0 else units[j]


@step
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction, which vectorises. It is within 1e-4 at the clip, and far closer inside."""
    f, limit = np.float32, np.float32(4.97)
    x = limit if x > limit else -limit if x < -limit else x
    s = x * x
    return (
        x * (f(135135) + s * (f(17325) + s * (f(378) + s))) / (f(135135) + s * (f(62370) + s * (f(3150) + s * f(28))))
    )


@step
def _through_activation(deltas: np.ndarray, units: np.ndarray, tanh: bool, dropout: float) -> None:
    """A unit's output is enough to tell its slope, and whether it was dropped."""
    kept, gain, zero = np.float32(1 - dropout), np.float32(1 / (1 - dropout)), np.float32(0)
    if tanh:
        for j in range(len(deltas)):
            deltas[j] *= zero if units[j] == 0 and dropout else gain - kept * units[j] * units[j]
    else:
        for j in range(len(deltas)):
            deltas[j] *= gain if units[j] > 0 else zero


@step
def _drop(units: np.ndarray, chance: float, key: int) -> None:
    if not chance:
        return
    u, threshold, gain = np.uint32, np.uint32(chance * 2**32), np.float32(1 / (1 - chance))
    for j in range(len(units)):
        bits = u(u(key + j) * u(0x9E3779B1))
        bits = u(u(bits ^ bits >> u(15)) * u(0x85EBCA6B))
        units[j] *= gain if u(u(bits ^ bits >> u(13)) * u(0xC2B2AE35)) >= threshold else np.float32(0)


@step
def _mix(counter: int) -> int:
    counter *= 0x2545F4914F6CDD1D
    return (counter ^ counter >> 32) * 0x2545F4914F6CDD1D >> 32
