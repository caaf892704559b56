"""The two passes over a block of CSV or JSON Lines: a survey of every cell, and later the reading itself."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from ..arrow import pc
from ..formats.extents import Extent
from ..formats.lines import decoding
from .blocks import BadRow, cut, line_number, read_block
from .cells import TEXT, Reading, parse
from .columns import kinds_of
from .delimited import Delimited
from .frames import Column
from .json_lines import JsonLines
from .keeping import Kept
from .options import Options
from .plain_numbers import find_numbers
from .profiles import Profile, first_misfit, profile


class Tally(NamedTuple):
    """What some rows of one file showed."""

    rows: int
    profiles: dict[str, Profile]

    def merge(self, other: Tally) -> Tally:
        """A JSON key that some rows lack is missing there."""
        left, right = Profile(has_gaps=self.rows > 0), Profile(has_gaps=other.rows > 0)
        names = self.profiles | other.profiles
        profiles = {name: self.profiles.get(name, left).merge(other.profiles.get(name, right)) for name in names}
        return Tally(self.rows + other.rows, profiles)


class Block(NamedTuple):
    extent: Extent
    format: Delimited | JsonLines
    options: Options
    alone: bool

    def survey(self, kept: Kept | None) -> Tally:
        with self._opened() as data:
            table, strings = self.format.survey(data)
        columns = self._cells(table)
        untyped = {name: cells for name, cells in columns.items() if name not in self.options.types}
        # Under decimal="," a point may be an error, whose message needs the example that only ``profile`` finds.
        numbers = find_numbers(untyped, floats=self.options.decimal != ",")
        profiles = {}
        for name, cells in columns.items():
            found = numbers[name].profile if name in numbers else self._profile(name, cells)
            profiles[name] = found._replace(only_strings=name in strings)
        if kept:
            kept.put(self.extent, self.format, columns | {name: values for name, (values, _) in numbers.items()})
        return Tally(len(table), profiles)

    def read(self, schema: pa.Schema, rows: int, plain: Mapping[str, pa.DataType]) -> dict[str, pa.Array]:
        """Some columns' cells. The ``plain`` ones may come as numbers, unless the user's markers must be matched."""
        plain = {name: plain[name] for name in schema.names if name in plain and not self.options.markers(name)}
        with self._opened() as data:
            table = self.format.read(data, schema, rows, plain)
        if len(table) != rows:
            raise ValueError(f"{self.extent.path} has changed since read_table checked it. Call read_table again.")
        return self._cells(table)

    def _cells(self, table: pa.Table) -> dict[str, pa.Array]:
        """Each column in one piece, with the user's markers missing."""
        whole = (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns)
        return {name: self._without_markers(name, cells) for name, cells in zip(table.column_names, whole, strict=True)}

    def _without_markers(self, name: str, cells: pa.Array) -> pa.Array:
        if not (markers := self.options.markers(name)) or pa.types.is_nested(cells.type):
            return cells
        return pc.if_else(pc.is_in(cells.cast(TEXT), pa.array(markers, TEXT)), None, cells)

    def _profile(self, name: str, cells: pa.Array) -> Profile:
        found = profile(cells, wanted := self.options.types.get(name))
        if wanted not in (None, "text") and not found.kinds & kinds_of(wanted):
            misfit = cells[first_misfit(cells, kinds_of(wanted), wanted)].as_py()
            raise ValueError(
                f"{self.extent.path}, column {name!r}: {misfit!r} is not of the type {wanted}. "
                "Change types, or list the value in missing."
            )
        return found

    @contextlib.contextmanager
    def _opened(self) -> Iterator[bytes]:
        data = read_block(self.extent, self.options.encoding, self.alone)
        try:
            with decoding(self.extent.path, self.options.encoding):
                yield data
        except BadRow as error:
            line = line_number(self.extent, self.options.encoding, error.offset)
            start = max(data.rfind(b"\n", 0, error.offset), data.rfind(b"\r", 0, error.offset)) + 1
            text = data[start : start + 80].splitlines()[0].decode(errors="replace")
            raise ValueError(f"{self.extent.path}, line {line}: {text!r} {error}.") from None


class TextPiece(NamedTuple):
    """A surveyed block, which knows how to read its cells."""

    block: Block
    rows: int
    readings: Mapping[str, Reading]
    kept: Kept | None

    @property
    def size(self) -> int:
        return self.block.extent.size

    def read(self, columns: Mapping[str, Column]) -> dict[str, pa.Array]:
        plain = {name: type for name in columns if (type := self.readings[name].plain_type) is not None}
        # Other blocks may have overruled the numbers that the survey saw in this one.
        kept = self.kept.take(self.block.extent, self.block.format) if self.kept else {}
        cells = {name: values for name, values in kept.items() if values.type in (TEXT, plain.get(name))}
        if lacking := {name: column.type for name, column in columns.items() if name not in cells}:
            cells |= self.block.read(pa.schema(lacking), self.rows, plain)
        return {name: parse(cells[name], self.readings[name]) for name in columns}


def cut_file(file: Extent, format: str, options: Options, size: int) -> list[Block]:
    """At least one block, even for a file with no rows."""
    opened = Delimited.open(file, options) if format == "csv" else JsonLines()
    extents = cut(file, options.encoding, opened.start, size, opened.end_of_rows)
    return [Block(extent, opened, options, alone=len(extents) == 1) for extent in extents]
