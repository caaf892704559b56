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
    epochs: int
    seed: int
    threads: int | None = None  # On each worker; None for all.
    max_time: float | None = None
    replicas: int | None = None
    average: bool = False  # H2O's merge, once an epoch, in place of the trainer's rule.
    deterministic: bool = False

    def threads_on(self, worker: Worker) -> int:
        return self.threads or worker.threads

    def count_replicas(self, workers: list[Worker]) -> int:
        return self.replicas or (sum(map(self.threads_on, workers)) if self.deterministic else len(workers))


class Epoch(NamedTuple):
    tally: Tally = Tally()
    seconds: float = 0.0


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
        return self.turn >= plan.epochs * self.layout.n_legs

    def next_round(self, plan: Plan) -> Round:
        epoch, place = divmod(self.turn, self.layout.n_legs)
        random = np.random.default_rng([self.seed, epoch])
        seed, leg = int(random.integers(2**62)), int(random.permutation(self.layout.n_legs)[place])
        edges = self._edges(plan)
        first, last = edges[self.step], edges[self.step + 1]
        start, stop = ((self.turn + edge / edges[-1]) / (plan.epochs * self.layout.n_legs) for edge in (first, last))
        # The last round also takes the blocks that some shares have over.
        return Round(leg, seed, slice(first, last if last < edges[-1] else None), start, stop)

    def after(self, round_: Round, tally: Tally, seconds: float) -> Progress:
        epoch = self.turn // self.layout.n_legs
        so_far = self.history[epoch] if epoch < len(self.history) else Epoch()
        history = (*self.history[:epoch], Epoch(so_far.tally.merge(tally), so_far.seconds + seconds))
        turn, step = (self.turn + 1, 0) if round_.blocks.stop is None else (self.turn, self.step + 1)
        return replace(self, turn=turn, step=step, history=history)

    def _edges(self, plan: Plan) -> list[int]:
        """The number of each share's blocks that are done before each round of this turn, and at its end."""
        n_blocks = self.layout.leg_blocks // self.replicas
        if self.replicas == 1 or plan.average:
            return [0, n_blocks]
        usual = n_blocks / math.ceil(min(int(1.7 * (self.replicas - 1)), MAX_ROUNDS) / self.layout.n_legs)
        # Replicas drift apart fastest at first, so a run starts with rounds of one block.
        lengths, length, growth = [], usual if self.turn else min(1, usual), 1 + max(16 / self.replicas**2, 0.15)
        while sum(lengths) < n_blocks - 1e-6:
            lengths.append(length)
            length = min(length * growth, usual)
        return sorted({round(n_blocks * done / sum(lengths)) for done in itertools.accumulate(lengths, initial=0)})
