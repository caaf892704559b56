"""Which decimal mark or order of dates a column has in a file. Its own values say, or else its surroundings."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

from .cells import Reading
from .customs import Customs
from .options import Options
from .profiles import Profile

NUMBERS = {"integer", "float"}

_NEED_NONE = {Reading("integer"), Reading("date"), Reading("zoned date")}
_ORDERS = {True: "dmy", False: "mdy", None: None}
_USUAL_MARKS = {",": ".", ";": ",", "": "."}  # By delimiter.


class Survey(NamedTuple):
    """What one file's rows showed."""

    path: str
    delimiter: str  # Files that share it are taken to share their other customs. Empty for JSON.
    profiles: dict[str, Profile]

    def fitting(self, name: str) -> set[str]:
        """The spellings in which a column can be read."""
        return {reading.spelling for reading in self.profiles[name].readings} - {""}

    def is_blank(self, name: str) -> bool:
        """Only a column with no values fits every kind."""
        return {"boolean", "integer"} <= self.profiles[name].kinds

    def has_numbers(self, name: str) -> bool:
        return bool(self.profiles[name].kinds & NUMBERS)

    def topic(self, name: str) -> tuple[str, str | None]:
        """Who shares a custom. A decimal mark holds for a whole table, but an order of dates only for its column."""
        return self.delimiter, None if self.has_numbers(name) else name


class Speller:
    def __init__(self, surveys: Sequence[Survey], options: Options) -> None:
        self._surveys, self._options = surveys, options
        self._inherited = {survey.path: _inherit(survey, options.like or Customs({})) for survey in surveys}
        self._shown = collections.defaultdict(set)  # What some column of some file leaves no doubt about.
        for survey in surveys:
            for name in survey.profiles:
                if len(fitting := survey.fitting(name)) == 1:
                    self._shown[survey.topic(name)] |= fitting

    def spelling(self, survey: Survey, name: str) -> str:
        """Empty if the values need none. Raise if they are left in doubt."""
        found, fitting = survey.profiles[name], survey.fitting(name)
        if found.readings & _NEED_NONE:
            return ""
        option, given, way_out = self._option(survey, name)
        where = f"{survey.path}, column {name!r}"
        if given and given not in fitting:
            raise ValueError(
                f"{where}: {found.example!r} and the other values do not fit "
                f"{option}={getattr(self._options, option)!r}. "
                "Leave the option out, or give the column the type text in types."
            )
        if given or len(fitting) == 1 or not found.doubt:
            return given or max(fitting)
        if settled := self._settle(survey, name):
            return settled
        raise ValueError(f"{where}: {found.doubt!r} can be read in two ways. Pass {way_out}.")

    def custom(self, name: str) -> str:
        """The spelling to expect of a column in further files, or "" if these show none or several."""
        surveys = (survey for survey in self._surveys if not survey.is_blank(name))
        told = {spelling for survey in surveys for spelling in self._told(survey, name)}
        return told.pop() if len(told) == 1 else ""

    def _told(self, survey: Survey, name: str) -> set[str]:
        if given := self._option(survey, name)[1]:
            return {given}
        if len(survey.fitting(name)) == 1 or survey.profiles[name].doubt:
            return {self.spelling(survey, name)}
        return self._shown[survey.topic(name)]

    def _option(self, survey: Survey, name: str) -> tuple[str, str | None, str]:
        """The option that applies, the spelling that it gives, and how to pass it."""
        if survey.has_numbers(name):
            return "decimal", self._options.decimal, "decimal='.' or decimal=','"
        return "day_first", _ORDERS[self._options.day_first], "day_first=True or day_first=False"

    def _settle(self, survey: Survey, name: str) -> str | None:
        """For values that can be read in two ways."""
        shown, inherited = self._shown[survey.topic(name)], self._inherited[survey.path].get(name)
        if inherited and (not shown or inherited in shown):
            return inherited
        if inherited and self._options.like and survey.delimiter == self._options.like.delimiter:
            return None  # The file is like the earlier one, yet its other columns speak against that.
        # 1.200 is a plain number, unless semicolons or the other columns speak of decimal commas.
        if Reading("float") in survey.profiles[name].readings and (
            survey.delimiter in (",", "") or (survey.delimiter != ";" and not shown)
        ):
            return "."
        return min(shown) if len(shown) == 1 and shown <= survey.fitting(name) else None


def _inherit(survey: Survey, like: Customs) -> dict[str, str]:
    """The spellings of an earlier table, but for the topics on which this file shows itself to differ."""
    telling = (name for name in survey.profiles if survey.fitting(name) and not survey.is_blank(name))
    earlier = {name: spelling for name in telling if (spelling := like.columns.get(name)) and spelling != "text"}
    differing = {survey.topic(name) for name in earlier if not _may_keep(survey, name, earlier[name], like)}
    return {name: spelling for name, spelling in earlier.items() if survey.topic(name) not in differing}


def _may_keep(survey: Survey, name: str, spelling: str, like: Customs) -> bool:
    if spelling not in survey.fitting(name):
        return False
    # A lone column has a comma for its delimiter only for want of any.
    is_lone = len(survey.profiles) == 1 and survey.delimiter == ","
    is_alike = survey.delimiter == like.delimiter or is_lone or not survey.has_numbers(name)
    return is_alike or spelling == _USUAL_MARKS.get(survey.delimiter, spelling)
