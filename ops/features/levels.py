"""A column of categories, each known by its spelling."""

from __future__ import annotations

import contextlib
import datetime
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrow import pc
from ..jit import kernel
from ..memory import optional, read_only
from .alphabet import Alphabet
from .counts import Counts

MISSING = "<missing>"  # The name of a missing value's own level.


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
        counts = np.zeros(len(self.values) + 1)
        _count(read_only(self.codes), optional(weights), counts)
        return Counts(self.values, counts[:-1].astype(np.int64) if weights is None else counts[:-1])

    def decode(self) -> pa.Array:
        return self.values.take(pa.array(self.codes, mask=self.codes < 0))


def _narrowed(codes: np.ndarray, n_values: int) -> np.ndarray:
    """A whole table's codes are held at once, before they become columns."""
    return codes.astype(np.min_scalar_type(-n_values - 2))


@kernel
def _look_up(codes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(codes)):
        out[row] = table[codes[row]]


@kernel
def _count(codes: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    """NumPy's bincount would first widen the codes, and holds the GIL."""
    for row in range(len(codes)):
        counts[codes[row]] += weights[row] if len(weights) else 1.0


def spell(distinct: Any) -> tuple[pa.Array, str]:
    """The spellings of values that are not missing, and their kind as in `Levels`."""
    values = pd.Index(np.asarray(distinct), tupleize_cols=False).infer_objects()
    kind = {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(values.dtype.kind, "str") if len(values) else ""
    if kind == "int" or isinstance(values.dtype, pd.StringDtype):
        return pa.array(values).cast(pa.large_string()), kind
    spellings = [_spell_one(value) for value in values.to_numpy(object if kind == "str" else None)]
    return pa.array(spellings, pa.large_string()), kind


def _spell_one(value: Any) -> str:
    if isinstance(value, list | dict | set | np.ndarray):
        raise TypeError(f"A category cannot be a {type(value).__name__}.")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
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
