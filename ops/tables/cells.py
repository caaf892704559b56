"""Cells of text as numbers, booleans and dates. Other spellings are rewritten, and Arrow does every cast."""

import contextlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import pc
from .dates import parse_dates

TEXT = pa.large_string()
TYPES = {
    "empty": pa.float64(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "date": pa.timestamp("us"),
    "zoned date": pa.timestamp("us", "UTC"),
    "text": TEXT,
}
# These stand for a missing value among numbers, booleans and dates. Among text they are text.
MARKERS = frozenset(
    ["", "?", "-", ".", "\\N", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "null", "NULL", "Null"]
) | {"None", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!"}
PROBE_CELLS = 64  # A trial on so many comes first, as most that fail do so early.

_MARKERS = pa.array(sorted(MARKERS), TEXT)
_SPACES = " \u00a0\u202f'’"  # These group thousands whatever the decimal mark.


class Reading(NamedTuple):
    """One way to understand a column's cells."""

    kind: str
    spelling: str = ""  # A decimal mark, or an order such as "dmy". Empty for the spelling that Arrow knows.

    @property
    def plain_type(self) -> pa.DataType | None:
        """The type, if these are numbers in the spelling that Arrow knows."""
        return TYPES[self.kind] if self.kind in ("integer", "float") and not self.spelling else None


def parse(cells: pa.Array, reading: Reading) -> pa.Array:
    """The values of cells, or a ValueError if one of them cannot be read so."""
    if reading.kind == "empty":
        return pa.nulls(len(cells))
    if (values := cast_plainly(cells, reading)) is not None:
        return values
    encoded = cells.dictionary_encode()  # Rewriting is slow, so each distinct cell is rewritten once.
    return parse_tidy(tidy(encoded.dictionary), reading).take(encoded.indices)


def cast_plainly(cells: pa.Array, reading: Reading) -> pa.Array | None:
    """The quick way, for cells that need no rewriting."""
    if cells.type != TEXT or reading.kind == "text":
        return cells
    if not reading.spelling and reading.kind != "boolean":
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:PROBE_CELLS].cast(TYPES[reading.kind])  # A cast goes on after a failure, and each one is slow.
            return cells.cast(TYPES[reading.kind])
    return None


def tidy(cells: pa.Array) -> pa.Array:
    """Cells without the spaces around them, and null in the place of markers."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, _MARKERS), None, cells)


def parse_tidy(cells: pa.Array, reading: Reading) -> pa.Array:
    if reading.kind == "boolean":
        _require(cells, "(?i)true|false")
    elif reading.kind.endswith("date"):
        return parse_dates(cells, reading.spelling, TYPES[reading.kind])
    elif (values := cast_plainly(cells, reading)) is not None:
        return values
    else:
        cells = _respell_numbers(cells, reading.spelling)
    return cells.cast(TYPES[reading.kind])


def has_codes(cells: pa.Array) -> bool:
    """Whether a cell would lose something as a number: ``007``, ``0x1F``, or the telephone number ``+4930123456``."""
    if not (data := cells.buffers()[2]):
        return False
    offsets = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset : cells.offset + len(cells) + 1]
    characters = np.frombuffer(data, np.uint8)
    # Every cell of every numeric column comes through here, so two bytes pick the few that are worth a search.
    first = characters.take(offsets[:-1], mode="clip")
    suspects = np.flatnonzero((first == ord("0")) | (first <= ord("+")))
    starts = offsets[suspects]
    suspects = suspects[(offsets[suspects + 1] > starts + 1) & (characters.take(starts + 1, mode="clip") != ord("."))]
    return len(suspects) > 0 and any_match(cells.take(suspects), r"^\s*(0[\dxX]|\+\d{8,}\s*$)")


def any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def all_match(cells: pa.Array, pattern: str) -> bool:
    """Whether every cell that is not missing matches from end to end."""
    return pc.all(pc.match_substring_regex(cells, f"^(?:{pattern})$"), min_count=0).as_py()


def _respell_numbers(cells: pa.Array, mark: str) -> pa.Array:
    separators = _SPACES + {"": "", ".": ",", ",": "."}[mark]
    # Accountants write (1.50) and 1.50-. Without decimals, those could as well be a footnote and a range.
    amount = r"(\d.*[.,]\d+)"
    cells = pc.replace_substring_regex(cells, rf"^\({amount}\)$|^{amount}-$", r"-\1\2")
    whole = rf"\d*|[1-9]\d{{0,2}}([{separators}]\d{{3}})+"
    _require(cells, rf"[-+−]?(({whole})([{mark or '.'}]\d*)?([eE][-+]?\d+)?|(?i:inf|infinity))")
    cells = pc.replace_substring_regex(cells, rf"^\+|[{separators}]", "")
    return pc.replace_substring(pc.replace_substring(cells, "−", "-"), ",", ".")


def _require(cells: pa.Array, pattern: str) -> None:
    if not all_match(cells, pattern):
        raise ValueError(f"A cell does not match {pattern}.")
