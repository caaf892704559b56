"""Each family's half deviance, and its derivatives by the linear predictor.

The predictor ``eta`` has a column for each output: one, or for the multinomial family one for each class.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.special
from scipy.special import log_ndtr

from .links import LINKS

_EPSILON = 1e-15
# The logs of the two chances and of the mean's slope, and that last one's slope. An outlier's chance would underflow.
_LOG_CHANCES = {
    "probit": lambda eta: (log_ndtr(eta), log_ndtr(-eta), -(eta**2 + np.log(2 * np.pi)) / 2, -eta),
    "cloglog": lambda eta: (np.log(-np.expm1(-(rate := np.exp(eta)))), -rate, eta - rate, 1 - rate),
}


class Derivatives(NamedTuple):
    """With several outputs, ``curvatures`` are the chances p, and a row's Hessian is ``diag(p) - outer(p, p)``."""

    loss: np.ndarray
    slopes: np.ndarray  # Shaped like the predictor,
    curvatures: Any = None  # and so are these.

    def diagonal(self) -> np.ndarray:
        return self.curvatures if self.curvatures.shape[1] == 1 else self.curvatures * (1 - self.curvatures)

    def by_pair(self) -> np.ndarray:
        """The upper triangle of each row's Hessian."""
        if self.curvatures.shape[1] == 1:
            return self.curvatures
        a, b = np.triu_indices(self.curvatures.shape[1])
        return self.curvatures.take(a, axis=1) * ((a == b) - self.curvatures.take(b, axis=1))


@dataclass(frozen=True)
class Tweedie:
    """The variance is ``mean ** power``: 0 is the Gaussian family, 1 Poisson's and 2 the gamma."""

    power: float
    link: str

    n_outputs = 1

    @property
    def is_quadratic(self) -> bool:
        return self.power == 0 and self.link == "identity"

    @property
    def flattens(self) -> bool:
        """Whether the curvature fades away within a few units of the predictor."""
        return self.link == "log"

    @property
    def has_dispersion(self) -> bool:
        return self.power != 1

    def start(self, mean: np.ndarray) -> np.ndarray:
        return LINKS[self.link].of_mean(mean)

    def predict(self, eta: np.ndarray) -> np.ndarray:
        return LINKS[self.link].mean(eta[:, 0])

    def derivatives(self, eta: np.ndarray, y: np.ndarray, expected: bool = False) -> Derivatives:
        """The curvature is Fisher's if ``expected``, and wherever the true one could be negative."""
        mu = self.predict(eta)
        slope = LINKS[self.link].slope(eta[:, 0], mu)
        gain = slope / mu**self.power
        curvature = gain * slope
        if self.link == "log" and 1 < self.power <= 2 and not expected:
            curvature = gain * ((2 - self.power) * mu + (self.power - 1) * y)
        return Derivatives(self.half_deviance(y, mu), ((mu - y) * gain)[:, None], curvature[:, None])

    def half_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        p = self.power
        if p == 0:
            return (y - mu) ** 2 / 2
        if not (mu > 0).all():
            return np.full(len(y), np.inf)
        if p == 1:
            return y * np.log(np.where(y > 0, y, 1) / mu) - y + mu
        if p == 2:
            return y / mu - np.log(y / mu) - 1
        return y ** (2 - p) / ((1 - p) * (2 - p)) - mu ** (1 - p) * (y / (1 - p) - mu / (2 - p))

    def pearson(self, eta: np.ndarray, y: np.ndarray) -> np.ndarray:
        mu = self.predict(eta)
        return (y - mu) ** 2 / mu**self.power

    def saturated(self, y: np.ndarray, dispersion: float) -> np.ndarray:
        """The log density of each value if it were the mean. NaN for powers whose density has no closed form here."""
        p, shape = self.power, 1 / dispersion
        if p in (0, 3):
            return -np.log(2 * np.pi * dispersion * y**p) / 2
        if p == 1:
            return scipy.special.xlogy(y, y) - y - scipy.special.gammaln(y + 1)
        if p == 2:
            return shape * np.log(shape) - shape - scipy.special.gammaln(shape) - np.log(y)
        if p > 2:
            return np.full(len(y), np.nan)
        # Dunn and Smyth's series (2005), which is Wright's generalised Bessel function.
        positive, order = y[y > 0], (2 - p) / (p - 1)
        argument = (positive * shape / (p - 1)) ** order * shape / (2 - p)
        density = np.zeros(len(y))
        density[y > 0] = scipy.special.log_wright_bessel(order, 0, argument) - np.log(positive)
        return density + shape * y ** (2 - p) / ((1 - p) * (2 - p))


class _Categorical:
    is_quadratic = has_dispersion = False
    flattens = True


@dataclass(frozen=True)
class Binomial(_Categorical):
    link: str = "logit"

    n_outputs = 1

    def start(self, shares: np.ndarray) -> np.ndarray:
        return LINKS[self.link].of_mean(np.clip(shares[1:], _EPSILON, 1 - _EPSILON))

    def predict(self, eta: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            chance = LINKS[self.link].mean(eta[:, 0])
        return np.stack([1 - chance, chance], axis=1)

    def derivatives(self, eta: np.ndarray, y: np.ndarray, expected: bool = False) -> Derivatives:
        eta = eta[:, 0]
        if self.link == "logit":  # In a form that keeps its digits in both tails.
            odds = np.exp(-np.abs(eta))
            likelier, is_positive = 1 / (1 + odds), eta > 0
            excess, rarer = np.subtract(is_positive, y, dtype=eta.dtype), odds * likelier
            slopes = excess - np.where(is_positive, rarer, -rarer)
            return Derivatives(np.log1p(odds) + excess * eta, slopes[:, None], (rarer * likelier)[:, None])
        log_yes, log_no, log_slope, bend = _LOG_CHANCES[self.link](eta.astype(np.float64))
        own, signs = np.where(y, log_yes, log_no), np.where(y, -1, 1)
        ratio = np.exp(log_slope - own)
        curvature = np.exp(2 * log_slope - log_yes - log_no) if expected else ratio * (ratio + signs * bend)
        return Derivatives(-own, (signs * ratio)[:, None], np.maximum(curvature, 0)[:, None])


@dataclass(frozen=True)
class Multinomial(_Categorical):
    n_outputs: int

    def start(self, shares: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(shares, _EPSILON))
        return logs - logs[0]

    def predict(self, eta: np.ndarray) -> np.ndarray:
        return scipy.special.softmax(eta, axis=1)

    def derivatives(self, eta: np.ndarray, y: np.ndarray, expected: bool = False) -> Derivatives:
        rows, eta = np.arange(len(y)), eta - eta.max(axis=1, keepdims=True)
        chances = np.exp(eta)
        totals = chances.sum(axis=1)
        chances /= totals[:, None]
        slopes = chances.copy()
        slopes[rows, y] -= 1
        return Derivatives(np.log(totals) - eta[rows, y], slopes, chances)


Family = Tweedie | Binomial | Multinomial


def for_classes(n_classes: int, link: str = "logit") -> Binomial | Multinomial:
    return Binomial(link) if n_classes == 2 else Multinomial(n_classes)
