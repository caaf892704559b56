"""Choosing one type for a column, and its reading in each file, from the profiles of all the rows."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from .cells import TYPES, Reading
from .customs import Customs
from .frames import Column, column_of
from .options import Options
from .profiles import Profile
from .spellings import NUMBERS, Speller, Survey

_PREFERENCE = ("empty", "boolean", "integer", "float", "date", "zoned date", "nested")


class _Choice(NamedTuple):
    column: Column
    readings: list[Reading]  # By file.
    custom: str | None  # As in `Customs`.


def kinds_of(wanted: str) -> set[str]:
    """The kinds of reading that a name in the ``types`` option allows."""
    return {"date", "zoned date"} if wanted == "date" else {wanted}


def choose_columns(
    surveys: Sequence[Survey], options: Options
) -> tuple[dict[str, Column], list[dict[str, Reading]], Customs]:
    """The table's columns, for each file how to read them, and how to read further files alike."""
    speller = Speller(surveys, options)
    choices = {name: _choose(surveys, name, speller, options) for name in surveys[0].profiles}
    missing = options.missing + (options.like.missing if options.like else ())
    return (
        {name: choice.column for name, choice in choices.items()},
        [{name: choice.readings[i] for name, choice in choices.items()} for i in range(len(surveys))],
        Customs({name: choice.custom for name, choice in choices.items()}, missing, surveys[0].delimiter),
    )


def _choose(surveys: Sequence[Survey], name: str, speller: Speller, options: Options) -> _Choice:
    wanted, profiles = options.types.get(name), [survey.profiles[name] for survey in surveys]
    whole, like = _combine(profiles), options.like or Customs({})
    earlier = "text" if name in like.copied else like.columns.get(name)
    if (kind := _kind(whole, wanted, earlier)) in ("text", "empty", "boolean", "nested"):
        choice = _unspelled(kind, whole, len(surveys))
    else:
        try:
            spellings = [speller.spelling(survey, name) for survey in surveys]
            choice = _spelled(profiles, spellings, wanted, speller.custom(name))
        except ValueError:
            if wanted or options.like is None or name in options.like.columns:
                raise
            choice = _unspelled("text", whole, len(surveys))  # Nothing needs the column, so doubt is no obstacle.
    if choice.custom == "text" and wanted not in (None, "text"):
        raise ValueError(f"Column {name!r} of {surveys[0].path} is not all {wanted} in one spelling. Change types.")
    return choice


def _unspelled(kind: str, whole: Profile, n_files: int) -> _Choice:
    return _Choice(_column(kind, whole), [Reading(kind)] * n_files, {"text": "text", "empty": None}.get(kind, ""))


def _spelled(profiles: list[Profile], spellings: list[str], wanted: str | None, custom: str) -> _Choice:
    pairs = list(zip(profiles, spellings, strict=True))
    whole = _combine([_narrowed(*pair) for pair in pairs])
    if (kind := _kind(whole, wanted)) == "text":
        return _unspelled(kind, whole, len(profiles))
    # With decimal points, the quick spelling means the same wherever it fits.
    readings = [
        Reading(kind) if spelling == "." and Reading(kind) in found.readings else Reading(kind, spelling)
        for found, spelling in pairs
    ]
    return _Choice(_column(kind, whole), readings, custom)


def _column(kind: str, whole: Profile) -> Column:
    type = whole.nested if kind == "nested" else TYPES[kind]
    return column_of(type, has_gaps=whole.has_gaps, is_long="float" not in whole.kinds)


def _narrowed(found: Profile, spelling: str) -> Profile:
    return found._replace(readings=frozenset(reading for reading in found.readings if reading.spelling == spelling))


def _combine(profiles: list[Profile]) -> Profile:
    """Files may differ in spelling, so between them only the kinds must agree."""
    unspelled = (found._replace(readings=frozenset(map(Reading, found.kinds))) for found in profiles)
    return functools.reduce(Profile.merge, unspelled)


def _kind(whole: Profile, wanted: str | None, earlier: str | None = None) -> str:
    """``earlier`` is the column's custom in the table that this one is to be like."""
    kinds = whole.kinds
    if wanted:
        kinds &= kinds_of(wanted)
    elif earlier == "text" and kinds != {"nested"}:
        return "text"
    elif "empty" not in kinds and {"boolean", "integer"} <= kinds:
        return "text" if earlier is None else "empty"  # Nothing but markers: the country NA, or gaps among values.
    elif whole.only_strings:
        kinds -= {"boolean", *NUMBERS}
    return next((kind for kind in _PREFERENCE if kind in kinds), "text")
