"""What a column could be: the readings that fit every one of its cells. Blocks combine by intersection."""

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import NamedTuple

import pyarrow as pa

from ..arrow import pc
from . import dates
from .cells import PROBE_CELLS, TEXT, Reading, all_match, any_match, cast_plainly, has_codes, parse_tidy, tidy

EXACT_IN_FLOAT = 2**53
DECIMAL_POINT = r"\.(\d{0,2}|\d{4,})$|^-?0\."  # One number such as 1.5 rules out that the points group thousands.

_NUMBERS = [Reading(kind, mark) for mark in ("", ".", ",") for kind in ("integer", "float")]
_DATES = [Reading(kind, order) for order in ("", *dates.ORDERS) for kind in ("date", "zoned date")]
_FAMILIES = {"boolean": [Reading("boolean")], "number": _NUMBERS, "date": _DATES}
_ANY_VALUE = frozenset(itertools.chain(*_FAMILIES.values()))
_IP_ADDRESS = r"[12]?\d?\d(\.[12]\d\d){3}"  # Those that could pass for billions.


class Profile(NamedTuple):
    """By default, that of a column with no cells. Text fits anything, and is not listed among the readings."""

    readings: frozenset[Reading] = _ANY_VALUE | {Reading("empty"), Reading("nested")}
    has_gaps: bool = False
    doubt: str | None = None  # A cell that two of the readings disagree on.
    example: str | None = None  # A cell that shows the column's spelling.
    nested: pa.DataType = pa.null()
    only_strings: bool = True  # False once a value is seen that JSON did not mark as a string.

    @property
    def kinds(self) -> set[str]:
        return {reading.kind for reading in self.readings}

    def merge(self, other: Profile) -> Profile:
        if self == other:
            return self
        readings, nested = self.readings & other.readings, self.nested
        if nested != other.nested:
            try:
                both = [pa.schema([("", nested)]), pa.schema([("", other.nested)])]
                nested = pa.unify_schemas(both, promote_options="permissive").types[0]
            except pa.ArrowException:
                readings = frozenset()
        gaps, only_strings = self.has_gaps or other.has_gaps, self.only_strings and other.only_strings
        return Profile(readings, gaps, self.doubt or other.doubt, self.example or other.example, nested, only_strings)


def profile(cells: pa.Array, wanted: str | None = None) -> Profile:
    """The profile of one block's cells. If the user ``wanted`` a type, 007 is a number and digits may be lost."""
    if cells.null_count == len(cells):
        return Profile(has_gaps=len(cells) > 0)
    if cells.type != TEXT:
        return _of_values(cells, wanted)
    probe = tidy(cells[:PROBE_CELLS]).drop_null()
    families = [family for family in _FAMILIES if not len(probe) or _could_be(probe, family)]
    if "number" in families and not wanted and has_codes(cells):
        families.remove("number")
    if not families or wanted == "text":
        return Profile(frozenset())
    return _of_plain(cells, families, wanted) or _of_untidy(cells, families, wanted)


@functools.cache
def of_plain_numbers(kind: str, has_gaps: bool) -> Profile:
    """The profile of integers that a float can hold, or of floats with a sure decimal point."""
    if kind == "integer":
        return Profile(_every_spelling("float", "integer"), has_gaps)
    return Profile(_every_spelling("float") - {Reading("float", ",")}, has_gaps)


def first_misfit(cells: pa.Array, kinds: set[str], wanted: str) -> int:
    """The first row at which cells stop being of any of some kinds."""
    fits, fails = 0, len(cells)
    while fails - fits > 1:
        middle = (fits + fails) // 2
        fits, fails = (middle, fails) if profile(cells[:middle], wanted).kinds & kinds else (fits, middle)
    return fits


