"""A network as the round driver sees it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ...topology.blas import single_threaded_blas
from ...topology.deltas import Band, Delta, fixed_point_scale
from ...topology.trainer import MergeRule, Round, Tally, Visit
from ..changes import collect_changes
from ..design import Design
from ..linear.objective import Penalty
from ..memory import aligned_zeros, padded, read_only
from .network import Network, Scratch, count_entries
from .optimisers import ADAGRAD, ADAM, MOMENTUM, N_STATES, SQUARES_DECAY, Update
from .passes import Dropout, backward, forward
from .thin import is_thin

BATCHES_PER_BLOCK = 4
_ENOUGH_STEPS, _MAX_SPLIT, _MIN_BATCH = 4000, 4, 16
_REACH, _MAX_MOMENTUM = 0.58, 0.8  # The merge goes replicas ** _REACH times as far as the mean, in the end.
_DIVERGED_LOSS = 1e4  # Times the usual.
_DIVERGED_WEIGHT = 1e6


class Criterion(Protocol):
    def __call__(self, outputs: np.ndarray, design: Design, batch: np.ndarray) -> tuple[float, np.ndarray]:
        """The weighted sum of some rows' losses, and its slopes by their outputs."""
        ...


class Schedule(NamedTuple):
    optimiser: int
    rate: float  # At the start. It falls linearly.
    batch_size: int
    n_steps: float  # In the whole run, of all replicas together.
    momentum: float = 0.9
    epsilon: float = 1e-8  # Added to the root of the squares that an adaptive step is divided by.


