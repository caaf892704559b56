"""Scores of predictions, as sums that merge."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .features.moments import Moments

MAX_SCORES = 2**20  # Up to so many distinct scores, the area under the ROC curve is exact.


@dataclass(frozen=True)
class Ranking:
    """The weight of the negative and the positive rows at each score. Low bits of the scores give way to save room."""

    keys: np.ndarray  # The scores' bits without the low ones, rising.
    weights: np.ndarray  # (2, keys)
    n_dropped: int
    room: int

    @classmethod
    def of(cls, chances: np.ndarray, is_positive: np.ndarray, weights: np.ndarray, room: int) -> Ranking:
        bits = np.ascontiguousarray(chances + 0.0, np.float64).view(np.int64)  # They rise with the value.
        return cls._tidy(bits, np.stack([weights * ~is_positive, weights * is_positive]), 0, room)

    def merge(self, other: Ranking) -> Ranking:
        n_dropped = max(self.n_dropped, other.n_dropped)
        keys = np.concatenate([each.keys >> n_dropped - each.n_dropped for each in (self, other)])
        return self._tidy(keys, np.hstack([self.weights, other.weights]), n_dropped, self.room, kind="stable")

    @classmethod
    def _tidy(cls, keys: np.ndarray, weights: np.ndarray, n_dropped: int, room: int, kind: Any = None) -> Ranking:
        order = np.argsort(keys, kind=kind)
        keys = keys[order]
        while len(starts := np.flatnonzero(np.diff(keys, prepend=-1))) > room:
            keys, n_dropped = keys >> 4, n_dropped + 4
        return cls(keys[starts], np.add.reduceat(weights[:, order], starts, axis=1), n_dropped, room)

    def area(self) -> float:
        negatives, positives = self.weights
        pairs = negatives.sum() * positives.sum()
        return float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs) if pairs else np.nan

    def curve(self) -> pd.DataFrame:
        passed = np.hstack([np.zeros((2, 1)), np.cumsum(self.weights[:, ::-1], axis=1)])
        rates = passed / np.where(passed[:, -1:], passed[:, -1:], np.nan)
        thresholds = np.append(np.inf, (self.keys[::-1] << self.n_dropped).view(np.float64))
        return pd.DataFrame({"threshold": thresholds, "false_positive_rate": rates[0], "true_positive_rate": rates[1]})


@dataclass(frozen=True)
class ClassScores:
    confusion: Counter[tuple[int, int]]  # By true and predicted class. A label that the model lacks is class -1.
    log_loss: float
    rankings: tuple[Ranking, ...]  # Of each class against the rest, or of the second of two.

    @classmethod
    def of(cls, truth: np.ndarray, chances: np.ndarray, weights: np.ndarray, rank: bool = True) -> ClassScores:
        n_classes = chances.shape[1]
        codes, cells = pd.factorize(truth.astype(np.int64) * n_classes + chances.argmax(axis=1))
        confusion = {
            divmod(int(cell), n_classes): weight
            for cell, weight in zip(cells, np.bincount(codes, weights), strict=True)
        }
        given = np.where(truth < 0, 0, chances[np.arange(len(truth)), truth])
        ranked = range(n_classes == 2, n_classes) if rank else []
        rankings = tuple(
            Ranking.of(chances[:, k], truth == k, weights, max(MAX_SCORES // len(ranked), 2**12)) for k in ranked
        )
        return cls(Counter(confusion), -float(weights @ np.log(np.maximum(given, np.finfo(float).eps))), rankings)

    def merge(self, other: ClassScores) -> ClassScores:
        rankings = tuple(map(Ranking.merge, self.rankings, other.rankings))
        return ClassScores(self.confusion + other.confusion, self.log_loss + other.log_loss, rankings)

    def matrix(self, n_classes: int) -> np.ndarray:
        """With a last row for labels that the model lacks."""
        matrix = np.zeros((n_classes + 1, n_classes))
        for cell, weight in self.confusion.items():
            matrix[cell] = weight
        return matrix

    def finish(self, n_classes: int) -> dict[str, float]:
        """With more than two classes, F1 and the area are plain means over the classes that occur."""
        matrix = self.matrix(n_classes)
        right, involved = matrix.diagonal(), matrix[:-1].sum(axis=1) + matrix.sum(axis=0)
        f1 = 2 * right / np.where(involved, involved, np.nan)
        return {
            "accuracy": right.sum() / matrix.sum(),
            "log_loss": self.log_loss / matrix.sum(),
            "auc": pd.Series([ranking.area() for ranking in self.rankings], dtype=float).mean(),
            "f1": f1[1] if n_classes == 2 else pd.Series(f1).mean(),
        }


@dataclass(frozen=True)
class RegressionScores:
    truth: Moments
    sums: np.ndarray  # Of the squared errors, the absolute ones, and the deviances.

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, family: Any) -> RegressionScores:
        with np.errstate(all="ignore"):
            errors = [(truth - predicted) ** 2, np.abs(truth - predicted), 2 * family.half_deviance(truth, predicted)]
        return cls(Moments.of(truth[:, None], weights), np.array(errors) @ weights)

    def merge(self, other: RegressionScores) -> RegressionScores:
        return RegressionScores(self.truth.merge(other.truth), self.sums + other.sums)

    def finish(self) -> dict[str, float]:
        squared, absolute, deviance = self.sums / self.truth.weight[0]
        spread = self.truth.squares[0]
        r2 = 1 - self.sums[0] / spread if spread else float(not squared)
        return {"rmse": np.sqrt(squared), "mae": absolute, "r2": r2, "deviance": deviance}
