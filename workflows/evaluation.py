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

from ..ops.design import Design
from ..ops.features.alphabet import Alphabet
from ..ops.features.data_info import DataInfo
from ..ops.features.recipe import Recipe
from ..ops.features.values import Levels
from ..ops.formats.html import card
from ..ops.metrics import ClassScores, RegressionScores
from ..ops.regrouping import deal_rows
from ..topology.blas import single_threaded_blas
from ..topology.schedulers import open_scheduler
from . import parameters as allowed
from .table_input import RowFilter, Table

Scorer = tuple[DataInfo, Callable[[Design], np.ndarray], Any]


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

    def _repr_html_(self) -> str:
        matrices = [self.confusion_matrix] if hasattr(self, "confusion_matrix") else []
        return card("Scores", "", pd.DataFrame([self], pd.Index([""])), *matrices)


def evaluate(model: Any, table: Any, target: Any, *, sample_weight: Any = None, offset: Any = None) -> Scores:
    """Score a fitted chunkwise model in one pass. Rows with a missing target are left out.

    A classifier gets ``accuracy``, ``log_loss``, ``auc`` and ``f1``; the last two are of the second of two classes, or
    else means over the classes. A regressor gets ``rmse``, ``mae``, ``r2`` and its family's mean ``deviance``.
    """
    check_model(model)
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
    check_model(model)
    allowed.check_parameters(
        {"cv": cv, "random_state": random_state}, {"cv": allowed.whole(2), "random_state": allowed.RANDOM_STATE}
    )
    if not isinstance(groups, str | None):
        raise TypeError("groups must be the name of a column.")
    source = Table.of(table, target, sample_weight, offset).without(groups).steady()
    seed = int(check_random_state(random_state).randint(2**31))
    folds = Folds(cv, seed) if groups is None else GroupFolds(cv, seed, source, groups)
    scores = [fit_and_measure(clone(model), source, folds, fold) for fold in range(cv)]
    return pd.DataFrame(scores, pd.RangeIndex(cv, name="fold"))


class Folds:
    def __init__(self, n_folds: int, seed: int) -> None:
        self._n_folds, self._seed, self._columns = n_folds, seed, []

    def pick(self, fold: int, inside: bool) -> RowFilter:
        return RowFilter(functools.partial(self._mark, fold, inside), self._columns)

    def _mark(self, fold: int, inside: bool, frame: pd.DataFrame, first_row: int) -> np.ndarray:
        return (self._deal(frame, first_row) == fold) == inside

    def _deal(self, frame: pd.DataFrame, first_row: int) -> np.ndarray:
        return deal_rows(self._seed, self._n_folds, range(first_row, first_row + len(frame)))


class GroupFolds(Folds):
    """The groups are shuffled, and dealt in turn. Rows without one go with the last."""

    def __init__(self, n_folds: int, seed: int, table: Table, column: str) -> None:
        super().__init__(n_folds, seed)
        self._columns = [column]
        with open_scheduler() as scheduler:
            counts = (
                table.pin(Recipe(()), scheduler, [column]).map(lambda frame: Levels.of(frame[column]).count()).reduce()
            )
        if len(counts) < n_folds:
            raise ValueError(f"The column {column!r} has {len(counts)} groups, which is too few for cv={n_folds}.")
        self._groups = Alphabet(
            counts.most_frequent().values.take(np.random.default_rng(seed).permutation(len(counts)))
        )

    def _deal(self, frame: pd.DataFrame, first_row: int) -> np.ndarray:
        levels = Levels.of(frame[self._columns[0]])
        return levels.look_up(self._groups.ids(levels.values), len(self._groups) - 1) % self._n_folds


def fit_and_measure(model: Any, table: Table, folds: Folds, fold: int) -> Scores:
    if getattr(model, "checkpoint", None):
        model.set_params(checkpoint=None)  # It belongs to the fit on all rows.
    model.fit(replace(table, row_filter=folds.pick(fold, inside=False)), None)
    return measure(model, replace(table, row_filter=folds.pick(fold, inside=True)))


def fit_and_measure_fifth(model: Any, table: Table, seed: int = 0) -> Scores:
    """Fit a model without a fifth of the rows, and score it on those."""
    return fit_and_measure(model, table, Folds(5, seed), 0)


def measure(model: Any, table: Table, rank: bool = True) -> Scores:
    with open_scheduler() as scheduler:
        (scorer,) = scheduler.put([scorer_of(model, rank)])
        return finish(model, *table.pin(model.encoder_.info_.recipe, scheduler).map(score_frame, scorer).reduce(_merge))


def scorer_of(model: Any, rank: bool) -> Scorer:
    score, option = (_score_classes, rank) if is_classifier(model) else (_score_means, model._scored_family())
    return model.encoder_.info_, model._predictor(), functools.partial(score, option)


def finish(model: Any, n_rows: int, total: Any) -> Scores:
    info = model.encoder_.info_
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


def check_model(model: Any) -> None:
    if not hasattr(model, "_predictor") or not hasattr(model, "score"):
        raise TypeError(f"Expected a chunkwise classifier or regressor, not {type(model).__name__}.")


def score_frame(frame: pd.DataFrame, scorer: Scorer) -> tuple[int, Any]:
    info, predictor, score = scorer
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
