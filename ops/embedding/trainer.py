"""Word2vec as the round driver sees it."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ...topology.deltas import Delta
from ...topology.shares import Span
from ...topology.trainer import Round, Tally, Visit
from ..changes import collect_changes
from ..memory import aligned_zeros, padded, read_only
from .huffman import huffman_paths
from .kernel import Schedule, train_span
from .merging import CurvatureRule
from .model import INPUT, Model, Tables, allocate_scratch, random_weights, thread_view
from .sampling import alias_table, keep_probabilities, noise_probabilities, thresholds
from .usage import Usage

LAST_RATE = 1e-4  # As a part of the first.
HOT_SHARE = 1e-3  # A row that this share of the centre words touch is copied for each thread.
DIVERGED_LOSS = 3 * math.log(2)  # Three times an untrained model's.


@dataclass(frozen=True, eq=False)
class Word2VecTrainer:
    counts: np.ndarray  # In all the text so far,
    new_counts: np.ndarray  # and in the text of this run.
    tree: np.ndarray | None  # None for negative sampling.
    vector_size: int
    cbow: bool
    window: int
    negative: int  # 0 for hierarchical softmax.
    sample: float
    learning_rate: float
    rate_growth: float = 0.0  # The rate is multiplied by the number of replicas to this power.
    n_replicas: int = 1

    block_unit, max_threads = 1, sys.maxsize

    @property
    def shape(self) -> tuple[int, int, int]:
        return 2, len(self.counts), self.vector_size

    @property
    def max_block_rows(self) -> int:
        flops = (self.window + 1) * ((self.negative or 11) + 1) * padded(self.vector_size)
        return min(max(2**29 // flops, 64), 2**14)

    @property
    def margin(self) -> int:
        return 8 * self.window  # Subsampling thins the margin, too.

    @functools.cached_property
    def tables(self) -> Tables:
        keep = thresholds(keep_probabilities(self.counts, self.sample))
        if self.tree is None:
            aliases = alias_table(noise_probabilities(self.counts))
            paths, max_outputs = (np.zeros(1, np.int64), np.zeros(0, np.int32)), self.negative + 1
        else:
            aliases, paths = np.zeros((0, 2), np.uint32), huffman_paths(self.tree)
            max_outputs = int(np.diff(paths.starts).max())
        return Tables(self.cbow, self.window, self.negative, max_outputs, *map(read_only, (keep, aliases, *paths)))

    @functools.cached_property
    def usage(self) -> Usage:
        kept = self.new_counts * keep_probabilities(self.counts, self.sample)
        centres = kept / kept.sum()
        if self.tree is None:
            positives, noise = centres, noise_probabilities(self.counts)
        else:
            steps = np.repeat(centres, np.diff(self.tables.path_starts))
            positives, noise = np.bincount(self.tables.path_branches >> 1, steps, len(centres)), 0 * centres
        return Usage(
            centres, positives, noise, kept.sum() / self.new_counts.sum(), self.cbow, self.window, self.negative
        )

    def prepare(self, n_replicas: int) -> Word2VecTrainer:
        prepared = replace(self, n_replicas=n_replicas)
        nothing = Visit(Span(np.zeros(0, np.int32), 0, 0, 0), 0, 0.0, 0.0)
        prepared.train(aligned_zeros(2, len(self.counts), 0), [nothing], 1)
        return prepared

    def initial_weights(self, seed: int) -> np.ndarray:
        return random_weights(len(self.counts), self.vector_size, self.vector_size, seed)

    def copy(self, weights: np.ndarray) -> np.ndarray:
        copy = aligned_zeros(*weights.shape[:2], padded(self.vector_size))
        copy[..., : weights.shape[2]] = weights
        return copy

    def train(self, weights: np.ndarray, visits: Iterable[Visit], n_threads: int) -> tuple[Tally, np.ndarray]:
        model = self._thread_view(weights, n_threads)
        scratch = allocate_scratch(self.tables, weights.shape[2], self.max_block_rows + 2 * self.margin)
        tally = Tally()
        for span, seed, start, stop in visits:
            schedule = Schedule(seed, self.rate(start), self.rate(stop))
            loss, n_pairs = train_span(model, self.tables, span._replace(rows=read_only(span.rows)), schedule, scratch)
            tally = tally.merge(Tally(loss, n_pairs, span.stop - span.start))
        return tally, model.touched

    def collect(
        self, trained: np.ndarray, base: np.ndarray, touched: np.ndarray, scale: float, sums: np.ndarray
    ) -> None:
        collect_changes(trained, read_only(base), touched, np.float32(scale), sums)

    def merge_rule(self, weights: np.ndarray, delta: Delta, round_: Round) -> CurvatureRule:
        return CurvatureRule(
            self.usage, weights[..., : self.vector_size], delta, self.rate((round_.start + round_.stop) / 2)
        )

    def rate(self, progress: float) -> float:
        return self.learning_rate * self.n_replicas**self.rate_growth * max(1 - progress, LAST_RATE)

    def check(self, tally: Tally) -> None:
        if not tally.loss <= DIVERGED_LOSS * tally.examples:
            raise ValueError(f"Training diverged with learning_rate={self.learning_rate}. Try a smaller one.")

    def _thread_view(self, weights: np.ndarray, n_threads: int) -> Model:
        crowd = n_threads
        if self.cbow and not self.negative:
            # Noise in the top of the tree costs CBOW 0.02 on WordSim-353. Given enough text, those nodes
            # learn better if they move as slowly as they would among many threads.
            crowd = max(n_threads, min(int(self.new_counts.sum()) // 2**18, 32) // self.n_replicas)
        n_hot = np.count_nonzero(self.usage.fetches > HOT_SHARE, axis=1) if crowd > 1 else np.zeros(2, int)
        if not self.cbow and not self.negative and crowd > 2:
            n_hot[INPUT] = 0  # Slowing these costs hierarchical skip-gram 0.04 on WordSim-353 with 16 threads.
        return thread_view(weights, tuple(n_hot.tolist()), read_only(self.usage.stiffness), crowd)
