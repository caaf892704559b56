"""What a run is to do, how it is cut into rounds, and how far it has come."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .shares import MAX_ROUNDS, Layout
from .trainer import Round, Tally
from .workers import Worker


@dataclass(frozen=True)
class Plan:
    epochs: float
    seed: int
    threads: int | None = None  # On each worker; None for all.
    max_time: float | None = None
    replicas: int | None = None
    average: bool = False  # H2O's merge, once an epoch, in place of the trainer's rule.
    deterministic: bool = False
    patience: int | None = None  # Stop after so many epochs that are judged no better than the best.

    def threads_on(self, worker: Worker) -> int:
        return self.threads or worker.threads

    def count_replicas(self, workers: list[Worker]) -> int:
        return self.replicas or (sum(map(self.threads_on, workers)) if self.deterministic else len(workers))


class Epoch(NamedTuple):
    tally: Tally = Tally()
    seconds: float = 0.0
    held_out: float | None = None  # The loss of other rows, once the epoch is over.


@dataclass(frozen=True)
class Progress:
    """A place between two rounds. A *turn* is one pass over one leg, and the replica count is fixed within it."""

    seed: int
    layout: Layout
    replicas: int
    turn: int = 0
    step: int = 0
    history: tuple[Epoch, ...] = ()

    def is_finished(self, plan: Plan) -> bool:
        return self._turns_left(plan) <= 0 or self.since_best() >= (plan.patience or math.inf)

    def since_best(self) -> int:
        """How many epochs have been judged since the best."""
        losses = [epoch.held_out for epoch in self.history if epoch.held_out is not None]
        return len(losses) - 1 - int(np.argmin(np.nan_to_num(losses, nan=np.inf))) if losses else 0

    def is_between_epochs(self) -> bool:
        return not self.step and not self.turn % self.layout.n_legs

    def judged(self, loss: float) -> Progress:
        return replace(self, history=(*self.history[:-1], self.history[-1]._replace(held_out=loss)))

    def next_round(self, plan: Plan) -> Round:
        epoch, place = divmod(self.turn, self.layout.n_legs)
        random = np.random.default_rng([self.seed, epoch])
        seed, leg = int(random.integers(2**62)), int(random.permutation(self.layout.n_legs)[place])
        edges = self._edges(plan)
        if self.step + 1 >= len(edges):
            raise ValueError("The checkpoint is damaged: it stops at a round that this run does not have.")
        first, last = edges[self.step], edges[self.step + 1]
        part, ends_turn = min(self._turns_left(plan), 1), last == edges[-1]
        start, stop = (
            (self.turn + part * edge / edges[-1]) / (plan.epochs * self.layout.n_legs) for edge in (first, last)
        )
        # The last round also takes the blocks that some shares have over.
        return Round(leg, seed, slice(first, None if ends_turn and part == 1 else last), start, stop, ends_turn)

    def after(self, round_: Round, tally: Tally, seconds: float) -> Progress:
        epoch = self.turn // self.layout.n_legs
        so_far = self.history[epoch] if epoch < len(self.history) else Epoch()
        history = (*self.history[:epoch], Epoch(so_far.tally.merge(tally), so_far.seconds + seconds))
        turn, step = (self.turn + 1, 0) if round_.ends_turn else (self.turn, self.step + 1)
        return replace(self, turn=turn, step=step, history=history)

    def _turns_left(self, plan: Plan) -> float:
        return plan.epochs * self.layout.n_legs - self.turn

    def _edges(self, plan: Plan) -> list[int]:
        """The number of each share's blocks that are done before each round of this turn, and at its end."""
        whole = self.layout.leg_blocks // self.replicas
        n_blocks = max(round(whole * min(self._turns_left(plan), 1)), 1)
        if self.replicas == 1 or plan.average:
            return [0, n_blocks]
        usual = whole / math.ceil(min(int(1.7 * (self.replicas - 1)), MAX_ROUNDS) / self.layout.n_legs)
        # Replicas drift apart fastest at first, so a run starts with rounds of one block.
        lengths, length, growth = [], usual if self.turn else min(1, usual), 1 + max(16 / self.replicas**2, 0.15)
        while sum(lengths) < n_blocks - 1e-6:
            lengths.append(length)
            length = min(length * growth, usual)
        return sorted({round(n_blocks * done / sum(lengths)) for done in itertools.accumulate(lengths, initial=0)})
