"""Links between a mean and a linear predictor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.special


class Link(NamedTuple):
    of_mean: Callable[[Any], Any]
    mean: Callable[[Any], Any]
    slope: Any = None  # Of the mean, given the predictor and the mean. The binomial family has its own.


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: 1.0),
    "log": Link(np.log, np.exp, lambda eta, mu: mu),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta, mu: -mu * mu),
    "sqrt": Link(np.sqrt, np.square, lambda eta, mu: 2 * eta),
    "logit": Link(scipy.special.logit, scipy.special.expit),
    "probit": Link(scipy.special.ndtri, scipy.special.ndtr),
    "cloglog": Link(lambda mu: np.log(-np.log1p(-mu)), lambda eta: -np.expm1(-np.exp(eta))),
}
