"""Arrow columns as pandas frames whose dtypes are settled beforehand, and so are the same in every partition."""

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks


class Column(NamedTuple):
    type: pa.DataType
    dtype: Any


class Piece(Protocol):
    """Some neighbouring rows of one file."""

    @property
    def rows(self) -> int: ...

    @property
    def size(self) -> int:
        """Its share of a partition, in bytes."""
        ...

    def read(self, columns: Mapping[str, Column]) -> Mapping[str, pa.Array | pa.ChunkedArray]: ...


def column_of(type: pa.DataType, *, has_gaps: bool, is_long: bool) -> Column:
    """What pandas would make of a whole column, but with no Python objects and no rounded integers."""
    if pa.types.is_string(type) or pa.types.is_large_string(type) or pa.types.is_string_view(type):
        return Column(pa.large_string(), pd.StringDtype("pyarrow", na_value=np.nan))
    if pa.types.is_boolean(type):
        return Column(type, pd.BooleanDtype() if has_gaps else np.dtype(bool))
    if pa.types.is_integer(type) and has_gaps and is_long:
        return Column(type, pd.UInt64Dtype() if pa.types.is_unsigned_integer(type) else pd.Int64Dtype())
    if (pa.types.is_integer(type) and has_gaps) or pa.types.is_null(type):
        return Column(pa.float64(), np.dtype(np.float64))
    if pa.types.is_primitive(type) and not pa.types.is_time(type):
        return Column(type, _pandas_dtype(type))
    return Column(type, pd.ArrowDtype(type))


@functools.cache
def _pandas_dtype(type: pa.DataType) -> Any:
    return pa.array([], type).to_pandas().dtype


def read_frame(pieces: Sequence[Piece], columns: Mapping[str, Column], start: int) -> pd.DataFrame:
    """The rows of some pieces, numbered from ``start``."""
    parts = [piece.read(columns) for piece in pieces if columns]
    chunks = [_chunks([part[name] for part in parts], column.type) for name, column in columns.items()]
    index = pd.RangeIndex(start, start + sum(piece.rows for piece in pieces))
    blocks = list(_blocks(chunks, list(columns.values()), len(index)))
    return create_dataframe_from_blocks(blocks, index, pd.Index(list(columns)) if columns else pd.RangeIndex(0))


def _blocks(chunks: list[list[pa.Array]], columns: list[Column], rows: int) -> Iterator[tuple[Any, np.ndarray]]:
    """Arrays as pandas holds them, with their places: the columns of a NumPy dtype are the rows of one matrix."""
    places = collections.defaultdict(list)
    for i, (type, dtype) in enumerate(columns):
        if isinstance(dtype, np.dtype):
            places[dtype].append(i)
        else:
            yield dtype.__from_arrow__(pa.chunked_array(chunks[i], type)), np.array([i])
    for dtype, alike in places.items():
        matrix = np.empty((len(alike), rows), dtype)
        for row, i in zip(matrix, alike, strict=True):
            np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in chunks[i]] or [row], out=row)
        yield matrix, np.array(alike)


def _chunks(parts: list[Any], type: pa.DataType) -> list[pa.Array]:
    chunks = (chunk for part in parts for chunk in (part.chunks if isinstance(part, pa.ChunkedArray) else [part]))
    return [_as_type(chunk, type) for chunk in chunks]


def _as_type(values: pa.Array, type: pa.DataType) -> pa.Array:
    # The survey has ruled out lost digits, except where the user asked for floats.
    return values if values.type == type else values.cast(type, safe=not pa.types.is_floating(type))
