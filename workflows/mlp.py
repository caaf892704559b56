"""Feed-forward neural networks for tables."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from ..ops.design import Design
from ..ops.features.data_info import DataInfo
from ..ops.features.moments import Moments
from ..ops.linear.families import Tweedie, for_classes
from ..ops.neural.criteria import Residuals, Supervised
from . import parameters as allowed
from .encoded import EncodedTable
from .models import CLASS_WEIGHT, Classifier, Regressor, check_target_range, estimator
from .networks import RULES, NetworkModel, Task

_SAMPLE_ROWS = 100_000


@estimator
class MLPClassifier(Classifier, NetworkModel):
    """A neural network that predicts labels from raw columns.

    Parameters
    ----------
    features : list, optional
        As for `FeatureEncoder`.
    hidden_layer_sizes : sequence of int
    activation : {"relu", "tanh"}
    epochs : float, optional
        By default 10, or for a small table as many as make 1,000 steps.
    batch_size : int, optional
        By default 128, or less for a small table.
    optimizer : {"adam", "sgd"}
    learning_rate : float, optional
        The first rate, which falls linearly to zero over the run. By default 0.003 for Adam, and 0.05 for SGD.
    momentum : float
    input_dropout, hidden_dropout : float
        The chance that an input, or a hidden unit, is left out for a row.
    l1, l2 : float
        Add ``l1 * |w|_1 + l2 / 2 * |w|^2`` to the mean loss. Biases are free. ``l2`` is by default 3 over the number
        of rows, and at most 0.01.
    early_stopping : bool, optional
        Hold out rows, score them after each epoch, and keep the best model. By default it is on if ``epochs`` is not
        given and there are 1,000 rows or more.
    validation_fraction : float
        One row in ``round(1 / validation_fraction)`` is held out.
    patience : int, optional
        Stop after so many epochs that are no better than the best; by default 5, or a quarter of ``epochs``.
    class_weight : "balanced" or dict, optional
    max_time, replicas, deterministic, checkpoint, n_jobs, random_state
        As for `Word2Vec`.

    Attributes
    ----------
    classes_ : array
    encoder_ : FeatureEncoder
    coefs_, intercepts_ : lists of arrays
        By layer, shaped as in scikit-learn.
    history_ : pandas.DataFrame
        By epoch: the mean ``loss`` while training, the ``held_out_loss`` after it, the ``rows`` and the ``seconds``.
    best_epoch_ : int
        The one whose model was kept.
    n_replicas_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"a": ["on", "on", "off", "off"], "b": [0, 1, 0, 1], "differ": [True, False, False, True]})
    >>> MLPClassifier(hidden_layer_sizes=(16,), random_state=0).fit(table, "differ").predict(table).tolist()
    [True, False, False, True]
    """

    class_weight: str | Mapping[Any, float] | None = None

    _RULES: ClassVar = RULES | {"class_weight": CLASS_WEIGHT}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """``y`` and ``sample_weight`` are a column's name, or a series or array with the same rows."""
        return self._learn(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for ``epochs`` more, by default one, with the rate falling again.

        The first fit fixes the encoder, so it must see all of ``classes``.
        """
        self._learn(X, y, sample_weight, go_on=True)
        if classes is not None and (unseen := set(np.ravel(classes).tolist()) - set(self.classes_.tolist())):
            raise ValueError(f"The first fit had no row of the class {unseen.pop()!r}. It must see every class.")
        return self

    def _task(self, data: EncodedTable, mean_weight: float) -> Task:
        totals, factors = self._weigh_classes(data)
        family, inflation = for_classes(len(totals)), totals.sum() / data.statistics.weight
        return Task(Supervised(family, mean_weight * inflation, factors), family.start(totals / totals.sum()))

    def _count_outputs(self, info: DataInfo) -> int:
        return for_classes(len(info.labels or ())).n_outputs

    def _predictor(self) -> Callable[[Design], np.ndarray]:
        return functools.partial(self._trained.predict, for_classes(len(self.classes_)))


@estimator
class MLPRegressor(Regressor, NetworkModel):
    """A neural network that predicts a number from raw columns.

    The attributes, and the parameters that are not listed here, are those of `MLPClassifier`. The losses in
    ``history_`` are of the target over its spread, or for Poisson's over its mean. The spread is the standard
    deviation, as the quartiles show it if the loss is a robust one.

    Parameters
    ----------
    loss : {"squared", "absolute", "huber", "quantile", "poisson"}
    delta : float, optional
        The error at which Huber's loss turns linear. By default it is the target's spread.
    quantile : float
    """

    loss: str = "squared"
    delta: float | None = None
    quantile: float = 0.5

    _RULES: ClassVar = RULES | {
        "loss": allowed.one_of("squared", "absolute", "huber", "quantile", "poisson"),
        "delta": allowed.POSITIVE.or_none(),
        "quantile": allowed.FRACTION,
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """``y`` and ``sample_weight`` are a column's name, or a series or array with the same rows."""
        return self._learn(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for ``epochs`` more, by default one, with the rate falling again. The first fit fixes the encoder."""
        return self._learn(X, y, sample_weight, go_on=True)

    def _task(self, data: EncodedTable, mean_weight: float) -> Task:
        moments, is_further = data.statistics.target, data.encoder is getattr(self, "encoder_", None)
        if self.loss == "poisson":
            check_target_range(moments, family := Tweedie(1, "log"), "loss='poisson'")
            if is_further:  # The encoder's statistics are those of the first fit.
                lows = data.run(lambda chunks: chunks.map(_lowest_response).compute())
                check_target_range(replace(moments, low=np.array([min(lows)])), family, "loss='poisson'")
            return Task(Supervised(family, mean_weight * moments.mean[0]), family.start(moments.mean), (0.0, 1.0))
        units = self._units if is_further else self._measure_target(data, moments)
        return Task(Supervised(self._family(units), mean_weight), np.zeros(1), units)

    def _measure_target(self, data: EncodedTable, moments: Moments) -> tuple[float, float]:
        """A centre and a spread. The robust losses get the median and the quartiles of a sample."""
        deviation = float(np.sqrt(moments.variance[0])) or 1.0
        if self.loss == "squared":
            return float(moments.mean[0]), deviation
        step = math.ceil(moments.count[0] / _SAMPLE_ROWS)
        sample = data.run(lambda chunks: chunks.map_with(_every_nth_response, chunks.offsets[:-1], step).compute())
        low, median, high = np.quantile(np.concatenate(sample), [0.25, 0.5, 0.75]).tolist()
        return median, (high - low) / 1.349 or deviation

    def _family(self, units: tuple[float, float]) -> Tweedie | Residuals:
        if self.loss == "poisson":
            return Tweedie(1, "log")
        return Residuals(self.loss, *units, self.delta / units[1] if self.delta else 1.0, self.quantile)

    def _scored_family(self) -> Tweedie | Residuals:
        return self._family(self._units)

    def _count_outputs(self, info: DataInfo) -> int:
        return 1

    def _predictor(self) -> Callable[[Design], np.ndarray]:
        return functools.partial(self._trained.predict, self._scored_family())


def _lowest_response(design: Any) -> float:
    return design.response.min(initial=0)


def _every_nth_response(design: Any, first_row: int, step: int) -> np.ndarray:
    return design.response[-first_row % step :: step]
