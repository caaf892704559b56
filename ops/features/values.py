"""Reading pandas columns of any dtype as numbers, dates or levels."""

from __future__ import annotations

import contextlib
import datetime
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from ..arrow import pc
from ..jit import kernel
from ..memory import read_only
from .alphabet import Alphabet
from .counts import Counts

MISSING = "<missing>"  # The name of a missing value's own level.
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


@dataclass(frozen=True)
class Levels:
    """A column of categories. Each is known by its spelling, so 7, 7.0 and "7" are one level."""

    values: pa.Array  # Distinct strings.
    codes: np.ndarray  # Signed integers; -1 for a missing value.
    kind: str = "str"  # What the values were: bool, int, float or str; or "" if there are none.

    def __len__(self) -> int:
        return len(self.codes)

    def __sizeof__(self) -> int:
        return self.values.nbytes + self.codes.nbytes

    @classmethod
    def of(cls, column: Any) -> Levels:
        if isinstance(column.dtype, pd.StringDtype):
            encoded = pa.chunked_array(pa.array(column)).dictionary_encode().combine_chunks()
            values = encoded.dictionary.cast(pa.large_string())
            return cls(
                values, _narrowed(encoded.indices.fill_null(-1).to_numpy(), len(values)), "str" if len(values) else ""
            )
        codes, distinct = pd.factorize(column)
        spellings, kind = spell(distinct)
        return cls(spellings, _narrowed(codes, len(spellings)), kind).respelled(lambda values: values, kind)

    def respelled(self, change: Callable[[pa.Array], pa.Array], kind: str = "str") -> Levels:
        """With other spellings, which need not be distinct."""
        encoded = change(self.values).cast(pa.large_string()).dictionary_encode()
        is_distinct = len(encoded.dictionary) == len(self.values)
        codes = self.codes if is_distinct else self.look_up(encoded.indices.to_numpy(), -1)
        return Levels(encoded.dictionary, codes, kind)

    def look_up(self, table: np.ndarray, missing: int, out: np.ndarray | None = None) -> np.ndarray:
        """For each row, the table's entry for its level."""
        out = np.empty(len(self), np.int32) if out is None else out
        _look_up(read_only(self.codes), np.append(table, missing).astype(np.int32), out)
        return out

    def count(self, weights: np.ndarray | None = None) -> Counts:
        return Counts(self.values, np.bincount(self.codes + 1, weights, len(self.values) + 1)[1:])

    def decode(self) -> pa.Array:
        return self.values.take(pa.array(self.codes, mask=self.codes < 0))


def _narrowed(codes: np.ndarray, n_values: int) -> np.ndarray:
    """A whole table's codes are held at once, before they become columns."""
    return codes.astype(np.min_scalar_type(-n_values - 2))


@kernel
def _look_up(codes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(codes)):
        out[row] = table[codes[row]]


def spell(distinct: Any) -> tuple[pa.Array, str]:
    """The spellings of values that are not missing, and their kind as in `Levels`."""
    values = pd.Index(np.asarray(distinct), tupleize_cols=False).infer_objects()
    kind = {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(values.dtype.kind, "str") if len(values) else ""
    if kind == "int" or isinstance(values.dtype, pd.StringDtype):
        return pa.array(values).cast(pa.large_string()), kind
    return pa.array(
        [_spell_one(value) for value in values.to_numpy(object if kind == "str" else None)], pa.large_string()
    ), kind


def _spell_one(value: Any) -> str:
    if isinstance(value, list | dict | set | np.ndarray):
        raise TypeError(f"A category cannot be a {type(value).__name__}.")
    return (
        str(int(value))
        if isinstance(value, float | np.floating) and float(value).is_integer()
        else _without_midnight(value)
    )


def _without_midnight(value: Any) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)


def find_ids(levels: Levels, alphabet: Alphabet, kind: str, name: str) -> np.ndarray:
    """The id of each distinct value, or -1, in an alphabet that was made from values of some kind.

    One file may have text where another has only numbers or booleans. Then levels are matched by what they stand for.
    """
    if levels.kind == kind or {levels.kind, kind} == {"int", "float"} or not (kind and levels.kind):
        return alphabet.ids(levels.values)
    meanings = defaultdict(list)
    for spelling, id in alphabet.id_of.items():
        meanings[_meaning(spelling)].append(id)
    found = [meanings.get(_meaning(spelling), [-1]) for spelling in levels.values.to_pylist()]
    if rivals := next((alphabet.values.take(ids).to_pylist() for ids in found if len(ids) > 1), None):
        raise ValueError(f"The column {name!r} now holds numbers, which cannot tell {rivals} apart. Read it as text.")
    return np.array(found, np.int32).ravel()


def _meaning(spelling: str) -> Any:
    for parse in (int, float):
        with contextlib.suppress(ValueError):
            return parse(spelling)
    return {"true": 1, "false": 0}.get(spelling.lower(), spelling)


def common_kind(left: str, right: str) -> str:
    kinds = {left, right} - {""}
    return "float" if kinds == {"int", "float"} else "str" if len(kinds) > 1 else left or right


def unspell(spellings: pa.Array, kind: str) -> np.ndarray:
    """The values that were spelled."""
    if kind == "bool":
        return pc.equal(spellings, "True").to_numpy(zero_copy_only=False)
    if kind == "int":
        return np.array([int(spelling) for spelling in spellings.to_pylist()])
    return spellings.cast(pa.float64() if kind == "float" else pa.large_string()).to_numpy(zero_copy_only=False)
