"""What one replica does in one round: its threads take blocks from one queue and update one model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from .schedulers import Flag
from .shares import Share, Span

MIN_BLOCKS_PER_THREAD = 4  # Of the largest size. With less to do, threads save little and disturb each other much.


class Tally(NamedTuple):
    loss: float = 0.0  # Summed over the examples.
    examples: int = 0
    rows: int = 0

    def merge(self, other: Tally) -> Tally:
        return Tally(self.loss + other.loss, self.examples + other.examples, self.rows + other.rows)


class Round(NamedTuple):
    epoch: int
    leg: int
    seed: int  # The same for all rounds of an epoch.
    start: float  # The part of the whole run that is done before this round,
    stop: float  # and after it.


class Visit(NamedTuple):
    """A block to train on, and its place in the run as in `Round`."""

    span: Span
    seed: int
    start: float
    stop: float


class Trainer(Protocol):
    """A kind of model, as the round driver sees it."""

    @property
    def max_block_rows(self) -> int:
        """As many as take a few milliseconds."""
        ...

    @property
    def margin(self) -> int:
        """Rows of context needed on either side of a block."""
        ...

    def prepare(self) -> Trainer:
        """Build tables and compile kernels, once on each worker."""
        ...

    def initial_weights(self, seed: int) -> np.ndarray: ...

    def copy(self, weights: np.ndarray) -> np.ndarray:
        """A copy that `train` may write to."""
        ...

    def train(self, weights: np.ndarray, visits: Iterator[Visit], n_threads: int) -> Tally:
        """Update the weights in place. ``n_threads`` calls do so at once."""
        ...

    def check(self, tally: Tally) -> None:
        """Raise if a round's tally shows that training has diverged."""
        ...


class Control(NamedTuple):
    """The driver's line to running tasks."""

    running: Flag
    advance: Callable[[int], None] | None  # Told of each block's rows, if the driver is in this process.


def train_share(
    trainer: Trainer, weights: np.ndarray, share: Share, round_: Round, n_threads: int, control: Control
) -> Tally:
    order = np.random.default_rng([round_.seed, round_.leg]).permutation(share.blocks).tolist()
    marks = np.linspace(round_.start, round_.stop, len(order) + 1).tolist()
    queue = iter(list(zip(order, marks, marks[1:], strict=False)))

    def visits() -> Iterator[Visit]:
        for block, start, stop in queue:
            span = share.span(block)
            yield Visit(span, round_.seed, start, stop)
            if control.advance:
                control.advance(span.stop - span.start)
            if not control.running.is_set():
                return

    n_rows = len(order) * share.layout.block_rows
    n_threads = max(min(n_threads, n_rows // (MIN_BLOCKS_PER_THREAD * trainer.max_block_rows)), 1)
    with ThreadPoolExecutor(n_threads, thread_name_prefix="chunkwise") as pool:
        tallies = [pool.submit(trainer.train, weights, visits(), n_threads) for _ in range(n_threads)]
    return functools.reduce(Tally.merge, (tally.result() for tally in tallies))