def _could_be(probe: pa.Array, family: str) -> bool:
    """A quick look at the shape of one cell, which spares most columns most trials."""
    cell = probe[0].as_py().lower()
    if family == "boolean":
        return cell in ("true", "false")
    if family == "number":
        return ":" not in cell and (cell.lstrip("-+−.,(")[:1].isdigit() or cell.lstrip("-+−") in ("inf", "infinity"))
    return len(cell) >= 6 and any_match(probe[:1], dates.PATTERN)


def _of_values(values: pa.Array, wanted: str | None) -> Profile:
    """The profile of values that have a type already, or that Arrow could cast as they were."""
    gaps, type = values.null_count > 0, values.type
    if pa.types.is_nested(type):
        return Profile(frozenset([Reading("nested")]), gaps, nested=type)
    if pa.types.is_timestamp(type):
        kinds = {"zoned date" if type.tz else "date"}
    elif pa.types.is_integer(type):
        kinds = {"integer"} if is_long(values) and wanted != "float" else {"integer", "float"}
    else:
        kinds = {"boolean" if pa.types.is_boolean(type) else "float"}
    return Profile(_every_spelling(*sorted(kinds)), gaps)


@functools.cache
def _every_spelling(*kinds: str) -> frozenset[Reading]:
    """Cached, so that the thousands of profiles of a wide table share a few sets."""
    return frozenset(reading for reading in _ANY_VALUE if reading.kind in kinds)


def _of_plain(cells: pa.Array, families: list[str], wanted: str | None) -> Profile | None:
    """The usual case, which takes one cast."""
    for reading in (reading for family in families for reading in _FAMILIES[family] if not reading.spelling):
        if (values := cast_plainly(cells, reading)) is None:
            continue
        found = _of_values(values, wanted)
        if reading.kind != "float":
            return found
        probe = cells[:PROBE_CELLS]
        telling = probe.filter(pc.match_substring_regex(probe, DECIMAL_POINT))
        if is_long(values) or not len(telling):
            return None
        return of_plain_numbers("float", found.has_gaps)._replace(example=telling[0].as_py())
    return None


def _of_untidy(cells: pa.Array, families: list[str], wanted: str | None) -> Profile:
    distinct = tidy(pc.unique(cells))
    has_gaps, distinct = distinct.null_count > 0, distinct.drop_null()
    if not len(distinct):
        return Profile(_ANY_VALUE, has_gaps)
    if not wanted and all_match(distinct[:PROBE_CELLS], _IP_ADDRESS):
        return Profile(frozenset())
    parsed: dict[Reading, pa.Array] = {}
    for family in (family for family in families if _could_be(distinct, family)):
        for reading in _FAMILIES[family]:
            if (plain := parsed.get(Reading(reading.kind))) is not None and reading.spelling != ",":
                parsed[reading] = plain
                continue
            with contextlib.suppress(ValueError):
                parse_tidy(distinct[:PROBE_CELLS], reading)
                parsed[reading] = parse_tidy(distinct, reading)
    for reading in [reading for reading in parsed if reading.kind == "float" and wanted != "float"]:
        if is_long(parsed[reading]) and any_match(distinct, r"^[-+−]?\d{16,}$"):
            del parsed[reading]
    punctuated = distinct.filter(pc.match_substring_regex(distinct, r"\d[-/.,]\d")) if parsed else []
    example = punctuated[0].as_py() if len(punctuated) else None
    return Profile(frozenset(parsed), has_gaps, _find_doubt(distinct, parsed), example)


def _find_doubt(cells: pa.Array, parsed: dict[Reading, pa.Array]) -> str | None:
    rivals = [values for reading, values in parsed.items() if reading.kind != "integer"]
    for rival in rivals[1:]:
        if rival.type == rivals[0].type and len(differing := cells.filter(pc.not_equal(rival, rivals[0]))):
            return differing[0].as_py()
    return None


def is_long(numbers: pa.Array) -> bool:
    """Whether some numbers are beyond the range in which a float holds every integer."""
    return any(abs(extreme or 0) >= EXACT_IN_FLOAT for extreme in pc.min_max(numbers).as_py().values())
