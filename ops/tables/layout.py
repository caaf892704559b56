"""Where a delimited file's table starts, and whether it has a header.

DuckDB's answer to this is not used: it takes every row above a ragged one for a title, and ``NA`` for a name.
"""

import collections
import contextlib
import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from .cells import MARKERS
from .options import Options
from .quoting import Dialect
from .sniffing import sniff

SAMPLE_ROWS = 100

_VALUE = re.compile(r"[-+−]?[.,]?\d[\d\s.,:/+\-eETZ]*|(?i:true|false)")
_PERIOD = re.compile(r"(19|20)\d\d(-\d\d)?|\d+([-/.])\d+\3\d+")


class Layout(NamedTuple):
    dialect: Dialect
    names: tuple[str, ...]  # One for each field, and empty where the header is blank.
    start: int  # The offset of the first byte below the header.
    has_header: bool


class _Row(NamedTuple):
    cells: list[str]
    text: str
    line: int
    span: range

    @property
    def is_title(self) -> bool:
        return _is_word(self.cells[0]) and not any(self.cells[1:])

    @property
    def has_values(self) -> bool:
        return any(map(_VALUE.fullmatch, self.cells))

    @property
    def is_remark(self) -> bool:
        return self.cells[0].startswith(("# ", "sep="))

    def cite(self, path: str) -> str:
        return f"{path}, line {self.line}: {self.text.strip()[:80]!r}"


def find_layout(path: str, sample: bytes, options: Options) -> Layout:
    """The layout of a file that starts with the whole lines of ``sample``. It has no names if there are no rows."""
    dialect, *rivals = sniff(path, sample, options)
    if not rivals:
        return _lay_out(path, sample, dialect, options)
    for candidate in (dialect, *rivals):
        with contextlib.suppress(ValueError):
            if (layout := _lay_out(path, sample, candidate, options)).has_header:
                return layout
    raise ValueError(
        f"{path}: the line {sample.strip().splitlines()[-1].decode()[:80]!r} could be split at "
        f"{dialect.delimiter!r} or at {rivals[0].delimiter!r}. Pass delimiter."
    )


