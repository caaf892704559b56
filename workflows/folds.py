"""Fitting a model without some of the rows, and scoring it on those."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_random_state

from ..ops.features.alphabet import Alphabet
from ..ops.features.levels import Levels
from ..ops.features.recipe import Recipe
from ..ops.regrouping import deal_rows
from ..topology.schedulers import open_scheduler
from . import parameters as allowed
from .evaluation import Scores, check_model, measure
from .inputs.table import RowFilter, Table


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
