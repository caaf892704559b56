"""JSON Lines: a block of objects as columns. Arrow reads it if each key keeps to one type, and Python if not."""

import contextlib
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.json

from ..arrow import pc
from .blocks import BadRow
from .cells import TEXT
from .profiles import is_long


class JsonLines(NamedTuple):
    """The counterpart of ``Delimited``, for a format with no header and no dialect."""

    start: int = 0
    delimiter: str = ""
    unnamed: frozenset[str] = frozenset()

    def end_of_rows(self, data: bytes) -> int:
        return data.rfind(b"\n") + 1

    def survey(self, data: bytes) -> tuple[pa.Table, Collection[str]]:
        """Every column, and the names of those that hold only strings."""
        with contextlib.suppress(pa.ArrowException):
            table = _read_with_arrow(data, None)
            # Arrow takes strings for timestamps, and integers past 64 bits for floats.
            if any(pa.types.is_timestamp(leaf.type) for leaf in _leaves(table.columns)):
                table = _read_with_arrow(data, pa.schema(_without_dates(pa.struct(table.schema))))
            if not any(pa.types.is_floating(leaf.type) and is_long(leaf) for leaf in _leaves(table.columns)):
                strings = [field.name for field in table.schema if field.type in (pa.string(), pa.null())]
                return table.cast(pa.schema(map(_as_cells, table.schema))), strings
        records = list(_records(data))
        columns = {key: [record.get(key) for record in records] for key in {k: None for r in records for k in r}}
        strings = [key for key, values in columns.items() if all(isinstance(value, str | None) for value in values)]
        return pa.table({key: _infer(values) for key, values in columns.items()}), strings

    def read(self, data: bytes, schema: pa.Schema, rows: int, plain: Mapping[str, pa.DataType]) -> pa.Table:
        """Some columns: as the types of ``schema``, or as cells where that takes parsing."""
        schema = pa.schema(map(_as_cells, schema))
        with contextlib.suppress(pa.ArrowException):
            return _read_with_arrow(data, schema)
        records = list(_records(data))
        columns = {field: [record.get(field.name) for record in records] for field in schema}
        return pa.table(
            {
                field.name: pa.array(values, field.type) if pa.types.is_nested(field.type) else _cells(values)
                for field, values in columns.items()
            }
        )


def _read_with_arrow(data: bytes, schema: pa.Schema | None) -> pa.Table:
    if not data[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise pa.ArrowInvalid("Not an object.")  # Some versions crash on a leading null.
    if not data.isascii():
        data.decode()
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    parsing = pyarrow.json.ParseOptions(
        explicit_schema=schema, unexpected_field_behavior="infer" if schema is None else "ignore"
    )
    table = pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
    table.validate()  # Lists that start with null can come out malformed.
    return table


def _records(data: bytes) -> Iterator[dict[str, Any]]:
    offset = 0
    for line in data.split(b"\n"):
        if text := line.decode("utf-8-sig").strip():
            try:
                record = json.loads(text)
            except json.JSONDecodeError:
                record = None
            if not isinstance(record, dict):
                raise BadRow(offset, "is not a JSON object. JSON Lines has one whole object on each line")
            yield record
        offset += len(line) + 1


def _infer(values: list[Any]) -> pa.Array:
    if any(isinstance(value, list | dict) for value in values):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return _cells(values)


def _cells(values: list[Any]) -> pa.Array:
    texts = [value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False) for value in values]
    return pa.array(texts, TEXT)


def _as_cells(field: pa.Field) -> pa.Field:
    return field.with_type(TEXT) if field.type == pa.string() or pa.types.is_timestamp(field.type) else field


def _leaves(columns: list[Any]) -> Iterator[Any]:
    for column in columns:
        if pa.types.is_struct(column.type):
            yield from _leaves(column.flatten())
        elif pa.types.is_list(column.type):
            yield from _leaves([pc.list_flatten(column)])
        else:
            yield column


def _without_dates(type: pa.DataType) -> Any:
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_without_dates(field.type)) for field in type])
    if pa.types.is_list(type):
        return pa.list_(_without_dates(type.value_type))
    return pa.string() if pa.types.is_timestamp(type) else type
