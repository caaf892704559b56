"""Scoring a fitted model."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..ops.design import Design
from ..ops.features.data_info import DataInfo
from ..ops.features.levels import Levels
from ..ops.formats.html import card
from ..ops.metrics import ClassScores, RegressionScores
from ..topology.blas import single_threaded_blas
from ..topology.schedulers import open_scheduler
from .inputs.table import Table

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
