"""The one update behind all four kinds of word2vec: logistic regression between two small sets of rows.

With inputs X, outputs Y and a sign s for each output (+1 for "yes", -1 for "no")::

    G = rate * s * sigmoid(-s * X @ Y.T)
    sinks += G @ Y
    Y += G.T @ X

Rows are given by address, so they may lie in the shared model or in a thread's own memory.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..memory import LINE
from ..simd import LANES, Emitter, Memory, Value, staged

# Two rows of accumulators and their operands must fit the registers: 32 with AVX-512, 16 with AVX2.
MAX_OUTPUTS = 8 if LANES == 16 else 6
# All pairs in a block step from the same values, so a much larger block would overshoot.
MAX_INPUTS = 12
PITCH = 8  # Floats per input in ``Block.pairs``.


class Block(NamedTuple):
    """Arrays in a kernel, and `Memory` in a staged function."""

    inputs: Any  # Addresses of up to MAX_INPUTS rows.
    sinks: Any  # For each input, the address that takes its update.
    outputs: Any  # Addresses of up to MAX_OUTPUTS rows.
    signs: Any  # One per output. A whole vector is read, so LANES floats must be readable.
    pairs: Any  # Scratch, an input a row: first the dot products, then the gradients.
    width: Any  # Floats in a row.


@staged
def update_block(emit: Emitter, block: Block, rate: Value, loss: Memory) -> None:
    """Take one step, and add the pairs' losses to the lanes of ``loss``."""
    for outputs in _output_tiles(emit, block):
        for first, n in _input_tiles(emit, block):
            for i, dots in _dot_products(emit, block, first, n, outputs):
                block.pairs.store((first + i) * PITCH, _gradients(emit, block, dots, n, len(outputs), rate, loss))
        for single in emit.cases(block.inputs.size.equals(1), [0, 1]):
            (_apply_one if single else _apply_gradients)(emit, block, outputs)


@staged
def measure_block(emit: Emitter, block: Block) -> None:
    """The first third of a step: leave the dot products in ``block.pairs``."""
    for outputs in _output_tiles(emit, block):
        for first, n in _input_tiles(emit, block):
            for i, dots in _dot_products(emit, block, first, n, outputs):
                block.pairs.store((first + i) * PITCH, dots)


@staged
def weigh_margins(emit: Emitter, margins: Memory, rate: Value, loss: Memory) -> None:
    """The second: turn whole vectors of signed dot products into the sizes of their gradients."""
    with emit.range(margins.size, LANES) as start:
        losses, sizes = _logistic(margins.load(start), rate.broadcast())
        loss.add(0, losses)
        margins.store(start, sizes)


@staged
def adjust_block(emit: Emitter, block: Block, gains: Memory) -> None:
    """The last: apply the gradients in ``block.pairs``. Input i has gain i, and output j gain ``MAX_INPUTS + j``."""
    for outputs in _output_tiles(emit, block):
        _apply_gradients(emit, block, outputs, gains)


def _output_tiles(emit: Emitter, block: Block) -> Iterator[list[Memory]]:
    for m in emit.cases(block.outputs.size, range(1, MAX_OUTPUTS + 1)):
        yield [block.outputs.row(j) for j in range(m)]


def _input_tiles(emit: Emitter, block: Block) -> Iterator[tuple[Value, int]]:
    """Yield (first input, number of inputs): two at a time, then the odd one."""
    even = block.inputs.size & -2
    with emit.range(even, 2) as first:
        yield first, 2
    for _ in emit.cases(block.inputs.size & 1, [1]):
        yield even, 1


def _dot_products(
    emit: Emitter, block: Block, first: Value, n: int, outputs: list[Memory]
) -> Iterator[tuple[int, Value]]:
    """Yield (input, vector of dot products laid out like ``block.pairs``) for a tile of n inputs."""
    inputs = [block.inputs.row(first + i) for i in range(n)]
    sums = [[emit.accumulator() for _ in outputs] for _ in inputs]
    with emit.range(block.width, LANES) as column:
        xs = [row.load(column) for row in inputs]
        for j, output in enumerate(outputs):
            y = output.load(column)
            for i, x in enumerate(xs):
                sums[i][j].add(0, x * y)
    lanes = [sums[i][j].load(0) if i < n and j < len(outputs) else None for i in range(2) for j in range(PITCH)]
    for start in range(0, n * PITCH, LANES):
        yield start // PITCH, emit.sum_each(lanes[start : start + LANES])


