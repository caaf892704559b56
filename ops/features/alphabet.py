"""A numbering of values."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrow import pc
from ..text.hashing import StringIndex


class Alphabet:
    """Distinct strings, or distinct integers, with the ids 0, 1, 2 and so on. It never changes.

    Examples
    --------
    >>> alphabet = Alphabet(["the", "cat"]).extended(["cat", "sat"])
    >>> alphabet.ids(pa.array(["sat", "dog", "the"]))
    array([ 2, -1,  0], dtype=int32)
    """

    def __init__(self, values: Iterable[Any], is_checked: bool = False) -> None:
        self.values = as_symbols(values)
        if is_checked:
            return
        if self.values.null_count:
            raise ValueError("A word or level is missing (None or NaN).")
        if len(pc.unique(self.values)) < len(self.values):
            repeated = next(
                entry["values"] for entry in pc.value_counts(self.values).to_pylist() if entry["counts"] > 1
            )
            raise ValueError(f"{repeated!r} occurs more than once.")

    def __len__(self) -> int:
        return len(self.values)

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values}

    @functools.cached_property
    def id_of(self) -> dict[Any, int]:
        return {value: i for i, value in enumerate(self.values.to_pylist())}

    @functools.cached_property
    def _index(self) -> Any:
        """Kept, since Arrow would hash the whole alphabet again for each chunk."""
        return StringIndex.of(self.values) if is_text(self.values.type) else pd.Index(self.values.to_numpy())

    def ids(self, values: pa.Array) -> np.ndarray:
        """Each value's id, or -1."""
        values = as_symbols(values)
        if values.type != self.values.type:
            return np.full(len(values), -1, np.int32)
        ids = self._index.get_indexer(values if is_text(values.type) else values.fill_null(0).to_numpy())
        if values.null_count:
            ids[np.asarray(values.is_null())] = -1
        return ids.astype(np.int32, copy=False)

    def extended(self, values: Iterable[Any]) -> Alphabet:
        """With the new values at the end, so that every id keeps its meaning."""
        return Alphabet(pc.unique(pa.concat_arrays([self.values, as_symbols(values)])), is_checked=True)


def as_symbols(values: Any) -> pa.Array:
    """Strings or integers, in the one Arrow type that each has here. Missing values stay missing."""
    try:
        array = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if is_text(array.type) or array.null_count == len(array):
            return array.cast(pa.large_string())
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):  # pandas' integers with gaps
            return array.cast(pa.int64())
    except (pa.ArrowException, OverflowError) as error:
        raise TypeError(f"Words must be all strings or all integers: {error}") from error
    raise TypeError(f"Words must be strings or integers, not {array.type}.")


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())
