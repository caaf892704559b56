"""A table of predictions, as CSV, TSV or Parquet."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from fsspec.utils import infer_compression

from ..arrow import concatenate, pc
from ..formats.files import reading
from .parts import Part, copy_streams, open_stream
from .spelling import as_inert_cells, write_strings

_TEXT = pa.large_string()
_PARQUET = {".parquet", ".parq", ".pq"}
_OTHER_FORMATS = {".json", ".jsonl", ".ndjson", ".xls", ".xlsx", ".ods", ".feather", ".arrow", ".pkl", ".npy", ".cw"}
_HEADER = re.compile(rb'(^|[,\t])"?prediction"?([,\t]"?probability=|\r?$)')
_SIGNED_NUMBER = r"^ *(-[.,]?\d[\d.,]*([eE][-+]?\d+)?|\+\d{1,7}([.,]\d+)?)$"  # Not a telephone number.


def delimiter_for(path: Path) -> str | None:
    """By the suffix. Parquet has none."""
    is_compressed = infer_compression(path.name) is not None
    suffix = Path(path.stem if is_compressed else path.name).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"Predictions cannot be written as {suffix}. Name a .csv, .tsv or .parquet file.")
    if suffix not in _PARQUET:
        return "\t" if suffix == ".tsv" else ","
    if is_compressed:
        raise ValueError(f"Parquet compresses itself. Take {path.suffix} off the name.")
    return None


def column_names(classes: Iterable[Any]) -> list[str]:
    return ["prediction", *(f"probability={label}" for label in classes)]


def holds_predictions(path: Path) -> bool:
    """Whether a file's last columns are those of `column_names`."""
    try:
        if delimiter_for(path) is None:
            return bool(_HEADER.search(",".join(pyarrow.parquet.read_schema(path).names).encode()))
        with reading(path) as file:
            return bool(_HEADER.search(file.read(2**20).partition(b"\n")[0]))
    except (OSError, ValueError):
        return False


def write_rows(rows: pd.DataFrame, delimiter: str | None, is_first: bool, file: IO[bytes]) -> None:
    table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    if delimiter is None:
        with open_stream(file, table.schema) as stream:
            stream.write_table(table)
        return
    if is_first:
        _write_lines([pa.array([name]) for name in table.column_names], delimiter, file)
    for batch in table.to_batches(2**16):
        _write_lines(batch.columns, delimiter, file)


def join_rows(parts: Sequence[Part], delimiter: str | None, file: IO[bytes]) -> None:
    if delimiter is None:
        copy_streams(parts, file)
        return
    for part in parts:
        part.move_to(file)


def _write_lines(columns: Sequence[pa.Array], delimiter: str, file: IO[bytes]) -> None:
    """Arrow's own writer would quote every string, and so turn a copied 12 into "12"."""
    pieces = [piece for column in columns for piece in (_spell(column, delimiter).fill_null(""), delimiter)]
    write_strings(concatenate(*pieces[:-1], "\n"), file)


def _spell(values: pa.Array, delimiter: str) -> pa.Array:
    if pa.types.is_floating(values.type):
        return _spell_floats(values)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(values.cast(_TEXT), r" 00:00:00(?:\.0+)?$|\.0+(\D|$)", r"\1")
    if pa.types.is_nested(values.type):
        values = pa.array([_as_json(value) for value in values.to_pylist()], _TEXT)
    return values.cast(_TEXT) if pa.types.is_primitive(values.type) else _as_cells(values.cast(_TEXT), delimiter)


def _spell_floats(values: pa.Array) -> pa.Array:
    """Whole ones have no exponent: they may be integers from a column with gaps."""
    spelled, wide = values.cast(_TEXT), values.cast(pa.float64())
    is_whole = pc.and_(pc.equal(wide, pc.floor(wide)), pc.less(pc.abs(wide), 2.0**63))
    if not is_whole.true_count:
        return spelled
    return pc.coalesce(pc.if_else(is_whole, wide, None).cast(pa.int64()).cast(_TEXT), spelled)


def _as_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, default=str)


def _as_cells(texts: pa.Array, delimiter: str) -> pa.Array:
    """Inert in a spreadsheet, as a number is anyway, and quoted where that is needed."""
    encoded = texts.dictionary_encode()  # Labels are few.
    texts = encoded.dictionary
    texts = pc.if_else(pc.match_substring_regex(texts, _SIGNED_NUMBER), texts, as_inert_cells(texts))
    quoted = concatenate('"', pc.replace_substring(texts, '"', '""'), '"')
    # A spreadsheet may split at other delimiters than ours, and then find a formula at the start of a cell.
    needs_quotes = pc.match_substring_regex(texts, rf'["{delimiter};\t\r\n]|, *[-=+@]')
    return pc.if_else(needs_quotes, quoted, texts).take(encoded.indices)
