"""The forms that a table, a target, weights and offsets may be given in, each brought to one."""

from __future__ import annotations

import os
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.utils.validation import check_array, column_or_1d

from ...ops.features.matrices import as_frame
from ...ops.features.values import OFFSET, TARGET, WEIGHT
from ...topology.tasks import task
from .lazy import row_bands

ARGUMENTS = {TARGET: "The target", WEIGHT: "sample_weight", OFFSET: "offset"}


def as_named_frame(X: Any) -> tuple[Any, bool]:
    """A pandas or Dask frame with strings for names, and whether it came with names."""
    if isinstance(X, str | os.PathLike):
        raise TypeError("Expected a table, not a string or path. Use read_table(path) for a file.")
    if type(X) is dict:
        raise TypeError("Expected a table, not a dict. Make it a pandas DataFrame.")
    if isinstance(X, pd.Series | dd.Series):
        X = X.to_frame("x0" if X.name is None else X.name)
    if isinstance(X, pd.DataFrame | dd.DataFrame):
        names = [str(name) for name in X.columns.tolist()]
        if len(set(names)) < len(names):
            raise ValueError(f"The table has several columns named {max(names, key=names.count)!r}. Rename them.")
        if names == X.columns.tolist():
            return X, True
        return X.set_axis(names, axis=1) if isinstance(X, pd.DataFrame) else X.rename(columns=str), True
    if isinstance(X, da.Array):
        if not is_sparse(X):
            return dd.from_dask_array(X, numbered(int(X.shape[-1]))), False
        blocks: Any = [task(as_frame, band) for band, _ in row_bands(X)]
        return dd.from_delayed(blocks, as_frame((0, 1))), False
    if is_sparse(X):
        return as_frame(check_array(X, accept_sparse="csr", ensure_all_finite=False)), False  # pyright: ignore
    array: Any = check_array(X, dtype=object if isinstance(X, list | tuple) else None, ensure_all_finite=False)  # pyright: ignore
    return pd.DataFrame(array, columns=pd.Index(numbered(array.shape[1])), copy=False).infer_objects(), False


def is_sparse(X: Any) -> bool:
    return scipy.sparse.issparse(getattr(X, "_meta", X))


def numbered(n_columns: int) -> list[str]:
    return [f"x{j}" for j in range(n_columns)]


def as_extra(value: Any, key: str, frame: Any, has_names: bool) -> Any:
    """A column's name, a Dask series with the frame's partitions, or something in memory."""
    if isinstance(value, str) or (isinstance(value, int) and has_names):
        return str(value)
    if isinstance(value, pd.DataFrame | dd.DataFrame) and len(value.columns) == 1:
        value = value[value.columns[0]]
    if isinstance(value, dd.Series) and value.npartitions == getattr(frame, "npartitions", None) and has_names:
        return value
    value = value.compute() if isinstance(value, dd.Series | da.Array) else value
    if isinstance(value, pd.Series):
        return value if has_names else value.reset_index(drop=True).array
    return column_or_1d(np.asarray(value), warn=True, input_name=ARGUMENTS[key])


def name_of(extra: Any) -> str | None:
    name = extra if isinstance(extra, str) else getattr(extra, "name", None)
    return None if name is None else str(name)
