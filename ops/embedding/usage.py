"""How busy each row of the model is expected to be, for each centre word."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .model import REUSE

BUSIEST, THINNING = 2048, 16  # The busiest rows, and one in so many of the rest, are enough for a second moment.


class Sample(NamedTuple):
    """All are indexed by INPUT or OUTPUT first."""

    rows: np.ndarray
    shares: np.ndarray  # Of the pairs, that each stands for.
    places: np.ndarray  # For every row of the model, its place in the sample or -1.


@dataclass(frozen=True)
class Usage:
    """The properties are indexed by (INPUT or OUTPUT, row)."""

    centres: np.ndarray  # Each word's share of the tokens that subsampling keeps.
    targets: np.ndarray  # For each output row, the share of centre words whose own row it is, or whose path it is on.
    noise: np.ndarray  # The distribution of the negatives.
    kept: float  # The part of the tokens that subsampling keeps.
    cbow: bool
    window: int
    negative: int

    @property
    def context(self) -> int:
        """The mean number of words in a window."""
        return self.window + 1

    @functools.cached_property
    def fetches(self) -> np.ndarray:
        """How often a row is brought into a cache."""
        return np.stack([self.centres, self.targets + self.negative * self.noise / REUSE])

    @functools.cached_property
    def stiffness(self) -> np.ndarray:
        """The part of the way to its optimum that a row goes at rate 1: roughly, in any direction, and erring high."""
        outputs = self.targets + self.negative * self.noise
        slope = 0.5 if self.negative else 1.0  # Most negatives are soon rejected, where the sigmoid is flat.
        per_output = slope * (1 if self.cbow else self.context)
        return np.stack([self.centres * self.context * outputs.sum() / 6, outputs * per_output])

    @functools.cached_property
    def curvature(self) -> np.ndarray:
        """A row's share of the pairs; those with negatives count for less, as the sigmoid is flatter there."""
        root = math.sqrt(self.negative)
        outputs = (self.targets + root * self.noise) * (1 + self.negative) / (1 + root)
        return np.stack([self.centres, outputs]).astype(np.float32)

    @functools.cached_property
    def sample(self) -> Sample:
        ranks = np.r_[: min(BUSIEST, len(self.centres)), BUSIEST : len(self.centres) : THINNING]
        rows = np.argsort(-self.curvature, axis=1, kind="stable")[:, ranks]
        shares = np.take_along_axis(self.curvature, rows, axis=1) * np.where(ranks < BUSIEST, 1, THINNING)
        places = np.full(self.curvature.shape, -1, np.int32)
        np.put_along_axis(places, rows, np.arange(len(ranks)), axis=1)
        return Sample(rows, shares.astype(np.float32), places)
