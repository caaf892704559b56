"""The training loop over one span of tokens."""

from typing import Any, NamedTuple

import numpy as np

from ...topology.shares import Span
from ..jit import kernel, polymorphic, step
from ..simd import LANES
from .block import MAX_INPUTS, MAX_OUTPUTS, Block, add_to_rows, average_rows, prefetch_rows, publish_row, update_block
from .model import BATCH, Model, Scratch, Tables, address
from .planning import draw_negatives, plan_negatives, plan_paths, subsample

AHEAD = 2  # Rows are prefetched this many centre words early.
PREFETCHED_OUTPUTS = 6  # The last ones: a Huffman path's first nodes are in cache anyway.
PUBLISH_EVERY = 16 * BATCH


class Schedule(NamedTuple):
    seed: int
    first_rate: float
    last_rate: float


class Train(NamedTuple):
    """The job of a sweep over whole rows. Shards, which hold parts of rows, have two jobs of their own."""

    unused: int = 0  # numba cannot tell empty named tuples apart.

    def on_block(self, block: Block, rate: np.float32, n_pairs_done: int, scratch: Scratch) -> None:
        update_block(block, rate, scratch.loss)

    def on_context(self, context: np.ndarray, width: int, error: int, rate: np.float32) -> None:
        add_to_rows(context, width, error, np.float32(1))


@polymorphic
def on_block(job: Any, block: Block, rate: np.float32, n_pairs_done: int, scratch: Scratch) -> None:
    """Deal with one block."""


@polymorphic
def on_context(job: Any, context: np.ndarray, width: int, error: int, rate: np.float32) -> None:
    """Pass the error of CBOW's mean back to the words of the window."""


@kernel
def train_span(model: Model, tables: Tables, span: Span, schedule: Schedule, scratch: Scratch) -> tuple[float, int]:
    """Return the summed loss, and the number of (input, output) pairs."""
    return sweep(Train(0), model, tables, span, schedule, scratch, 0)


@step
def sweep(
    job: Any, model: Model, tables: Tables, span: Span, schedule: Schedule, scratch: Scratch, n_pairs: int
) -> tuple[float, int]:
    """Do a job on each block of a span. Return the summed loss, and ``n_pairs`` plus the span's pairs."""
    first, last, n_kept = subsample(model, tables, span, schedule.seed, scratch)
    draw_negatives(model, tables, last, schedule.seed + 1 + span.position + span.start, scratch)
    slope = (schedule.last_rate - schedule.first_rate) / max(last - first, 1)
    loss, published = 0.0, first
    for start in range(first, last, BATCH):
        stop = min(start + BATCH, last)
        if tables.negative:
            plan_negatives(model, tables, start, stop, scratch)
        else:
            plan_paths(model, tables, start, stop, scratch)
        rate = np.float32(schedule.first_rate + slope * (start - first))
        for centre in range(start, stop):
            entering = min(centre + tables.window + AHEAD, n_kept - 1)
            prefetch(model, entering, min(centre + AHEAD, stop - 1) - start, scratch)
            n_pairs = visit_centre(job, model, tables, centre, centre - start, rate, scratch, n_pairs)
        for lane in range(LANES):  # Single precision would lose a long sum.
            loss += scratch.loss[lane]
            scratch.loss[lane] = 0
        if stop == last or stop - published >= PUBLISH_EVERY:
            publish_hot_rows(model, float(rate) * (stop - published))
            published = stop
    return loss, n_pairs


@step
def prefetch(model: Model, entering: int, planned: int, scratch: Scratch) -> None:
    width = model.weights.shape[2]
    start, stop = scratch.output_starts[planned], scratch.output_starts[planned + 1]
    prefetch_rows(scratch.rows[entering : entering + 1], width)
    prefetch_rows(scratch.outputs[max(start, stop - PREFETCHED_OUTPUTS) : stop], width)


@step
def visit_centre(
    job: Any, model: Model, tables: Tables, centre: int, planned: int, rate: np.float32, scratch: Scratch, n_pairs: int
) -> int:
    """Skip-gram's inputs are the words of the window; CBOW's one input is their mean."""
    width = model.weights.shape[2]
    left, right = scratch.windows[centre, 0], scratch.windows[centre, 1]
    if right - left == 1:
        return n_pairs
    # With the leftmost word in the centre's place, the context is one slice.
    own_row, scratch.rows[centre] = scratch.rows[centre], scratch.rows[left]
    inputs = sinks = context = scratch.rows[left + 1 : right]
    if tables.cbow:
        inputs, sinks = scratch.hidden_rows[:1], scratch.hidden_rows[1:]
        average_rows(context, np.float32(1) / np.float32(len(context)), width, inputs[0], sinks[0])
    start, stop = scratch.output_starts[planned], scratch.output_starts[planned + 1]
    for i in range(0, len(inputs), MAX_INPUTS):
        for j in range(start, stop, MAX_OUTPUTS):
            outputs = scratch.outputs[j : min(j + MAX_OUTPUTS, stop)]
            block = Block(inputs[i : i + MAX_INPUTS], sinks[i:], outputs, scratch.signs[j:], scratch.pairs, width)
            on_block(job, block, rate, n_pairs, scratch)
            n_pairs += len(block.inputs) * len(outputs)
    if tables.cbow:
        on_context(job, context, width, sinks[0], rate)
    scratch.rows[centre] = own_row
    return n_pairs


@step
def publish_hot_rows(model: Model, effort: float) -> None:
    """Add this thread's changes to the shared rows. ``effort`` is the rate times the centre words trained.

    Where each thread alone has brought a row near its optimum, the sum of their changes would overshoot. So the
    gain falls from 1 (a sum) to 1 / threads (a mean) as the work done on the row grows.
    """
    for side in range(2):
        for row in range(model.n_hot[side]):
            work = effort * model.stiffness[side, row]
            gain = min(1 / (model.crowd * min(work, 1.0)), 1.0)
            own, shared = address(model, side, row), np.int64(model.weights[side, row].ctypes.data)
            publish_row(own, own + model.hot.strides[0], shared, np.float32(gain), model.weights.shape[2])