@dataclass(frozen=True, eq=False)
class NetworkTrainer:
    network: Network
    criterion: Criterion
    schedule: Schedule
    penalty: Penalty
    presence: np.ndarray  # The share of the rows in which each column, and last the bias, is not zero.
    initialise: Callable[[int], Sequence[np.ndarray]]  # From a seed to `Network.matrices`.
    dropout: Dropout = Dropout()
    usual_loss: float = 1.0  # Of a row, before training.
    n_replicas: int = 1
    split: int = 1  # What the batch size has been divided by.

    margin = 0
    # Every batch writes all the dense weights. More threads are no faster, and undo each other's steps.
    max_threads = 4

    @property
    def shape(self) -> tuple[int, int, int]:
        """The weights, the optimiser's states, and the merge's momentum. A delta's last column counts the replicas."""
        (n_rows, width), optimiser = self.network.shape, self.schedule.optimiser
        return 1 + N_STATES[optimiser] + (optimiser != ADAGRAD), n_rows, width + 1

    @property
    def max_block_rows(self) -> int:
        return BATCHES_PER_BLOCK * self.block_unit

    @property
    def block_unit(self) -> int:
        return self.schedule.batch_size * self.split

    def prepare(self, n_replicas: int) -> NetworkTrainer:
        """Replicas share the steps out. Where that leaves each with few, they take more, on smaller batches."""
        size, n_steps = self.schedule.batch_size, self.schedule.n_steps
        wanted = min(n_replicas, _ENOUGH_STEPS * n_replicas / n_steps, _MAX_SPLIT, size / _MIN_BATCH)
        split = 2 ** int(math.log2(max(wanted, 1)))
        schedule = self.schedule._replace(batch_size=size // split, n_steps=n_steps * split)
        return replace(self, n_replicas=n_replicas, schedule=schedule, split=split)

    def initial_weights(self, seed: int) -> np.ndarray:
        weights = self._zeros()
        self.network.pack(self.initialise(seed), weights[0])
        return weights

    def copy(self, weights: np.ndarray) -> np.ndarray:
        copy = self._zeros()
        copy[..., : weights.shape[2]] = weights
        return copy

    def _zeros(self) -> np.ndarray:
        """Adam and momentum step on whole vectors. Adagrad does not, so a narrow row needs no padding."""
        *others, width = self.shape
        return aligned_zeros(*others, width if width <= 8 and self.schedule.optimiser == ADAGRAD else padded(width))

    def train(self, weights: np.ndarray, visits: Iterable[Visit], n_threads: int) -> tuple[Tally, np.ndarray]:
        layers, size, rarity = self.network.layers(), self.schedule.batch_size, self._rarity()
        touched = np.zeros(self.shape[:2], bool)
        touched[0, : self.network.n_dense] = touched[0, self.network.starts[1] :] = True
        current = read_only(weights[0])  # As for a prediction, so that one compilation serves both.
        tally, scratch, n_outputs = Tally(), None, self.network.sizes[-1]
        with single_threaded_blas(), np.errstate(all="ignore"), self._dense_states(weights, n_threads) as states:
            for span, seed, start, stop in visits:
                design, random, loss = span.rows, np.random.default_rng([seed, span.position]), 0.0
                rows, order, scratch = design.rows(), random.permutation(len(design)), self._room(design, scratch)
                for first in range(0, len(design), size):
                    n, batch = min(size, len(design) - first), read_only(order[first : first + size])
                    forward(layers, current, rows, batch, self.dropout, int(random.integers(2**62)), scratch)
                    total, slopes = self.criterion(scratch.activations[-1, :n, :n_outputs], design, batch)
                    np.divide(slopes, size, out=scratch.deltas[-1, :n, :n_outputs], casting="same_kind")
                    update = self._update(start + (stop - start) * first / len(design), n / size, n_threads)
                    backward(layers, weights, states, rows, n, self.dropout, update, rarity, touched[0], scratch)
                    loss += total
                tally = tally.merge(Tally(loss, len(design), len(design)))
                if not math.isfinite(loss):
                    break
        touched[1 : 1 + N_STATES[self.schedule.optimiser]] = touched[0]
        return tally, touched

    @contextlib.contextmanager
    def _dense_states(self, weights: np.ndarray, n_threads: int) -> Iterator[np.ndarray]:
        """Every batch writes all of these, so each thread has its own. Sharing triples the traffic between cores."""
        shared = weights[1 : 1 + N_STATES[self.schedule.optimiser]]
        own = shared if n_threads == 1 else aligned_zeros(*shared.shape)
        spans = [] if own is shared else [slice(self.network.n_dense), slice(self.network.starts[1], None)]
        for span in spans:
            own[:, span] = shared[:, span]
        yield own
        for span in spans:
            shared[:, span] = own[:, span]

    def _room(self, design: Design, scratch: Scratch | None) -> Scratch:
        needed = count_entries(design, self.schedule.batch_size)
        thin = self.schedule.optimiser != ADAGRAD and not self.dropout.inputs and is_thin(design.numbers)
        if scratch is None or needed >= len(scratch.entry_rows) or thin != bool(len(scratch.thin.by_row.counts)):
            return self.network.scratch(self.schedule.batch_size, needed + needed // 2, thin)
        return scratch

    def _rarity(self) -> np.ndarray:
        """A row is penalised only when a batch touches it, and so by as much more as that is rare."""
        rarity = np.ones(self.shape[1], np.float32)
        missed = np.log1p(-np.clip(self.presence, 1e-12, 1 - 1e-12)) * self.schedule.batch_size
        rarity[self.network.row_of] = -1 / np.expm1(missed)
        return read_only(rarity)

    def _update(self, progress: float, fullness: float, n_threads: int) -> Update:
        optimiser, rate, _, n_steps, usual_momentum, epsilon = self.schedule
        # A thread's states see only its own steps. With the usual momentum they would go back too far.
        n_taken, momentum = progress * n_steps / (self.n_replicas * n_threads) + 1, usual_momentum**n_threads
        rate *= 1 - progress
        if optimiser == ADAM:
            rate *= math.sqrt(1 - SQUARES_DECAY**n_taken) / (1 - momentum**n_taken)
        elif optimiser == MOMENTUM:
            rate *= (1 - momentum) / (1 - usual_momentum)
        l1, l2 = (strength * fullness for strength in self.penalty)
        return Update(optimiser, *map(np.float32, (rate, momentum, epsilon, l1, l2)))

    def collect(
        self, trained: np.ndarray, base: np.ndarray, touched: np.ndarray, scale: float, sums: np.ndarray
    ) -> None:
        trained[..., self.shape[2] - 1] = base[..., self.shape[2] - 1]  # The optimiser steps on the padding.
        collect_changes(trained, read_only(base), touched, np.float32(scale), sums)
        sums[..., -1] += touched

    def merge_rule(self, weights: np.ndarray, delta: Delta, round_: Round) -> MergeRule:
        """The mean change of the replicas that touched a row, as a gradient for Nesterov's momentum.

        The mean of R replicas goes only as far as one does. The momentum makes up for much of that along the
        directions that they agree on round after round, where a higher rate would drive them apart.
        """
        unit = np.float32(1 / fixed_point_scale(self.n_replicas))
        momentum = np.float32(min(1 - self.n_replicas**-_REACH, _MAX_MOMENTUM))

        def add(matrix: int, band: Band, weights: np.ndarray) -> None:
            n_touching = np.maximum(band.changes[:, -1:], 1).astype(np.float32)
            change, place = band.changes[:, :-1] * (unit / n_touching), (band.where, slice(band.changes.shape[1] - 1))
            if not matrix and self.schedule.optimiser != ADAGRAD:
                change *= (n_touching / self.n_replicas) ** _REACH
                weights[-1][place] = speed = momentum * weights[-1][place] + change
                change += momentum * speed
            weights[matrix][place] += change

        return add

    def check(self, tally: Tally) -> None:
        if not tally.loss <= _DIVERGED_LOSS * self.usual_loss * tally.examples:
            raise self._divergence()

    def check_weights(self, matrices: Iterable[np.ndarray]) -> None:
        """No loss has seen the very last step."""
        if not all(np.abs(matrix).max() < _DIVERGED_WEIGHT for matrix in matrices):
            raise self._divergence()

    def _divergence(self) -> ValueError:
        return ValueError(f"Training diverged with learning_rate={self.schedule.rate}. Try a smaller one.")
