"""Parquet files by row groups, with their columns' dtypes settled from the footers."""

import contextlib
import functools
import math
import re
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..formats.extents import Extent, group
from ..formats.files import reading
from .cells import TEXT, TYPES
from .frames import Column, column_of
from .profiles import EXACT_IN_FLOAT, is_long

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_BYTES_PER_CELL = 8
_BATCH_ROWS = 2**14
_MOST_SLICES = 32


class RowGroups(NamedTuple):
    """Some rows of some row groups: all of them, unless one group is too large."""

    file: Extent
    numbers: list[int]
    span: range
    size: int

    @property
    def rows(self) -> int:
        return len(self.span)

    def read(self, columns: Mapping[str, Column]) -> dict[str, Any]:
        with reading(self.file.source) as stream:
            parquet = pq.ParquetFile(stream, metadata=_metadata(self.file), pre_buffer=False, buffer_size=2**18)
            stored = [name for name in parquet.schema_arrow.names if name in columns]
            table = pa.Table.from_batches(self._batches(parquet, stored))
        keys = {name: pa.repeat(pa.scalar(cell, TEXT), self.rows) for name, cell in _folder_keys(self.file).items()}
        return {name: table[name] if name in stored else keys[name] for name in columns}

    def _batches(self, parquet: pq.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in parquet.iter_batches(min(self.rows, _BATCH_ROWS), self.numbers, names, use_threads=False):
            if start + len(batch) > self.span.start:
                yield batch[max(self.span.start - start, 0) : self.span.stop - start]
            if (start := start + len(batch)) >= self.span.stop:
                return


class Footer(NamedTuple):
    """What a file says of itself."""

    schema: pa.Schema
    keys: dict[str, str | None]  # The columns that only the names of its folders hold.
    with_gaps: set[str]
    long: set[str]
    pieces: list[RowGroups]

    @property
    def names(self) -> list[str]:
        return [*self.schema.names, *self.keys]


def read_footer(file: Extent, size: int) -> Footer:
    metadata = _metadata(file)
    fields = [field for field in metadata.schema.to_arrow_schema() if not _UNNAMED_INDEX.fullmatch(field.name)]
    schema = pa.schema((field.name, _plain(field.type)) for field in fields)
    keys = {name: cell for name, cell in _folder_keys(file).items() if name not in schema.names}
    with_gaps, long = _gaps_and_long(metadata, schema)
    pieces = _cut(file, metadata, _row_bytes(metadata, schema, with_gaps), size)
    return Footer(schema, keys, with_gaps, long, list(pieces))


def choose_columns(files: Sequence[Extent], footers: Sequence[Footer]) -> dict[str, Column]:
    schema = footers[0].schema
    for file, footer in zip(files, footers, strict=True):
        try:
            schema = pa.unify_schemas([schema, footer.schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"{file.path} and the files before it differ in a column's type: {error}") from None
    with_gaps = {name for footer in footers for name in footer.with_gaps}
    long = {name for footer in footers for name in footer.long}
    for name in long:
        if pa.types.is_floating(schema.field(name).type):
            raise ValueError(f"Column {name!r} has floats in some files, and in others integers too long for floats.")
    stored = {f.name: column_of(f.type, has_gaps=f.name in with_gaps, is_long=f.name in long) for f in schema}
    return stored | {name: _key_column([footer.keys.get(name) for footer in footers]) for name in footers[0].keys}


@functools.lru_cache(8)
def _metadata(file: Extent) -> pq.FileMetaData:
    """Kept, because a footer grows with its file: parsing it for each partition would take quadratic time."""
    with reading(file.source) as stream:
        try:
            return pq.read_metadata(stream)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{file.path} is not a whole Parquet file: {error}") from None


def _row_bytes(metadata: pq.FileMetaData, schema: pa.Schema, with_gaps: set[str]) -> int:
    """About what a row takes in memory. Narrow numbers, such as pixels, stay narrow unless gaps make them floats."""
    widths = [f.type.byte_width for f in schema if _is_number(f.type) and f.name not in with_gaps]
    return sum(widths) + (metadata.num_columns - len(widths)) * _BYTES_PER_CELL


def _is_number(type: pa.DataType) -> bool:
    return pa.types.is_integer(type) or pa.types.is_floating(type)


def _cut(file: Extent, metadata: pq.FileMetaData, row_bytes: int, size: int) -> Iterator[RowGroups]:
    """Small row groups are joined, and very large ones sliced.

    A slice is reached only by decoding the rows before it in its group. So slices are few, and larger than ``size``.
    """
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    # A footer gives sizes as encoded, which for repetitive columns is far less than they take in memory.
    sizes = [max(one.total_byte_size, one.num_rows * row_bytes) for one in groups]
    for run in group(range(len(groups)), sizes, size):
        rows, total = sum(groups[i].num_rows for i in run), sum(sizes[i] for i in run)
        n = min(math.ceil(total / size / 3), _MOST_SLICES)
        yield from (RowGroups(file, run, range(rows * i // n, rows * (i + 1) // n), total // n) for i in range(n))


def _plain(type: pa.DataType) -> pa.DataType:
    """Categories would differ between partitions, and pandas holds dates and decimals as Python objects."""
    if pa.types.is_dictionary(type):
        return _plain(type.value_type)
    if pa.types.is_date(type):
        return TYPES["date"]
    return pa.float64() if pa.types.is_decimal(type) and type.scale > 0 else type


def _gaps_and_long(metadata: pq.FileMetaData, schema: pa.Schema) -> tuple[set[str], set[str]]:
    """The columns that may have missing values, and those that may have integers too long for floats."""
    with_gaps, long = set(), set()
    for name, statistics in _statistics(metadata, schema):
        if statistics is None or not statistics.has_null_count:
            with_gaps.add(name)
            long |= {name} if schema.field(name).type in (pa.int64(), pa.uint64()) else set()
            continue
        if statistics.null_count:
            with_gaps.add(name)
        if statistics.has_min_max and max(-statistics.min, statistics.max) >= EXACT_IN_FLOAT:
            long.add(name)
    return with_gaps, long


def _statistics(metadata: pq.FileMetaData, schema: pa.Schema) -> Iterator[tuple[str, Any]]:
    """For each row group, those of the columns whose dtype depends on their values."""
    names = {f.name for f in schema if pa.types.is_integer(f.type) or f.type in (pa.bool_(), pa.null())}
    places = {i: name for i in range(metadata.num_columns) if (name := metadata.schema.column(i).path) in names}
    for row_group in map(metadata.row_group, range(metadata.num_row_groups)):
        if row_group.num_rows:
            yield from ((name, row_group.column(i).statistics) for i, name in places.items())


def _folder_keys(file: Extent) -> dict[str, str | None]:
    """The columns in a path such as ``year=2013/part-0.parquet``."""
    pairs = re.findall(r"(?<![^/])(\w+)=([^/]*)/", file.path)
    return {name: None if cell == "__HIVE_DEFAULT_PARTITION__" else urllib.parse.unquote(cell) for name, cell in pairs}


def _key_column(keys: list[str | None]) -> Column:
    """Integers if Arrow's cast gives back the folders' names, and else text."""
    cells = pa.array(keys, TEXT)
    with contextlib.suppress(pa.ArrowInvalid):
        if (numbers := cells.cast(pa.int64())).cast(TEXT) == cells:
            return column_of(pa.int64(), has_gaps=None in keys, is_long=is_long(numbers))
    return column_of(TEXT, has_gaps=None in keys, is_long=False)
