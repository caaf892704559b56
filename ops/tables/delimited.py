"""CSV and TSV: a block of rows as columns of cells. A row that does not fit the header is an error."""

import contextlib
import csv
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..arrow import pc
from ..formats.extents import Extent
from ..formats.lines import decoding
from .blocks import BadRow, stream
from .cells import MARKERS, TEXT
from .layout import SAMPLE_ROWS, Layout, find_layout
from .options import Options

_SAMPLE_BYTES = 2**15
_FIELD_CHARACTERS = 2**31 - 1


class Delimited(NamedTuple):
    """How to split the blocks of one file."""

    layout: Layout
    options: Options

    @classmethod
    def open(cls, file: Extent, options: Options) -> Self:
        sample = _sample(file, options)
        csv.field_size_limit(max(csv.field_size_limit(), _FIELD_CHARACTERS))  # It has no setting for one reader.
        with decoding(file.path, options.encoding):
            if b"\0" in sample[:8]:
                raise UnicodeError("it holds zero bytes")
            return cls(find_layout(file.path, sample, options), options)

    @property
    def start(self) -> int:
        return self.layout.start

    @property
    def delimiter(self) -> str:
        return self.layout.dialect.delimiter

    @property
    def names(self) -> list[str]:
        given = self.layout.names
        return [name or f"column{i}" + "_" * (f"column{i}" in given) for i, name in enumerate(given)]

    @property
    def unnamed(self) -> set[str]:
        return set(self.names) - set(self.layout.names)

    def end_of_rows(self, data: bytes) -> int:
        return self.layout.dialect.end_of_rows(data)

    def survey(self, data: bytes) -> tuple[pa.Table, Collection[str]]:
        """Every column, checked; and the names of those that the format marks as strings."""
        if (offset := self.layout.dialect.find_stray_quote(data)) is not None:
            raise BadRow(
                offset, "has a quote that is not closed at the end of its field. To keep quotes, pass quote=''"
            )
        return self._split_all(data), ()

    def read(self, data: bytes, schema: pa.Schema, rows: int, plain: Mapping[str, pa.DataType]) -> pa.Table:
        """Some columns of a block that had so many ``rows`` in the survey. Cells, or else numbers if ``plain``."""
        as_cells = dict.fromkeys(schema.names, TEXT)
        try:
            table = self._split(data, {**as_cells, **plain})
        except pa.ArrowInvalid:  # A number needs rewriting after all: 1 200.
            table = self._split(data, as_cells)
        # Which rows are blank takes every column to tell.
        return table if len(table) == rows else self._split_all(data).select(schema.names)

    def _split_all(self, data: bytes) -> pa.Table:
        return _without_blank_rows(self._split(data, dict.fromkeys(self.names, TEXT)))

    def _split(self, data: bytes, types: dict[str, pa.DataType]) -> pa.Table:
        if not data or data.isspace() or not types:
            return pa.schema(types).empty_table()
        if not data.isascii():
            data.decode()  # One check here is quicker than Arrow's for each cell, and tells the reason.
        # Arrow has one list of missing cells for all columns, and markers are missing only among numbers.
        only_text = set(types.values()) == {TEXT}
        converting = pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            include_columns=list(types),
            null_values=[""] if only_text else sorted(MARKERS),
            strings_can_be_null=only_text,
        )
        table, padded = self._read_csv(data, converting), self.layout.dialect.padded
        if only_text and not padded:
            return table
        columns = [_cleaned(cells, padded) if cells.type == TEXT else cells for cells in table.columns]
        return pa.table(columns, list(types))

    def _read_csv(self, data: bytes, converting: pyarrow.csv.ConvertOptions) -> pa.Table:
        dialect, misfits = self.layout.dialect, []

        def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
            if not row.text.replace(dialect.delimiter, "").strip():
                return "skip"
            misfits.append(row)
            return "error"

        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=self.names)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            escape_char=dialect.escape or False,
            invalid_row_handler=skip_if_blank,
            newlines_in_values=dialect.has_quotes(data),
        )
        try:
            return pyarrow.csv.read_csv(pa.BufferReader(dialect.unpad_quotes(data)), reading, parsing, converting)
        except pa.ArrowInvalid:
            if not misfits:
                raise
            raise self._ragged(data, misfits[0]) from None

    def _ragged(self, data: bytes, row: pyarrow.csv.InvalidRow) -> BadRow:
        lines, text = b"\n" + data.replace(b"\r", b"\n") + b"\n", row.text.encode().replace(b"\r", b"\n")
        return BadRow(
            max(lines.find(b"\n" + text + b"\n"), 0),
            f"has the wrong number of fields: {row.actual_columns}, not {row.expected_columns}. "
            f"Mend the row, or check delimiter={self.delimiter!r}, quote and skip_rows",
        )


def _sample(file: Extent, options: Options) -> bytes:
    """The first whole lines."""
    sample, lines = b"", 0
    with contextlib.closing(stream(file, options.encoding, _SAMPLE_BYTES)) as pieces:
        for piece in pieces:
            sample, lines = sample + piece, lines + (piece.count(b"\n") or piece.count(b"\r"))
            if len(sample) >= _SAMPLE_BYTES and lines > SAMPLE_ROWS + (options.skip_rows or 0):
                return sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r")) + 1]
    return sample


def _cleaned(cells: pa.ChunkedArray, padded: bool) -> pa.ChunkedArray:
    """Cells without padding, and missing where they are empty."""
    cells = pc.ascii_trim(cells, " ") if padded else cells
    return pc.if_else(empty, None, cells) if pc.any(empty := pc.equal(cells, "")).as_py() else cells


def _without_blank_rows(table: pa.Table) -> pa.Table:
    """Drop rows of nothing but delimiters, which is how a spreadsheet saves a blank row."""
    if table.num_columns < 2 or not all(cells.null_count for cells in table.columns):
        return table
    return table.filter(np.logical_or.reduce([cells.is_valid().to_numpy() for cells in table.columns]))