def _lay_out(path: str, sample: bytes, dialect: Dialect, options: Options) -> Layout:
    if not (rows := list(itertools.islice(_rows(sample, dialect, options.skip_rows or 0), SAMPLE_ROWS))):
        return Layout(dialect, (), len(sample), has_header=False)
    counts = collections.Counter(len(row.cells) for row in rows[len(rows) // 2 :])
    width = max(counts, key=lambda n: (counts[n], n == len(rows[0].cells), n))
    if width == len(rows[0].cells) == 1 and dialect.delimiter in ";|" and not options.delimiter:
        return _lay_out(path, sample, dialect._replace(delimiter=","), options)  # One column, with a stray mark.
    top = 0 if options.skip_rows is not None else _count_titles(path, rows, width, options)
    first, below = rows[top], rows[top + 1 :]
    has_header = _has_header(path, first, below, options)
    body = below if has_header else rows[top:]
    if not _fits(first, body, width):
        width = len(first.cells)  # The rows that differ are reported as they are read.
    if options.names and len(options.names) not in (width, len(first.cells)):
        raise ValueError(f"{first.cite(path)} has {width} fields, but names has {len(options.names)}.")
    names = list(options.names or (first.cells if has_header else [""] * width))
    if repeated := [name for name, count in collections.Counter(names).items() if name and count > 1]:
        raise ValueError(f"{first.cite(path)} names two columns {repeated[0]!r}. Pass names, with header=True.")
    padded = bool(body) and all(dialect.is_padded(row.text) for row in body)
    start = first.span.stop if has_header else first.span.start
    return Layout(dialect._replace(padded=padded), (*names, *[""] * (width - len(names))), start, has_header)


def _rows(sample: bytes, dialect: Dialect, skip: int) -> Iterator[_Row]:
    """The rows that are not blank."""
    lines = sample.splitlines(keepends=True)
    offsets = list(itertools.accumulate(map(len, lines), initial=0))
    texts = [line.decode("utf-8" if i else "utf-8-sig") for i, line in enumerate(lines)]
    reader = csv.reader(
        texts[skip:],
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape or None,
        skipinitialspace=dialect.delimiter != " ",
    )
    start = skip
    for cells in reader:
        stop, cells = skip + reader.line_num, list(map(str.strip, cells))
        if any(cells):
            yield _Row(cells, "".join(texts[start:stop]), start + 1, range(offsets[start], offsets[stop]))
        start = stop


def _fits(row: _Row, body: list[_Row], width: int) -> bool:
    """Whether a row is as wide as the table. A header may lack the delimiter that ends every other row."""
    unused = len(row.cells) == width - 1 > 1 and not any(any(other.cells[width - 1 :]) for other in body)
    return len(row.cells) == width or unused


def _count_titles(path: str, rows: list[_Row], width: int, options: Options) -> int:
    """How many rows stand above the table. They are passed over only if they cannot be its data or its header."""
    top = next(i for i, row in enumerate(rows) if _fits(row, rows[i + 1 :], width))
    # A spreadsheet pads its title with delimiters, so a header may follow rows that fit.
    full = next((i for i in range(top, len(rows)) if not rows[i].is_title), top)
    votes = _votes(rows[full], rows[full + 1 :]) if options.header is not False else {False}
    if votes == {True} or (not votes and width > 2 and all(rows[full].cells) and not options.names):
        top = full
    doubtful = [row for row in rows[:top] if not (row.is_title or row.is_remark)]
    if votes == {True}:
        doubtful = doubtful if len(doubtful) > 1 else []  # One title may hold a comma. Several make a table.
    elif 2 * top > len(rows) or (width <= 2 and rows[top].line == top + 1):
        doubtful = [row for row in rows[:top] if not row.is_remark]  # Perhaps all is one column.
    if doubtful:
        raise ValueError(
            f"{doubtful[0].cite(path)} differs in its number of fields from line {rows[top].line}. "
            f"If the table starts there, pass skip_rows={rows[top].line - 1}; else check the row and the delimiter."
        )
    return top


def _has_header(path: str, first: _Row, below: list[_Row], options: Options) -> bool:
    if options.header is not None:
        return options.header
    if tuple(first.cells) == options.names:
        return True
    votes = _votes(first, below)
    if not votes and not options.names:
        # Among text alone, a header is the custom.
        votes = {True, False} if _resembles_data(first, below) else {True}
    if len(votes) > 1:
        raise ValueError(f"{first.cite(path)} could be a header or data. Pass header=True or header=False.")
    if True in votes and below and _is_second_header(below[0], below[1:]):
        raise ValueError(
            f"{below[0].cite(path)} looks like a second header. If it is the header, pass "
            f"skip_rows={below[0].line - 1}; if it holds units, skip_rows={below[0].line} and names; "
            "if it is data, header=True."
        )
    return True in votes


def _votes(first: _Row, below: list[_Row]) -> set[bool]:
    """What the columns say of a row being the header: a word above values says yes, and a value says no."""
    yes = any(_labels(first, below)) or (_is_numbered(first) and not any(map(_is_numbered, below)))
    return {vote for vote, is_cast in ((True, yes), (False, first.has_values)) if is_cast}


def _is_second_header(row: _Row, below: list[_Row]) -> bool:
    return not row.has_values and len(list(_labels(row, below))) > 1


def _labels(first: _Row, below: list[_Row]) -> Iterator[str]:
    """The words of a row that stand above values. Lazily, as the first one often settles the matter."""
    for i, cell in enumerate(first.cells):
        if _is_word(cell):
            column = [row.cells[i] for row in below if i < len(row.cells) and row.cells[i] not in MARKERS]
            if 10 * sum(map(_is_word, column)) < len(column):
                yield cell


def _resembles_data(first: _Row, below: list[_Row]) -> bool:
    """Whether a row's cells turn up again below it, or are gaps in columns of values. An index has no name either."""
    pairs = ((i, *pair) for row in below for i, pair in enumerate(zip(first.cells, row.cells, strict=False)))
    return any(
        top == cell != "" or (top in MARKERS and (i or top) and _VALUE.fullmatch(cell)) for i, top, cell in pairs
    )


def _is_word(cell: str) -> bool:
    return cell not in MARKERS and not _VALUE.fullmatch(cell)


def _is_numbered(row: _Row) -> bool:
    """Whether a row's values could be the names of columns: years, dates, or the 0, 1, 2 of pandas."""
    values = list(filter(_VALUE.fullmatch, row.cells))
    counts_up = len(values) > 1 and values == list(map(str, range(len(values))))
    return counts_up or (bool(values) and all(map(_PERIOD.fullmatch, values)))
