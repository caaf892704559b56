"""The kinds of text input that estimators take."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd

from ...ops.text.column import batches
from ...topology.chunks import Chunks
from ...topology.schedulers import Scheduler
from ...topology.threads import Threads
from .lazy import map_frames


class Pinnable(NamedTuple):
    """Texts that pin themselves."""

    pin: Callable[[Scheduler], Chunks]


def as_column(texts: Any) -> Any:
    """A Dask series, a pandas series, or some other iterable of rows."""
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError("Expected many texts, not one string or path. Use read_text(path) for a file, or [text].")
    if isinstance(texts, pd.DataFrame | dd.DataFrame):
        if len(texts.columns) != 1:
            raise TypeError(f"Expected one column of text, but the frame has {list(texts.columns)}. Select one.")
        return texts[texts.columns[0]]
    if isinstance(texts, np.ndarray) and texts.shape[1:] == (1,):  # A column, as scikit-learn passes one.
        return texts[:, 0]
    if isinstance(texts, Mapping) or not isinstance(texts, Iterable):
        raise TypeError(f"Expected a series or an iterable of texts or token lists, not {type(texts).__name__}.")
    return texts


def pin_column(texts: Any, scheduler: Scheduler) -> Chunks:
    if isinstance(texts, Pinnable):
        return texts.pin(scheduler)
    column = as_column(texts)
    if isinstance(column, pd.Series | dd.Series):
        return Chunks.pin(column, scheduler)
    return Chunks(scheduler.put(batches(column), spill=True), scheduler)


def map_rows(function: Callable[[Any], np.ndarray], column: Any, names: np.ndarray) -> Any:
    """Apply a function from a chunk of rows to a float32 matrix: lazily for Dask input, or else here and now."""
    if isinstance(column, dd.Series):
        meta = pd.DataFrame(np.zeros((0, len(names)), np.float32), column._meta.index, names)
        return map_frames(column, functools.partial(_as_frame, function=function, names=list(names)), meta)
    results = pin_column(column, Threads()).map(function).compute()
    return results[0] if len(results) == 1 else np.concatenate(results)


def _as_frame(rows: pd.Series, function: Callable[[Any], np.ndarray], names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(function(rows), rows.index, pd.Index(names), copy=False)
