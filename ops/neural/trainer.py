"""A network as the round driver sees it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ...topology.blas import single_threaded_blas
from ...topology.deltas import MAX_CHANGE, Band, Delta, fixed_point_scale
from ...topology.trainer import MergeRule, Round, Tally, Visit
from ..design import Design
from ..linear.objective import Penalty
from ..memory import aligned_zeros, padded, read_only
from .network import Network, Scratch, count_entries
from .optimisers import ADAGRAD, ADAM, N_STATES, SQUARES_DECAY, Update
from .passes import Dropout, backward, forward

BATCHES_PER_BLOCK = 4
_ENOUGH_STEPS, _MAX_SPLIT, _MIN_BATCH = 4000, 4, 16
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
    split: int = 1

    margin = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        n_rows, width = self.network.shape
        return 1 + N_STATES[self.schedule.optimiser], n_rows, width + 1  # A delta's last column counts the replicas.

    @property
    def max_block_rows(self) -> int:
        return BATCHES_PER_BLOCK * self.schedule.batch_size * self.split

    @property
    def _boost(self) -> float:
        return 1.0 if self.schedule.optimiser == ADAGRAD else math.sqrt(self.n_replicas)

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
        width = self.shape[2]
        return aligned_zeros(
            *self.shape[:2], width if width <= 8 and self.schedule.optimiser == ADAGRAD else padded(width)
        )

    def train(self, weights: np.ndarray, visits: Iterable[Visit], n_threads: int) -> tuple[Tally, np.ndarray]:
        layers, size, rarity = self.network.layers(), self.schedule.batch_size, self._rarity()
        touched = np.ones(self.shape[1], bool)
        touched[self.network.n_dense : self.network.starts[1]] = False
        tally, scratch, n_outputs = Tally(), None, self.network.sizes[-1]
        with single_threaded_blas(), np.errstate(all="ignore"):
            for span, seed, start, stop in visits:
                design, random, loss = span.rows, np.random.default_rng([seed, span.position]), 0.0
                rows, order, scratch = design.rows(), random.permutation(len(design)), self._room(design, scratch)
                for first in range(0, len(design), size):
                    n, batch = min(size, len(design) - first), read_only(order[first : first + size])
                    forward(layers, weights[0], rows, batch, self.dropout, int(random.integers(2**62)), scratch)
                    total, slopes = self.criterion(scratch.activations[-1, :n, :n_outputs], design, batch)
                    np.divide(slopes, size, out=scratch.deltas[-1, :n, :n_outputs], casting="same_kind")
                    update = self._update(start + (stop - start) * first / len(design), n / size)
                    backward(layers, weights, n, self.network.n_dense, self.dropout, update, rarity, touched, scratch)
                    loss += total
                tally = tally.merge(Tally(loss, len(design), len(design)))
                if not math.isfinite(loss):
                    break
        return tally, np.broadcast_to(touched, self.shape[:2])

    def _room(self, design: Design, scratch: Scratch | None) -> Scratch:
        needed = count_entries(design, self.schedule.batch_size)
        if scratch is None or needed >= len(scratch.entry_rows):
            return self.network.scratch(self.schedule.batch_size, needed + needed // 2)
        return scratch

    def _rarity(self) -> np.ndarray:
        """A row is penalised only when a batch touches it, and so by as much more as that is rare."""
        rarity = np.ones(self.shape[1], np.float32)
        missed = np.log1p(-np.clip(self.presence, 1e-12, 1 - 1e-12)) * self.schedule.batch_size
        rarity[self.network.row_of] = -1 / np.expm1(missed)
        return read_only(rarity)

    def _update(self, progress: float, fullness: float) -> Update:
        optimiser, rate, _, n_steps, momentum, epsilon = self.schedule
        n_taken = progress * n_steps / self.n_replicas + 1
        rate *= (1 - progress) * self._boost
        if optimiser == ADAM:
            rate *= math.sqrt(1 - SQUARES_DECAY**n_taken) / (1 - momentum**n_taken)
        return Update(
            optimiser,
            *map(np.float32, (rate, momentum, epsilon, self.penalty.l1 * fullness, self.penalty.l2 * fullness)),
        )

    def collect(
        self, trained: np.ndarray, base: np.ndarray, touched: np.ndarray, scale: float, sums: np.ndarray
    ) -> None:
        rows, width = np.flatnonzero(touched[0]), self.shape[2] - 1
        rows = slice(None) if len(rows) == self.shape[1] else rows
        changes = np.clip(np.nan_to_num(trained[:, rows, :width] - base[:, rows, :width]), -MAX_CHANGE, MAX_CHANGE)
        sums[:, rows, :width] += np.rint(changes * np.float32(scale)).astype(np.int32)
        sums[:, rows, width] += 1
        trained[:, rows] = base[:, rows]

    def merge_rule(self, weights: np.ndarray, delta: Delta, round_: Round) -> MergeRule:
        unit = np.float32(1 / fixed_point_scale(self.n_replicas))

        def add(matrix: int, band: Band, weights: np.ndarray) -> None:
            """The mean over the replicas that touched a row."""
            changes, n_touching = band.changes[:, :-1], np.maximum(band.changes[:, -1:], 1).astype(np.float32)
            gain = np.sqrt(n_touching) / self._boost if not matrix and self._boost > 1 else 1
            weights[matrix, band.where, : changes.shape[1]] += changes * (unit * gain / n_touching)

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
