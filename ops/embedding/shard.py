"""Angel's column shards: each holds some columns of every vector, and no vector ever travels.

Every shard replays the same windows and negatives from a batch's tokens and seed. It gives out its part of each pair's
dot product, and later takes in the size of each pair's gradient.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...topology.actors import WorkerLost
from ...topology.shares import Span
from ..jit import kernel, step
from ..memory import aligned_zeros, read_only
from ..simd import LANES
from .block import MAX_INPUTS, MAX_OUTPUTS, PITCH, Block, add_to_rows, adjust_block, measure_block, weigh_margins
from .kernel import Schedule, sweep
from .model import Model, Scratch, Tables, allocate_scratch, random_weights, thread_view
from .trainer import Word2VecTrainer

_MOST_PAIRS = 2**28  # More than one row can be in, in one batch.


class Batch(NamedTuple):
    tokens: np.ndarray
    spans: np.ndarray  # For each: where its tokens start and stop, and its own start, stop and position.
    seed: int
    rate: float

    @classmethod
    def pack(cls, spans: Sequence[Span], seed: int, rate: float) -> Batch:
        stops = np.cumsum([len(span.rows) for span in spans]).tolist()
        table = [(stop - len(span.rows), stop, *span[1:]) for span, stop in zip(spans, stops, strict=True)]
        return cls(np.concatenate([span.rows for span in spans]), np.array(table, np.int64), seed, rate)


class Shard:
    """An Actor. It keeps nothing of a batch between `measure` and `adjust`."""

    def __init__(self, trainer: Word2VecTrainer, columns: range, seed: int, damping: np.ndarray) -> None:
        """``damping`` is, for each row, the work that one pair is taken to do on it at rate 1."""
        self._damping = read_only(damping.ravel())
        self._tables, self._n_columns, n_words = trainer.tables, len(columns), len(trainer.counts)
        weights = random_weights(n_words, len(columns), trainer.vector_size, seed + columns.start)
        self._model = thread_view(weights, (0, 0), np.zeros((2, 0)), 1)
        self._scratch = allocate_scratch(self._tables, weights.shape[2], trainer.max_block_rows + 2 * trainer.margin)
        self._pairs, self._n_batches = np.zeros(2 * n_words, np.int64), 0
        self._serial = -1.0, 0

    def step(
        self, serial: tuple[float, int], last: tuple[Batch, np.ndarray] | None, batch: Batch | None
    ) -> np.ndarray | None:
        """`adjust` for the last batch and `measure` for the next, in one round trip."""
        if serial <= self._serial:  # Dask sends a call again if its connection breaks.
            raise WorkerLost("A shard was asked to repeat a step.")
        self._serial = serial
        if last is not None:
            self.adjust(*last)
        return None if batch is None else self.measure(batch)

    def measure(self, batch: Batch) -> np.ndarray:
        """For each pair, this shard's part of the dot product, negated if the label is "no"."""
        most = len(batch.tokens) * (1 if self._tables.cbow else 2 * self._tables.window) * self._tables.max_outputs
        margins = np.empty(most, np.float32)
        return margins[: self._sweep(_Measure(margins), batch)]

    def adjust(self, batch: Batch, sizes: np.ndarray) -> None:
        """Apply gradients of these sizes, one for each pair."""
        self._n_batches += 1
        weights, gains = self._model.weights, np.ones(MAX_INPUTS + MAX_OUTPUTS, np.float32)
        damper = _Damper(
            self._pairs, self._n_batches * _MOST_PAIRS, self._damping, weights.ctypes.data, weights.strides[1]
        )
        job = _Adjust(read_only(sizes), gains, damper, self._tables.cbow, self._tables.max_outputs)
        if (n_pairs := self._sweep(job, batch)) != len(sizes):
            raise RuntimeError(f"A shard was sent {len(sizes)} gradients for {n_pairs} pairs.")

    def read(self, side: int, rows: slice) -> np.ndarray:
        return self._model.weights[side, rows, : self._n_columns].copy()

    def write(self, side: int, rows: slice, values: np.ndarray) -> None:
        self._model.weights[side, rows, : self._n_columns] = values

    def _sweep(self, job: Any, batch: Batch) -> int:
        batch = batch._replace(tokens=read_only(batch.tokens), spans=read_only(batch.spans))
        return _sweep_batch(job, self._model, self._tables, batch, self._scratch)


