"""What the round driver asks of a kind of model, and the values that pass between them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from .shares import Share, Span
from .workers import Flag

if TYPE_CHECKING:
    from .deltas import Band, Delta


class Tally(NamedTuple):
    loss: float = 0.0  # Summed over the examples.
    examples: int = 0
    rows: int = 0

    def merge(self, other: Tally) -> Tally:
        return Tally(self.loss + other.loss, self.examples + other.examples, self.rows + other.rows)

    @classmethod
    def total(cls, tallies: Iterable[Tally]) -> Tally:
        return functools.reduce(Tally.merge, tallies, Tally())


class Round(NamedTuple):
    leg: int
    seed: int  # The same for all rounds of an epoch.
    blocks: slice  # Of each share's shuffled blocks.
    start: float  # The part of the whole run that is done before this round,
    stop: float  # and after it.
    ends_turn: bool = True


class Visit(NamedTuple):
    """A block to train on, and its place in the run as in `Round`."""

    span: Span
    seed: int
    start: float
    stop: float


class Control(NamedTuple):
    """The driver's line to running tasks."""

    running: Flag
    advance: Callable[[int], None] | None  # Told of each block's rows, if the driver is in this process.


class Queue:
    """A share's blocks for one round. Several threads may iterate at once, and each block goes to one of them."""

    def __init__(self, share: Share, round_: Round, control: Control) -> None:
        random = np.random.default_rng([round_.seed, share.blocks.start])
        order = random.permutation(share.blocks)[round_.blocks].tolist()
        marks = np.linspace(round_.start, round_.stop, len(order) + 1).tolist()
        self.n_rows = len(order) * share.layout.block_rows
        self._left = iter(list(zip(order, marks, marks[1:], strict=False)))
        self._share, self._seed, self._control = share, round_.seed, control

    def __iter__(self) -> Iterator[Visit]:
        for block, start, stop in self._left:
            span = self._share.span(block)
            yield Visit(span, self._seed, start, stop)
            if self._control.advance:
                self._control.advance(span.stop - span.start)
            if not self._control.running.is_set():
                return


class MergeRule(Protocol):
    def __call__(self, matrix: int, band: Band, weights: np.ndarray) -> None:
        """Apply one band in place. Several threads call it at once."""


class Trainer(Protocol):
    """A kind of model. Its weights are an array of shape (matrix, row, column), perhaps with padded columns."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Without the padding."""
        ...

    @property
    def max_block_rows(self) -> int:
        """As many as take a few milliseconds."""
        ...

    @property
    def block_unit(self) -> int:
        """A block's rows are a multiple of this."""
        ...

    @property
    def max_threads(self) -> int:
        """That may share one replica."""
        ...

    @property
    def margin(self) -> int:
        """Rows of context needed on either side of a block."""
        ...

    def prepare(self, n_replicas: int) -> Trainer:
        """Build tables and compile kernels, once on each worker."""
        ...

    def initial_weights(self, seed: int) -> np.ndarray: ...

    def copy(self, weights: np.ndarray) -> np.ndarray:
        """A copy that `train` may write to."""
        ...

    def train(self, weights: np.ndarray, visits: Iterable[Visit], n_threads: int) -> tuple[Tally, np.ndarray]:
        """Update the weights in place, as ``n_threads`` calls do at once. Also say which rows were touched."""
        ...

    def collect(
        self, trained: np.ndarray, base: np.ndarray, touched: np.ndarray, scale: float, sums: np.ndarray
    ) -> None:
        """Add the touched rows' changes to ``sums`` in fixed point, and undo them."""
        ...

    def merge_rule(self, weights: np.ndarray, delta: Delta, round_: Round) -> MergeRule:
        """How to apply the replicas' summed changes to these weights."""
        ...

    def check(self, tally: Tally) -> None:
        """Raise if a round's tally shows that training has diverged."""
        ...
