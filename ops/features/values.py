"""Reading pandas columns of any dtype as numbers or dates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

# A chunk has these columns if the run has a target, weights or offsets, wherever they came from.
TARGET, WEIGHT, OFFSET = "(target)", "(sample_weight)", "(offset)"
NO_ZONE, ANY_ZONE = "no", "any"

_KINDS_OF_OBJECTS = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "timedelta"], "number"),
    **dict.fromkeys(["datetime", "datetime64", "date"], "date"),
    **dict.fromkeys(["string", "empty", "mixed-integer", "time"], "string"),
    "boolean": "boolean",
}
_KINDS_OF_DTYPES = {**dict.fromkeys("iufm", "number"), "b": "boolean", "M": "date", "U": "string"}


def kind_of(column: pd.Series) -> str:
    """One of number, boolean, date, string, category, list and other. Only an object column's values matter."""
    dtype: Any = column.dtype
    if types.is_object_dtype(dtype):
        present = column.dropna()
        if len(present) and isinstance(present.iloc[0], list | tuple | set | np.ndarray):
            return "list"
        found = types.infer_dtype(present)
        return _KINDS_OF_OBJECTS.get(found, "string" if any(isinstance(x, str) for x in present) else "other")
    if isinstance(dtype, pd.ArrowDtype):
        if pa.types.is_decimal(arrow := dtype.pyarrow_dtype):
            return "number"
        if isinstance(arrow, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            return "other" if pa.types.is_nested(arrow.value_type) or pa.types.is_floating(arrow.value_type) else "list"
        if pa.types.is_dictionary(arrow) or pa.types.is_null(arrow) or pa.types.is_time(arrow):
            return "category"
    if isinstance(dtype, pd.CategoricalDtype | pd.PeriodDtype):
        return "category"
    return "string" if isinstance(dtype, pd.StringDtype) else _KINDS_OF_DTYPES.get(dtype.kind, "other")


def as_numbers(frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Some columns, row by row, in the narrowest of uint8, float32 and float64 that loses nothing. NaN is missing."""
    block: Any = frame[list(names)] if len(names) > 1 else frame[names[0]]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(np.ravel(block.dtypes))):
        values = block.to_numpy().reshape(len(frame), len(names))
        values = values.astype(np.float64) if values.dtype == object else values  # Booleans beside numbers.
    else:
        values = np.stack([_as_floats(frame[name], name) for name in names]).T
    if values.dtype in (np.uint8, np.bool_):
        return np.ascontiguousarray(values, np.uint8)
    with np.errstate(over="ignore"):
        narrow = np.ascontiguousarray(values, np.float32) if _may_be_narrow(values[:8]) else None
    if values.dtype.kind == "f" and np.isinf(values).any():
        name = names[int(np.isinf(values).any(axis=0).argmax())]
        raise ValueError(f"The column {name!r} holds infinity. Replace it by a number, or by NaN if it is missing.")
    if narrow is not None and (values.dtype == np.float32 or _is_exact(narrow, values)):
        return narrow
    return np.ascontiguousarray(values, np.float64)


def _may_be_narrow(head: np.ndarray) -> bool:
    return np.array_equal(head.astype(np.float32), head, equal_nan=True)


def _is_exact(narrow: np.ndarray, values: np.ndarray) -> bool:
    if values.dtype.kind == "f":
        return bool(((narrow == values) | np.isnan(narrow)).all())
    return max(-narrow.min(initial=0), narrow.max(initial=0)) < 2**24


def _as_floats(column: Any, name: str) -> np.ndarray:
    if not column.notna().any():
        return np.full(len(column), np.nan)
    try:
        if column.dtype.kind == "m" or types.infer_dtype(column) == "timedelta":
            column = pd.to_timedelta(column).dt.total_seconds()
        if isinstance(column.dtype, pd.StringDtype):  # Dask turns a column of objects into strings.
            column = column.replace({"True": "1", "False": "0"})
        if column.dtype.kind in "cM":
            raise ValueError(f"its type is {column.dtype}")
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"The column {name!r} must hold numbers: {error}") from error


def as_dates(column: Any, name: str, zone: str) -> pd.DatetimeIndex:
    """On the clock of a time zone. `NO_ZONE` takes only times without one; `ANY_ZONE` reads others in UTC."""
    try:
        if kind_of(column) == "number" and column.notna().any():
            raise ValueError("it holds numbers")
        parsed = column if column.dtype.kind == "M" else pd.to_datetime(column, format="ISO8601", utc=zone == ANY_ZONE)
        dates = pd.DatetimeIndex(parsed)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The column {name!r} must hold dates: {str(error).splitlines()[0]}") from error
    if zone != ANY_ZONE and (zone == NO_ZONE) != (dates.tz is None) and dates.notna().any():
        raise ValueError(f"The column {name!r} had {zone} time zone in training, but now has {dates.tz or 'none'}.")
    return dates.tz_convert(None if zone in (ANY_ZONE, NO_ZONE) else zone) if dates.tz else dates
