"""Arrow columns as pandas frames whose dtypes are settled beforehand, and so are the same in every partition."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa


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
        return Column(type, pa.array([], type).to_pandas().dtype)
    return Column(type, pd.ArrowDtype(type))


def read_frame(pieces: Sequence[Piece], columns: Mapping[str, Column], start: int) -> pd.DataFrame:
    """The rows of some pieces, numbered from ``start``."""
    parts = [piece.read(columns) for piece in pieces if columns]
    data = {name: _to_pandas([part[name] for part in parts], column) for name, column in columns.items()}
    return pd.DataFrame(data, index=pd.RangeIndex(start, start + sum(piece.rows for piece in pieces)))


def _to_pandas(parts: list[Any], column: Column) -> Any:
    # The survey has ruled out lost digits, except where the user asked for floats.
    safe = not pa.types.is_floating(column.type)
    chunks = (chunk for part in parts for chunk in (part.chunks if isinstance(part, pa.ChunkedArray) else [part]))
    values = pa.chunked_array([chunk.cast(column.type, safe=safe) for chunk in chunks], column.type)
    return values.to_numpy() if isinstance(column.dtype, np.dtype) else column.dtype.__from_arrow__(values)