def _gradients(emit: Emitter, block: Block, dots: Value, n: int, m: int, rate: Value, loss: Memory) -> Value:
    used = [lane // PITCH < n and lane % PITCH < m for lane in range(LANES)]
    picks = [lane % PITCH if used[lane] else LANES for lane in range(LANES)]
    signs = block.signs.load(0).shuffle(emit.vector(0.0), picks)
    losses, gradients = _logistic(dots * signs, signs * rate.broadcast())
    loss.add(0, losses * abs(signs))
    return gradients


def _logistic(margin: Value, scale: Value) -> tuple[Value, Value]:
    """``-log(sigmoid(margin))`` and ``scale * sigmoid(-margin)``."""
    # exp(-|margin|) cannot overflow, and the floor keeps subnormal numbers, which are slow, out of the model.
    distance = abs(margin)
    decay = (distance.if_above(20.0, 20.0, distance) * -math.log2(math.e)).exp2()
    log1p = decay.polynomial(-0.05545931, 0.21866548, -0.46644244, 0.99626195) * decay  # To 1e-4.
    return log1p - margin.if_above(0.0, 0.0, margin), margin.if_above(0.0, decay, 1.0) * scale / (decay + 1.0)


def _apply_gradients(emit: Emitter, block: Block, outputs: list[Memory], gains: Memory | None = None) -> None:
    """A strip of columns at a time: the outputs and their updates stay in registers while the inputs pass."""

    def scaled(update: Value, place: Value | int) -> Value:
        return update if gains is None else update * gains[place].broadcast()

    with emit.range(block.width, LANES) as column:
        ys = [row.load(column) for row in outputs]
        updates = [emit.accumulator() for _ in outputs]
        with emit.range(block.inputs.size) as i:
            x, sink = block.inputs.row(i).load(column), block.sinks.row(i)
            total = sink.load(column)
            for j, (y, update) in enumerate(zip(ys, updates, strict=True)):
                gradient = block.pairs[i * PITCH + j].broadcast()
                total = total + scaled(gradient, i) * y
                update.add(0, gradient * x)
            sink.store(column, total)
        for j, (row, update) in enumerate(zip(outputs, updates, strict=True)):
            row.add(column, scaled(update.load(0), MAX_INPUTS + j))


def _apply_one(emit: Emitter, block: Block, outputs: list[Memory]) -> None:
    """With one input, as in CBOW, it is the gradients that stay in registers."""
    gradients = [block.pairs[j].broadcast() for j in range(len(outputs))]
    source, sink = block.inputs.row(0), block.sinks.row(0)
    with emit.range(block.width, LANES) as column:
        x, total = source.load(column), sink.load(column)
        for row, gradient in zip(outputs, gradients, strict=True):
            y = row.load(column)
            total = total + gradient * y
            row.store(column, y + gradient * x)
        sink.store(column, total)


@staged
def average_rows(emit: Emitter, rows: Memory, share: Value, width: Value, mean: Value, error: Value) -> None:
    """Write ``share`` times the sum of the rows to the address ``mean``, and zeros to ``error``."""
    for columns in emit.strips(width):
        totals = {column: emit.accumulator() for column in columns}
        with emit.range(rows.size) as i:
            for column, total in totals.items():
                total.add(0, rows.row(i).load(column))
        for column, total in totals.items():
            emit.floats_at(mean).store(column, total.load(0) * share.broadcast())
            emit.floats_at(error).store(column, emit.vector(0.0))


@staged
def add_to_rows(emit: Emitter, rows: Memory, width: Value, error: Value, gain: Value) -> None:
    """Add ``gain`` times the row at the address ``error`` to each of the rows."""
    for columns in emit.strips(width):
        updates = {column: emit.floats_at(error).load(column) * gain.broadcast() for column in columns}
        with emit.range(rows.size) as i:
            row = rows.row(i)
            for column, update in updates.items():
                row.add(column, update)


@staged
def prefetch_item(emit: Emitter, array: Memory, index: Value) -> None:
    array.prefetch(index, write=False)


@staged
def prefetch_rows(emit: Emitter, rows: Memory, width: Value) -> None:
    for columns in emit.strips(width, LINE):
        with emit.range(rows.size) as i:
            for column in columns:
                rows.row(i).prefetch(column, write=True)


@staged
def publish_row(emit: Emitter, own: Value, base: Value, shared: Value, gain: Value, width: Value) -> None:
    """Add ``gain * (own - base)`` to the shared row, and start both again from the result."""
    rows = own_row, base_row, shared_row = [emit.floats_at(address) for address in (own, base, shared)]
    with emit.range(width, LANES) as column:
        merged = shared_row.load(column) + (own_row.load(column) - base_row.load(column)) * gain.broadcast()
        for row in rows:
            row.store(column, merged)
