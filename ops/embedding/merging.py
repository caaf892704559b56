"""Merging replicas without losing what they learned.

The mean of W replicas' changes divides a rare word's learning by W, and their sum overshoots on frequent words and
along the few directions that all vectors share. On a quadratic loss, a replica that does s units of work goes
``1 - exp(-s)`` of the way to the optimum, and W replicas in turn would go ``1 - exp(-W s)``. So the mean change is
multiplied by the ratio of the two, which runs from W (the sum) down to 1 (the mean).

The work differs by row and by direction. A row's Hessian is taken to be its share of the pairs times one matrix for
its side: the second moment of the rows that it meets. That is too low for a word with one habitual partner, so the
length of a row's change is limited as well.
"""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from ...topology.deltas import BAND_ROWS, Band, Delta, fixed_point_scale
from ..design import dot
from ..jit import kernel, step
from ..memory import read_only
from .model import INPUT, OUTPUT
from .usage import Usage

# These were tuned on 2 to 32 replicas. Estimating the work too low oscillates, and too high slows the learning.
CBOW_CONTEXT = 0.25  # A word's weight in CBOW's mean, and the part of the words' variance that the mean keeps.
COMMON_DIRECTION = 6  # Extra damping of the inputs' shared component, which would grow and blur their cosines.
REACH = 0.5  # The longest merged change, in typical row lengths.

NEGLIGIBLE_WORK = 0.2  # Below it, the sum is right to within 10%.


class _Side(NamedTuple):
    work: np.ndarray  # One replica's along each direction, for a row with all the pairs; falling.
    directions: np.ndarray  # As rows.
    reach: float


class CurvatureRule:
    """Adds bands of summed changes to the weights, less their overshoot."""

    def __init__(self, usage: Usage, weights: np.ndarray, delta: Delta, rate: float) -> None:
        self._shares, self._n_replicas, tally = usage.curvature, len(delta.tallies), delta.tally()
        self._unit = np.float32(1 / fixed_point_scale(self._n_replicas))
        self._scratch = _Scratch(weights.shape[2])
        vectors, shares = self._sample(usage, weights, delta), usage.sample.shares
        inputs, outputs = moments = [_second_moment(vectors[side], shares[side]) for side in (INPUT, OUTPUT)]
        if usage.cbow:
            mean = shares[INPUT] @ vectors[INPUT]
            hessians = (
                CBOW_CONTEXT * usage.context * outputs,
                CBOW_CONTEXT * inputs + (1 - CBOW_CONTEXT) * np.outer(mean, mean),
            )
        else:
            hessians = usage.context * outputs, usage.context * inputs
        # The sigmoid's mean slope follows the loss: both are highest, at 1/4 and log 2, for an untrained model.
        slope = tally.loss / max(tally.examples, 1) / (4 * math.log(2))
        effort = rate * slope * usage.kept * tally.rows / self._n_replicas
        self._sides = [
            _Side(*_spectrum(effort * hessian), REACH * math.sqrt(max(np.trace(moment) / total, 1)))
            for hessian, moment, total in zip(hessians, moments, shares.sum(axis=1), strict=True)
        ]
        self._sides[INPUT].work[0] *= COMMON_DIRECTION

    def __call__(self, matrix: int, band: Band, weights: np.ndarray) -> None:
        side, shares = self._sides[matrix], self._shares[matrix, band.where]
        n = np.count_nonzero(self._n_replicas * shares.max() * side.work > NEGLIGIBLE_WORK)
        sums, overshoot, along = (memory[: len(shares)] for memory in self._scratch.bands)
        along = along.ravel()[: len(shares) * n].reshape(len(shares), n)
        np.multiply(band.changes, self._unit, out=sums, dtype=np.float32)
        np.matmul(sums, side.directions[:n].T, out=along)
        _keep_overshoot(along, read_only(shares), side.work[:n], np.float32(self._n_replicas))
        np.matmul(along, side.directions[:n], out=overshoot)
        _add_within_reach(weights[matrix], read_only(band.rows), sums, overshoot, side.reach, self._n_replicas)

    def _sample(self, usage: Usage, weights: np.ndarray, delta: Delta) -> np.ndarray:
        """The usage's sample of the rows, as they are after the mean change."""
        vectors = np.stack([weights[side, rows] for side, rows in enumerate(usage.sample.rows)])
        for (matrix, _), band in delta.bands.items():
            places = usage.sample.places[matrix, band.where]
            vectors[matrix, places[places >= 0]] += band.changes[places >= 0] * (self._unit / self._n_replicas)
        return vectors


class _Scratch(threading.local):
    """Dask's workers give freed memory straight back to the system, which makes temporary arrays costly."""

    def __init__(self, width: int) -> None:
        self.bands = np.empty((3, BAND_ROWS, width), np.float32)


@kernel
def _keep_overshoot(along: np.ndarray, shares: np.ndarray, work: np.ndarray, n_replicas: np.float32) -> None:
    """Scale the sum along each direction down to the part of it that is too much."""
    for row in range(len(along)):
        for k in range(len(work)):
            s = min(shares[row] * work[k], np.float32(50))
            along[row, k] *= np.float32(1) - _efficiency(n_replicas * s) / _efficiency(s)


@step
def _efficiency(s: Any) -> Any:
    """``(1 - exp(-s)) / s`` to 2%, from the series of exp, in a form that vectorises."""
    rise = np.float32(24) + s * (np.float32(12) + s * (np.float32(4) + s))
    return rise / (np.float32(24) + s * rise)


@kernel
def _add_within_reach(
    weights: np.ndarray, rows: np.ndarray, sums: np.ndarray, overshoot: np.ndarray, reach: float, n_replicas: int
) -> None:
    for i in range(len(rows)):
        row, change, excess = weights[rows[i]], sums[i], overshoot[i]
        longest = max(_length(change) / n_replicas, reach)  # The mean is always safe.
        for column in range(len(change)):
            change[column] -= excess[column]
        scale = np.float32(min(longest / _length(change), 1.0))
        for column in range(len(change)):
            row[column] += scale * change[column]


@step
def _length(vector: np.ndarray) -> float:
    return math.sqrt(dot(vector, vector))


def _second_moment(vectors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    scaled = vectors * np.sqrt(shares)[:, None]
    return scaled.T @ scaled


def _spectrum(hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues from the largest down, and eigenvectors as rows."""
    finite = np.where(np.isfinite(hessian), hessian, 0)  # Divergence is for the driver to report.
    values, vectors = np.linalg.eigh(finite)
    return values[::-1].astype(np.float32), np.ascontiguousarray(vectors.T[::-1], np.float32)
