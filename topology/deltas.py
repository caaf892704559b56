"""Changes to a model's rows, as they travel between replicas.

They are fixed-point numbers. Integer sums are exact, so the total has the same bits whether it went by tree or by
ring, and however the replicas were grouped on workers.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .trainer import Tally

BAND_ROWS = 2048  # A band stays in cache while it is worked on.
MAX_CHANGE = 15  # Of one weight, by one replica, in one round. Larger changes are clipped.


def fixed_point_scale(n_replicas: int) -> float:
    """The largest scale at which the sum of the replicas' changes fits 32 bits."""
    return 2**31 / (MAX_CHANGE + 1) / n_replicas


class Band(NamedTuple):
    """Some rows out of `BAND_ROWS` consecutive ones."""

    rows: np.ndarray  # Rising.
    changes: np.ndarray  # int32
    span: range  # The rows that it could have.

    @property
    def where(self) -> slice | np.ndarray:
        """The rows, as a slice if they have no gaps."""
        first, last = self.rows[0], self.rows[-1]
        return slice(first, last + 1) if last - first < len(self.rows) else self.rows

    def merge(self, other: Band) -> Band:
        if np.array_equal(self.rows, other.rows):
            return Band(self.rows, self.changes + other.changes, self.span)
        rows = _filled(np.union1d(self.rows, other.rows), self.span)
        changes = np.zeros((len(rows), self.changes.shape[1]), np.int32)
        changes[np.searchsorted(rows, self.rows)] = self.changes
        changes[np.searchsorted(rows, other.rows)] += other.changes
        return Band(rows, changes, self.span)


def _filled(rows: np.ndarray, span: range) -> np.ndarray:
    """All rows, where picking some out would cost more than it saves.

    A merge follows the same rule. So a band's rows, and with them BLAS's rounding, do not depend on the grouping.
    """
    return np.arange(span.start, span.stop) if len(rows) > 0.6 * len(span) else rows


@dataclass(frozen=True)
class Delta:
    bands: dict[tuple[int, int], Band]  # By matrix and band number.
    tallies: dict[int, Tally]  # By replica.

    def __sizeof__(self) -> int:
        return sum(band.rows.nbytes + band.changes.nbytes for band in self.bands.values())

    @classmethod
    def gather(cls, changes: np.ndarray, touched: np.ndarray, tallies: dict[int, Tally]) -> Delta:
        """Of the rows that were touched."""
        bands = {}
        for matrix in range(len(changes)):
            for number, start in enumerate(range(0, changes.shape[1], BAND_ROWS)):
                span = range(start, min(start + BAND_ROWS, changes.shape[1]))
                if len(rows := _filled(start + np.flatnonzero(touched[matrix, start : span.stop]), span)):
                    own = slice(start, span.stop) if len(rows) == len(span) else rows
                    bands[matrix, number] = Band(rows, changes[matrix, own], span)
        return cls(bands, tallies)

    def merge(self, other: Delta) -> Delta:
        both = {key: self.bands[key].merge(other.bands[key]) for key in self.bands.keys() & other.bands.keys()}
        return Delta(self.bands | other.bands | both, self.tallies | other.tallies)

    def segment(self, i: int, n: int) -> Delta:
        """Every n-th band, since the first rows of a model are usually the busiest."""
        return Delta({key: band for key, band in self.bands.items() if sum(key) % n == i}, self.tallies)

    def tally(self) -> Tally:
        return Tally.total(self.tallies[replica] for replica in sorted(self.tallies))
