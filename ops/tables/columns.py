"""Choosing one type for a column, and its spelling in each file, from the profiles of all the rows."""

import collections
import functools
from collections.abc import Sequence
from typing import NamedTuple

from .cells import TYPES, Reading
from .frames import Column, column_of
from .options import Options
from .profiles import Profile

_PREFERENCE = ("empty", "boolean", "integer", "float", "date", "zoned date", "nested")
_NUMBERS = {"integer", "float"}


class Survey(NamedTuple):
    """What one file's rows showed."""

    path: str
    delimiter: str  # Files that share it are taken to share their other customs. Empty for JSON.
    profiles: dict[str, Profile]


def kinds_of(wanted: str) -> set[str]:
    """The kinds of reading that a name in the ``types`` option allows."""
    return {"date", "zoned date"} if wanted == "date" else {wanted}


def choose_columns(surveys: Sequence[Survey], options: Options) -> tuple[dict[str, Column], list[dict[str, Reading]]]:
    """The table's columns, and for each file how to read them."""
    customs = _customs(surveys)
    columns, readings = {}, [{} for _ in surveys]
    for name in surveys[0].profiles:
        wanted, profiles = options.types.get(name), [survey.profiles[name] for survey in surveys]
        spellings = [""] * len(surveys)
        if _kind(_combine(profiles), wanted) not in ("text", "empty", "boolean", "nested"):
            spellings = [_spelling(survey, name, customs, options) for survey in surveys]
        whole = _combine([_spelled(*pair) for pair in zip(profiles, spellings, strict=True)])
        if (kind := _kind(whole, wanted)) == "text" and wanted not in (None, "text"):
            raise ValueError(f"Column {name!r} of {surveys[0].path} is not all {wanted} in one spelling. Change types.")
        type = whole.nested if kind == "nested" else TYPES[kind]
        columns[name] = column_of(type, has_gaps=whole.has_gaps, is_long="float" not in whole.kinds)
        for chosen, found, spelling in zip(readings, profiles, spellings, strict=True):
            # With decimal points, the quick spelling means the same wherever it fits.
            is_plain = kind == "text" or (spelling == "." and Reading(kind) in found.readings)
            chosen[name] = Reading(kind, "" if is_plain else spelling)
    return columns, readings


def _spelled(found: Profile, spelling: str) -> Profile:
    return found._replace(readings=frozenset(reading for reading in found.readings if reading.spelling == spelling))


def _combine(profiles: list[Profile]) -> Profile:
    """Files may differ in spelling, so between them only the kinds must agree."""
    unspelled = (found._replace(readings=frozenset(map(Reading, found.kinds))) for found in profiles)
    return functools.reduce(Profile.merge, unspelled)


def _kind(whole: Profile, wanted: str | None) -> str:
    kinds = whole.kinds
    if wanted:
        kinds &= kinds_of(wanted)
    elif "empty" not in kinds and {"boolean", "integer"} <= kinds:
        return "text"  # Nothing but markers: the country NA.
    elif whole.only_strings:
        kinds -= {"boolean", *_NUMBERS}
    return next((kind for kind in _PREFERENCE if kind in kinds), "text")


def _spellings(found: Profile) -> set[str]:
    return {reading.spelling for reading in found.readings} - {""}


def _topic(survey: Survey, name: str) -> tuple[str, str | None]:
    """Who shares a custom. A decimal mark holds for a whole table, but an order of dates only for its column."""
    return survey.delimiter, None if survey.profiles[name].kinds & _NUMBERS else name


def _customs(surveys: Sequence[Survey]) -> dict[tuple[str, str | None], set[str]]:
    """The spellings that some column of some file leaves no doubt about."""
    customs = collections.defaultdict(set)
    for survey in surveys:
        for name, found in survey.profiles.items():
            if len(spellings := _spellings(found)) == 1:
                customs[_topic(survey, name)] |= spellings
    return customs


def _spelling(survey: Survey, name: str, customs: dict[tuple[str, str | None], set[str]], options: Options) -> str:
    found = survey.profiles[name]
    if found.readings & {Reading("integer"), Reading("date"), Reading("zoned date")}:
        return ""
    if found.kinds & _NUMBERS:
        option, given, way_out = "decimal", options.decimal, "decimal='.' or decimal=','"
    else:
        option, way_out = "day_first", "day_first=True or day_first=False"
        given = {True: "dmy", False: "mdy", None: None}[options.day_first]
    spellings, where = _spellings(found), f"{survey.path}, column {name!r}"
    if given and given not in spellings:
        raise ValueError(
            f"{where}: {found.example!r} and the other values do not fit {option}={getattr(options, option)!r}. "
            "Leave the option out, or give the column the type text in types."
        )
    if given or len(spellings) == 1 or not found.doubt:
        return given or max(spellings)
    custom = customs[_topic(survey, name)]
    # 1.200 is a plain number, unless semicolons or the other columns speak of decimal commas.
    if Reading("float") in found.readings and (
        survey.delimiter in (",", "") or (survey.delimiter != ";" and not custom)
    ):
        return "."
    if len(custom) == 1 and custom <= spellings:
        return min(custom)
    raise ValueError(f"{where}: {found.doubt!r} can be read in two ways. Pass {way_out}.")
