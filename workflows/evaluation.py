"""Scoring models on held-out rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from ..ops.arrow import concatenate
from ..ops.design import Design
from ..ops.features.data_info import DataInfo
from ..ops.features.values import Levels
from ..ops.metrics import ClassScores, RegressionScores
from ..ops.regrouping import deal_rows
from ..ops.text.hashing import murmur
from ..topology.blas import single_threaded_blas
from ..topology.schedulers import open_scheduler
from . import parameters as allowed
from .table_input import RowFilter, Table


class Scores(dict[str, float]):
    """Metrics by name.

    Attributes
    ----------
    confusion_matrix : pandas.DataFrame
        For a classifier: the weight of the rows, by true label down and by predicted label across.
    roc_curve : pandas.DataFrame
        For two classes.
    """

    confusion_matrix: pd.DataFrame
    roc_curve: pd.DataFrame


def evaluate(model: Any, table: Any, target: Any, *, sample_weight: Any = None, offset: Any = None) -> Scores:
    """Score a fitted chunkwise model in one pass. Rows with a missing target are left out.

    A classifier gets ``accuracy``, ``log_loss``, ``auc`` and ``f1``; the last two are of the second of two classes, or
    else means over the classes. A regressor gets ``rmse``, ``mae``, ``r2`` and its family's mean ``deviance``.
    """
    _check_model(model)
    return measure(model, model._table(table, target, sample_weight, offset))


def cross_validate(
    model: Any,
    table: Any,
    target: Any,
    cv: int = 5,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    groups: str | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Fit a clone of a model without each fold in turn, and `evaluate` it on that fold.

    Statistics, alphabets and word vectors are learned anew each time. The folds depend on the rows' order and the seed,
    not on the partitioning.

    Parameters
    ----------
    model : a chunkwise classifier or regressor
    table, target, sample_weight, offset
        As for the model's ``fit``.
    cv : int
        The number of folds. Each run of so many rows gives one to each, so a sorted table gives stratified folds.
    groups : str, optional
        A column whose equal values stay in one fold. It is not inferred as a feature.
    random_state : int or RandomState, optional

    Returns
    -------
    pandas.DataFrame
        A row for each fold, and a column for each metric.
    """
    _check_model(model)
    allowed.check_parameters(
        {"cv": cv, "random_state": random_state}, {"cv": allowed.whole(2), "random_state": allowed.RANDOM_STATE}
    )
    source = Table.of(table, target, sample_weight, offset).without(groups).steady()
    seed = int(check_random_state(random_state).randint(2**31))
    scores = [fit_and_measure(clone(model), source, Folds(cv, seed, groups), fold) for fold in range(cv)]
    return pd.DataFrame(scores, pd.RangeIndex(cv, name="fold"))


class Folds:
    def __init__(self, n_folds: int, seed: int, groups: str | None = None) -> None:
        self._n_folds, self._seed, self._groups = n_folds, seed, groups

    def pick(self, fold: int, inside: bool) -> RowFilter:
        return RowFilter(functools.partial(self._mark, fold, inside), [self._groups] if self._groups else [])

    def _mark(self, fold: int, inside: bool, frame: pd.DataFrame, first_row: int) -> np.ndarray:
        if self._groups is None:
            return (deal_rows(self._seed, self._n_folds, range(first_row, first_row + len(frame))) == fold) == inside
        levels = Levels.of(frame[self._groups])
        hashes = murmur(concatenate(f"{self._seed} ", levels.values))
        return (levels.look_up(hashes % self._n_folds, 0) == fold) == inside


def fit_and_measure(model: Any, table: Table, folds: Folds, fold: int) -> Scores:
    model.fit(replace(table, row_filter=folds.pick(fold, inside=False)), None)
    return measure(model, replace(table, row_filter=folds.pick(fold, inside=True)))


def measure(model: Any, table: Table, rank: bool = True) -> Scores:
    info = model.encoder_.info_
    score = (
        functools.partial(_score_classes, rank)
        if is_classifier(model)
        else functools.partial(_score_means, model._scored_family())
    )
    with open_scheduler() as scheduler:
        (shared,) = scheduler.put([(info, model._predictor(), score)])
        n_rows, total = table.pin(info.recipe, scheduler).map(_score, shared).reduce(_merge)
    if not n_rows:
        raise ValueError("There is no row to score: none has a target and a weight above zero.")
    if not is_classifier(model):
        return Scores({name: float(value) for name, value in total.finish().items()})
    scores = Scores({name: float(value) for name, value in total.finish(len(info.classes)).items()})
    matrix, labels = total.matrix(len(info.classes)), info.classes.tolist()
    frame = pd.DataFrame(matrix, pd.Index([*labels, "<unseen>"], name="true"), pd.Index(labels, name="predicted"))
    scores.confusion_matrix = frame if matrix[-1].any() else frame.iloc[:-1].set_axis(pd.Index(labels, name="true"))
    if len(total.rankings) == 1:
        scores.roc_curve = total.rankings[0].curve()
    return scores


def _check_model(model: Any) -> None:
    if not hasattr(model, "_predictor") or not hasattr(model, "score"):
        raise TypeError(f"Expected a chunkwise classifier or regressor, not {type(model).__name__}.")


def _score(frame: pd.DataFrame, shared: tuple[DataInfo, Callable[[Design], np.ndarray], Any]) -> tuple[int, Any]:
    info, predictor, score = shared
    # Rows with a value that training would skip are predicted, and so they are scored.
    reading = replace(info.recipe, required=()).read(frame)
    with single_threaded_blas():
        predicted = predictor(info.encode(replace(reading, target=None)))
        return len(reading), score(
            info, reading.target, predicted, np.ones(len(reading)) if reading.weights is None else reading.weights
        )


def _merge(left: tuple[int, Any], right: tuple[int, Any]) -> tuple[int, Any]:
    return left[0] + right[0], left[1].merge(right[1])


def _score_classes(rank: bool, info: DataInfo, target: Levels, chances: np.ndarray, weights: np.ndarray) -> ClassScores:
    return ClassScores.of(target.look_up(info.label_ids(target), -1), chances, weights, rank)


def _score_means(
    family: Any, info: DataInfo, target: np.ndarray, means: np.ndarray, weights: np.ndarray
) -> RegressionScores:
    return RegressionScores.of(target[:, 0].astype(np.float64), means, weights, family)