def weigh(parts: Sequence[np.ndarray], rate: float) -> tuple[np.ndarray, float]:
    """From every shard's part of the margins, the sizes of the gradients and the summed loss."""
    if len(lengths := {len(part) for part in parts}) > 1:
        raise RuntimeError(f"The shards disagree on the number of pairs: {sorted(lengths)}. Do their versions differ?")
    n_pairs = len(parts[0])
    margins = np.empty(n_pairs + -n_pairs % LANES, np.float32)
    margins[:n_pairs], margins[n_pairs:] = parts[0], np.inf  # The padding has no loss.
    for part in parts[1:]:
        margins[:n_pairs] += part
    loss = aligned_zeros(LANES)
    _weigh(margins, np.float32(rate), loss)
    return margins[:n_pairs], float(loss.sum())


class _Measure(NamedTuple):
    margins: np.ndarray

    def on_block(self, block: Block, rate: np.float32, n_pairs_done: int, scratch: Scratch) -> None:
        measure_block(block)
        margins, m = self.margins[n_pairs_done:], len(block.outputs)
        for i in range(len(block.inputs)):
            for j in range(m):
                margins[np.uint64(i * m + j)] = block.pairs[i * PITCH + j] * block.signs[j]

    def on_context(self, context: np.ndarray, width: int, error: int, rate: np.float32) -> None:
        pass


class _Damper(NamedTuple):
    """All of a batch's gradients come from the same stale vectors, so a busy row would overshoot.

    Fresh gradients would fade as the row neared its optimum. These are faded by the work done on it in this batch.
    """

    pairs: np.ndarray  # By row. Each batch counts from a floor of its own, so there is nothing to clear.
    floor: int
    damping: np.ndarray
    first_address: int
    row_bytes: int


class _Adjust(NamedTuple):
    sizes: np.ndarray
    gains: np.ndarray
    damper: _Damper
    cbow: bool
    n_outputs: int

    def on_block(self, block: Block, rate: np.float32, n_pairs_done: int, scratch: Scratch) -> None:
        sizes, n, m = self.sizes[n_pairs_done:], len(block.inputs), len(block.outputs)
        if len(sizes) < n * m:
            return
        for i in range(n):
            self.gains[i] = 1 if self.cbow else _fade(self.damper, block.inputs[i], m, rate)
            for j in range(m):
                block.pairs[i * PITCH + j] = sizes[np.uint64(i * m + j)] * block.signs[j]
        for j in range(m):
            self.gains[MAX_INPUTS + j] = _fade(self.damper, block.outputs[j], n, rate)
        adjust_block(block, self.gains)

    def on_context(self, context: np.ndarray, width: int, error: int, rate: np.float32) -> None:
        for i in range(len(context)):
            add_to_rows(context[i : i + 1], width, error, _fade(self.damper, context[i], self.n_outputs, rate))


@step
def _fade(damper: _Damper, address: int, n_pairs: int, rate: np.float32) -> np.float32:
    """The gain for a row's next update. After work s, the gains have added up to ``s / (1 + s)``."""
    row = np.uint64(address - damper.first_address) // np.uint64(damper.row_bytes)
    before = max(damper.pairs[row] - damper.floor, 0)
    damper.pairs[row] = damper.floor + before + n_pairs
    return np.float32(1) / np.float32((1 + damper.damping[row] * rate * before) ** 2)


@kernel
def _sweep_batch(job: Any, model: Model, tables: Tables, batch: Batch, scratch: Scratch) -> int:
    schedule, n_pairs = Schedule(batch.seed, batch.rate, batch.rate), 0
    for i in range(len(batch.spans)):
        row = batch.spans[i]
        span = Span(batch.tokens[row[0] : row[1]], row[2], row[3], row[4])
        n_pairs = sweep(job, model, tables, span, schedule, scratch, n_pairs)[1]
    return n_pairs


@kernel
def _weigh(margins: np.ndarray, rate: np.float32, loss: np.ndarray) -> None:
    weigh_margins(margins, rate, loss)
