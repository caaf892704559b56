"""Applying another library's fitted model to a Dask collection."""

from __future__ import annotations

import threading
from typing import Any

import cloudpickle
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from ..topology.chunks import Chunks
from ..topology.tasks import Sealed
from ..topology.threads import Threads
from .inputs.lazy import map_blocks, map_frames
from .models import TableModel


def predict_with(model: Any, table: Any, method: str = "predict", *, meta: Any = None) -> Any:
    """Apply a fitted scikit-learn-style model to each partition.

    The model goes to each worker once, and each thread has a copy of its own, so it need not be thread-safe.

    Parameters
    ----------
    model : object
        If it has ``feature_names_in_``, it is given those columns in that order.
    table : Dask or pandas dataframe or series, or Dask array
    method : str
    meta : pandas series or dataframe, optional
        The form of the result. By default: labels or floats for ``predict``, a column for each class for
        ``predict_proba`` and the like, and ``get_feature_names_out()`` for ``transform``.

    Returns
    -------
    A lazy collection with the input's index for Dask input, or else an array.
    """
    if not callable(getattr(model, method, None)):
        raise TypeError(f"{type(model).__name__} has no method {method!r}.")
    if isinstance(model, TableModel):
        return getattr(model, method)(table)
    names = getattr(model, "feature_names_in_", None)
    if isinstance(table, pd.DataFrame | dd.DataFrame) and names is not None:
        if absent := [name for name in names if name not in table.columns]:
            raise ValueError(f"The table has no column {absent[0]!r}, which the model was fitted with.")
        table = table[list(names)]
    meta = _guess_meta(model, method) if meta is None else meta.iloc[:0]
    apply = _PerThread(cloudpickle.dumps(model), method, meta, names is None and hasattr(model, "n_features_in_"))
    if isinstance(table, da.Array):
        return map_blocks(table, apply.to_block, meta.to_numpy())
    if isinstance(table, dd.DataFrame | dd.Series):
        return map_frames(table, apply, meta.set_axis(table._meta.index))
    if not isinstance(table, pd.DataFrame | pd.Series):
        return apply.to_array(table)
    return np.concatenate(Chunks.pin(table, Threads()).map(apply.to_array).compute())


def _guess_meta(model: Any, method: str) -> Any:
    classes = getattr(model, "classes_", None)
    if method == "transform" and hasattr(model, "get_feature_names_out"):
        return pd.DataFrame(columns=model.get_feature_names_out(), dtype=float)
    if classes is None or (method == "decision_function" and len(classes) == 2):
        return pd.Series(dtype=float, name="prediction")
    return (
        pd.Series(classes, name="prediction")[:0] if method == "predict" else pd.DataFrame(columns=classes, dtype=float)
    )


class _PerThread:
    def __init__(self, pickled: bytes, method: str, meta: Any, wants_array: bool) -> None:
        self._pickled, self._method, self._meta, self._wants_array = pickled, method, meta, wants_array
        self._own = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return _PerThread, (self._pickled, self._method, self._meta, self._wants_array)

    def to_array(self, rows: Any) -> np.ndarray:
        if not rows.shape[0]:
            return self._meta.to_numpy()
        if not hasattr(self._own, "model"):
            self._own.model = Sealed.open(self._pickled)
        rows = rows.to_numpy() if self._wants_array and isinstance(rows, pd.DataFrame) else rows
        result = getattr(self._own.model, self._method)(rows)
        return result.toarray() if hasattr(result, "toarray") else np.asarray(result)

    def to_block(self, rows: Any) -> np.ndarray:
        """For a lazy result, whose form was promised beforehand."""
        result = self.to_array(rows)
        result = result[:, 0] if result.shape[1:] == (1,) and self._meta.ndim == 1 else result
        if result.shape[1:] != self._meta.shape[1:]:
            raise ValueError(f"{self._method} gave an array of shape {result.shape}. Describe its columns with meta.")
        return result

    def __call__(self, rows: Any) -> Any:
        result = self.to_block(rows)
        if self._meta.ndim == 1:
            return pd.Series(result, rows.index, self._meta.dtype, self._meta.name)
        return pd.DataFrame(result, rows.index, self._meta.columns).astype(self._meta.dtypes)
