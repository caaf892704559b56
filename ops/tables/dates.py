"""Dates and times as people write them, rewritten in ISO 8601 for Arrow to cast."""

import contextlib

import pyarrow as pa

from ..arrow import pc

ORDERS = ("dmy", "mdy", "ymd")

_MONTH = r"[a-z]{3,9}\.?"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",  # Not 1.2.10, which is more likely a version.
    rf"\d\d?\.?[- /]?{_MONTH}[-, /]+(?:\d\d)?\d\d",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
_CLOCK = r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
_ZONE = r"(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)"
PATTERN = rf"(?i)^(?P<date>{'|'.join(_DATES)})(?:(?:t|,? +){_CLOCK} ?{_ZONE}?)?$"

# In turn, with two-digit years first, because %Y would read 24 as the year 24.
_NAMED = ("%d %b %y", "%d %b %Y", "%d%b%Y", "%b %d %Y")
_NUMBERED = {"": (), "dmy": ("%d %m %y", "%d %m %Y"), "mdy": ("%m %d %y", "%m %d %Y"), "ymd": ("%y %m %d",)}


def parse_dates(cells: pa.Array, order: str, type: pa.DataType) -> pa.Array:
    """Timestamps, or a ValueError. With no ``order``, only dates that need none are understood."""
    with contextlib.suppress(pa.ArrowInvalid):
        return cells.cast(type)
    parts = pc.extract_regex(cells.cast(pa.string()), PATTERN)
    date, hour, rest, half, zone = parts.flatten()
    days = _days(date, order)
    if days.null_count > cells.null_count:
        raise ValueError("A cell is not a date.")
    clock = pc.if_else(pc.equal(rest, ""), ":00", pc.replace_substring(rest, ",", "."))
    zone = pc.replace_substring_regex(zone, "(?i)z|utc|gmt", "Z")
    return pc.binary_join_element_wise(days, "T", _hours(hour, half), clock, zone, "").cast(type)


def _days(dates: pa.Array, order: str) -> pa.Array:
    encoded = dates.dictionary_encode()  # Many moments fall on few days.
    spaced = pc.replace_substring_regex(encoded.dictionary, "[-/., ]+", " ")
    year_first = pc.match_substring_regex(spaced, r"^\d{4}")
    others = [pc.strptime(spaced, form, "s", error_is_null=True) for form in _NUMBERED[order] + _NAMED]
    days = pc.if_else(year_first, pc.strptime(spaced, "%Y %m %d", "s", error_is_null=True), pc.coalesce(*others))
    return days.cast(pa.date32()).cast(pa.string()).take(encoded.indices)


def _hours(hour: pa.Array, half: pa.Array) -> pa.Array:
    hours, half = pc.utf8_lpad(hour, 2, "0").cast(pa.int64()), pc.ascii_lower(half)
    hours = pc.if_else(pc.and_(pc.equal(half, "am"), pc.equal(hours, 12)), 0, hours)
    hours = pc.if_else(pc.and_(pc.equal(half, "pm"), pc.less(hours, 12)), pc.add(hours, 12), hours)
    return pc.utf8_lpad(hours.cast(pa.string()), 2, "0")
