"""How much a model leans on each column."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from ..topology.schedulers import open_scheduler
from ..topology.threads import in_threads
from . import parameters as allowed
from .evaluation import check_model, finish, score_frame, scorer_of
from .folds import Folds

_THREADS = 2  # A sample this small is scored mostly under the GIL.
_RULES = {"n_repeats": allowed.whole(1), "max_rows": allowed.whole(2), "random_state": allowed.RANDOM_STATE}


def permutation_importance(
    model: Any,
    table: Any,
    target: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    n_repeats: int = 3,
    max_rows: int = 10_000,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """How much a fitted model's loss rises when one of the table's columns is shuffled.

    The loss is a classifier's log loss, or a regressor's mean deviance. At most ``max_rows`` rows, spread evenly over
    the table, are brought to this process and shuffled there.

    Returns
    -------
    pandas.DataFrame
        A row for each column, the most important first, with the mean ``importance`` and its ``std`` over the repeats.
    """
    check_model(model)
    allowed.check_parameters({"n_repeats": n_repeats, "max_rows": max_rows, "random_state": random_state}, _RULES)
    source, recipe = model._table(table, target, sample_weight, offset), model.encoder_.info_.recipe
    random = check_random_state(random_state)
    with open_scheduler() as scheduler:
        frames = source.pin(recipe, scheduler)
        sample = Folds(math.ceil(frames.offsets[-1] / max_rows) or 1, 0).pick(0, inside=True)
        rows = pd.concat(frames.map_with(sample.apply, frames.offsets[:-1]).compute(), ignore_index=True)
    scorer, orders = scorer_of(model, rank=False), [random.permutation(len(rows)) for _ in range(n_repeats)]

    def loss(frame: pd.DataFrame) -> float:
        return finish(model, *score_frame(frame, scorer))["log_loss" if is_classifier(model) else "deviance"]

    def shuffled_losses(column: str) -> list[float]:
        together = [column, *(neighbour.name for neighbour in recipe.neighbours if neighbour.column == column)]
        return [loss(rows.assign(**{name: rows[name].array.take(order) for name in together})) for order in orders]

    rises = np.reshape(in_threads(shuffled_losses, recipe.columns, _THREADS), (-1, n_repeats)) - loss(rows)
    found = pd.DataFrame(
        {"importance": rises.mean(axis=1), "std": rises.std(axis=1)}, pd.Index(recipe.columns, name="column")
    )
    return found.sort_values("importance", ascending=False, kind="stable")
