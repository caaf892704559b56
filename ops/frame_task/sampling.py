"""Which rows of a chunk a pass visits, in what order, and with what weights.

However rows are chosen, a sum weighted by the visits' weights has the expectation ``fraction * repeats`` times the
weighted sum over the table.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..design import Design
from ..regrouping import uniform_by_row


@dataclass(frozen=True)
class Sampling:
    fraction: float = 1.0
    repeats: int = 1
    shuffle: bool = False
    seed: int = 0
    mean_weight: float | None = None  # Of the whole table's rows, for importance sampling.

    def passes(self, design: Design, first_row: int) -> Iterator[tuple[np.ndarray | None, np.ndarray | None]]:
        """For each pass, the rows, or None for all in order; and the visits' weights, or None for the rows' own."""
        n_passes = math.ceil(self.fraction)
        for repeat in range(n_passes * self.repeats if len(design) else 0):
            share, random = self.fraction / n_passes, np.random.default_rng([self.seed, repeat, first_row, 1])
            if self.mean_weight is not None:
                weights = np.ones(len(design)) if design.weights is None else design.weights
                yield _draw_by_weight(weights, share, self.mean_weight, random)
                continue
            rows = None
            if share < 1:
                chances = uniform_by_row([self.seed, repeat], first_row, len(design) + design.n_skipped)
                rows = np.flatnonzero((chances if design.positions is None else chances[design.positions]) < share)
            yield (random.permutation(len(design) if rows is None else rows) if self.shuffle else rows), None


def _draw_by_weight(
    weights: np.ndarray, share: float, mean_weight: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A chunk gets visits in proportion to its weight. Half are uniform, so that light rows are not forgotten."""
    full_pass = weights.sum() / mean_weight
    chances = (weights / weights.sum() + 1 / len(weights)) / 2
    rows = random.choice(len(weights), int(share * full_pass + random.random()), p=chances)
    return rows, weights[rows] / (chances[rows] * full_pass)
