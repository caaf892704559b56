"""Word2vec as the round driver sees it."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...topology.replica import Tally, Visit
from ...topology.shares import Span
from ..memory import aligned_zeros, padded, read_only
from .huffman import huffman_paths
from .kernel import Schedule, train_span
from .model import INPUT, REUSE, Model, Tables, allocate_scratch, thread_view
from .sampling import alias_table, keep_probabilities, noise_probabilities, thresholds

LAST_RATE = 1e-4  # As a part of the first.
HOT_SHARE = 1e-3  # A row that this share of the centre words touch is copied for each thread.
DIVERGED_LOSS = 3 * math.log(2)  # Three times an untrained model's.


class Exposure(NamedTuple):
    """How busy each row is, per centre word. Both are indexed by (INPUT or OUTPUT, row)."""

    fetches: np.ndarray  # How often it is brought into a cache.
    stiffness: np.ndarray  # Roughly, and erring high, the part of the way to its optimum that it goes at rate 1.


@dataclass(frozen=True, eq=False)
class Word2VecTrainer:
    counts: np.ndarray
    tree: np.ndarray | None  # None for negative sampling.
    vector_size: int
    cbow: bool
    window: int
    negative: int  # 0 for hierarchical softmax.
    sample: float
    learning_rate: float

    @property
    def shape(self) -> tuple[int, int, int]:
        return 2, len(self.counts), padded(self.vector_size)

    @property
    def max_block_rows(self) -> int:
        flops = (self.window + 1) * ((self.negative or 11) + 1) * self.shape[2]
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
    def exposure(self) -> Exposure:
        kept = self.counts * keep_probabilities(self.counts, self.sample)
        centres = kept / kept.sum()
        if self.tree is None:
            noise = self.negative * noise_probabilities(self.counts)
            outputs, fetches = centres + noise, centres + noise / REUSE
        else:
            steps = np.repeat(centres, np.diff(self.tables.path_starts))
            outputs = fetches = np.bincount(self.tables.path_branches >> 1, steps, len(centres))
        context = self.window + 1  # The mean number of words in a window.
        slope = 0.5 if self.negative else 1.0  # Most negatives are soon rejected, where the sigmoid is flat.
        stiffness = [centres * context * outputs.sum() / 6, outputs * slope * (1 if self.cbow else context)]
        return Exposure(np.stack([centres, fetches]), np.stack(stiffness))

    def prepare(self) -> Word2VecTrainer:
        nothing = Visit(Span(np.zeros(0, np.int32), 0, 0, 0), 0, 0.0, 0.0)
        self.train(aligned_zeros(2, 0, self.shape[2]), iter([nothing]), 1)
        return self

    def initial_weights(self, seed: int) -> np.ndarray:
        """Inputs uniform within 1 / vector_size of zero, and outputs zero."""
        weights = aligned_zeros(*self.shape)
        inputs = weights[INPUT]
        np.random.default_rng(seed).random(dtype=np.float32, out=inputs)
        inputs -= 0.5
        inputs *= 2 / self.vector_size
        inputs[:, self.vector_size :] = 0
        return weights

    def copy(self, weights: np.ndarray) -> np.ndarray:
        copy = aligned_zeros(*weights.shape)
        copy[:] = weights
        return copy

    def train(self, weights: np.ndarray, visits: Iterator[Visit], n_threads: int) -> Tally:
        model = self._thread_view(weights, n_threads)
        scratch = allocate_scratch(self.tables, weights.shape[2], self.max_block_rows + 2 * self.margin)
        tally = Tally()
        for span, seed, start, stop in visits:
            schedule = Schedule(seed, self.rate(start), self.rate(stop))
            loss, n_pairs = train_span(model, self.tables, span._replace(rows=read_only(span.rows)), schedule, scratch)
            tally = tally.merge(Tally(loss, n_pairs, span.stop - span.start))
        return tally

    def rate(self, progress: float) -> float:
        return self.learning_rate * max(1 - progress, LAST_RATE)

    def check(self, tally: Tally) -> None:
        if not tally.loss <= DIVERGED_LOSS * tally.examples:
            raise ValueError(f"Training diverged with learning_rate={self.learning_rate}. Try a smaller one.")

    def _thread_view(self, weights: np.ndarray, n_threads: int) -> Model:
        crowd = n_threads
        if self.cbow and not self.negative:
            # Noise in the top of the tree costs CBOW 0.02 on WordSim-353. Given enough text, those nodes
            # learn better if they move as slowly as they would among many threads.
            crowd = max(n_threads, min(int(self.counts.sum()) // 2**18, 32))
        n_hot = np.count_nonzero(self.exposure.fetches[:, : weights.shape[1]] > HOT_SHARE, axis=1) * (crowd > 1)
        if not self.cbow and not self.negative:
            n_hot[INPUT] = 0  # Slowing these costs hierarchical skip-gram 0.04 on WordSim-353 with 16 threads.
        return thread_view(weights, tuple(n_hot.tolist()), read_only(self.exposure.stiffness), crowd)
