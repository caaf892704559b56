"""A table that is encoded once, for many passes."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from ..ops.design import Design
from ..ops.features.recipe import Reading
from ..ops.features.store import Entry, Publisher
from ..ops.features.values import TARGET
from ..ops.frame_task.views import Row, find_row
from ..topology.chunks import Chunks
from ..topology.schedulers import Scheduler, open_scheduler
from ..topology.tasks import task
from .encoder import FeatureEncoder
from .inputs.table import Table

Result = TypeVar("Result")


class EncodedTable:
    """A table in compact encoded form, kept on the workers, or in memory and past the budget on disk.

    Give it to `FrameTask.run` in place of a table, to make many passes without encoding again. Use it in a ``with``
    block, or call `close`.

    Parameters
    ----------
    table : Dask or pandas dataframe, or array
    target, sample_weight, offset : a column's name, or a series or array with the same rows; optional
    features : list, optional
        As for `FeatureEncoder`.
    encoder : FeatureEncoder, optional
        A fitted one, to use in place of fitting ``features`` on this table.

    Attributes
    ----------
    encoder : FeatureEncoder
    info : DataInfo

    Examples
    --------
    >>> import pandas as pd
    >>> with EncodedTable(pd.DataFrame({"x": [1, 2, 3], "y": [5, 6, 7]}), "y") as encoded:
    ...     row = encoded.row(2)
    >>> row.dense, row.response
    (array([1.]), 7.0)
    """

    def __init__(
        self,
        table: Any,
        target: Any = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        features: Sequence[Any] | None = None,
        encoder: FeatureEncoder | None = None,
    ) -> None:
        self.encoder, source = choose_encoder(features, encoder, table, target, sample_weight, offset)
        self._open(source)

    @classmethod
    def _of(cls, table: Table, encoder: FeatureEncoder, classify: bool | None = None) -> Self:
        """For a model, which has its own encoder. That is fitted unless it has been."""
        self = cls.__new__(cls)
        self.encoder = encoder
        self._open(table, classify)
        return self

    def _open(self, table: Table, classify: bool | None = None) -> None:
        with contextlib.ExitStack() as stack:
            self.scheduler: Scheduler = stack.enter_context(open_scheduler())
            if self.encoder.__sklearn_is_fitted__():
                recipe = self.encoder.info_.recipe
                self._readings = table.pin(recipe, self.scheduler).map(recipe.read).cache()
            else:
                self._readings = self.encoder._learn(table, self.scheduler, cache=True, classify=classify)
            self.info, self._store = self.encoder.info_, publish(self.encoder, self.scheduler)
            self.statistics, self.extras = self.encoder._fitted.statistics, set(table.extras)
            self._designs: tuple[Entry, Chunks] | None = None
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the encoded chunks."""
        self._designs = self._readings = None
        self._stack.close()

    def row(self, id: int) -> Row:
        """The row with a global id, which is its position in the table."""
        if not 0 <= id < self.offsets[-1]:
            raise IndexError(f"There is no row {id}: the table has {self.offsets[-1]:,} rows.")
        i = bisect.bisect_right(self.offsets, id) - 1
        return self.run(
            lambda chunks: self.scheduler.compute([task(find_row, chunks.parts[i], self.offsets[i], id)])[0]
        )

    @functools.cached_property
    def sizes(self) -> list[tuple[int, int, float]]:
        """Of each chunk: its rows in the table, those that were not skipped, and their weight."""
        return self.run(lambda chunks: chunks.map(_measure).compute())

    @functools.cached_property
    def offsets(self) -> list[int]:
        return list(itertools.accumulate((n_rows for n_rows, _, _ in self.sizes), initial=0))

    def run(self, job: Callable[[Chunks], Result]) -> Result:
        """A function of the chunks of `Design`. If the store is lost with a worker, it is called again."""
        if self._readings is None:
            raise ValueError("This EncodedTable has been closed.")
        return self._store.run("info", lambda entry: job(self._encoded(entry)))

    def _encoded(self, entry: Entry) -> Chunks:
        assert self._readings is not None
        if self._designs is None or self._designs[0] != entry:
            self._designs = entry, self._readings.convert(functools.partial(_encode, info=entry))
        return self._designs[1]


def choose_encoder(
    features: Sequence[Any] | None, encoder: FeatureEncoder | None, X: Any, *extras: Any
) -> tuple[FeatureEncoder, Table]:
    """The given encoder, which must be fitted, or else a new one; and the table for it."""
    if encoder is None:
        return FeatureEncoder(features), Table.of(X, *extras)
    if features is not None or not isinstance(encoder, FeatureEncoder):
        raise TypeError("Give either features or a fitted FeatureEncoder as encoder.")
    table = encoder._table(X, *extras)
    if TARGET in table.extras and encoder.info_.recipe.target is None:
        raise ValueError("The encoder does not know the target. Fit it with one: encoder.fit(table, target).")
    return encoder, table


def publish(encoder: FeatureEncoder, scheduler: Scheduler) -> Publisher:
    store = Publisher(scheduler)
    store.publish(statistics=encoder._fitted.statistics, info=encoder.info_)
    return store


def _encode(reading: Reading, info: Entry) -> Design:
    return info.get().encode(reading)


def _measure(design: Design) -> tuple[int, int, float]:
    return (
        len(design) + design.n_skipped,
        len(design),
        len(design) if design.weights is None else np.sum(design.weights),
    )
