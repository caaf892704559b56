"""Telling categories, free text and identifiers apart, in the same pass that gathers their statistics.

The verdict rests on the whole column, so it does not depend on the partitioning. Each chunk gathers what its own
rows suggest will be needed. Only if the whole column then says otherwise is a second pass made.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrow import pc
from ..text.hashing import murmur
from .bags import BagReading, Bags, BagSummary
from .categories import Categories, LevelCounts
from .levels import Levels
from .sources import Grams, Values
from .terms import Description, Limits, MainEffects, Term

SKETCH_SIZE = 4096  # Counts distinct values exactly up to here, and then to about 1.6%.
SMALL_BYTES = 2**20  # Level counts of this size are gathered whatever the column seems to be.

SPELLED = {"numbers as text": "number", "dates as text": "date"}  # Roles that call for a new plan, with their kinds.

_LOOKS = [
    r"\d+",  # Digits, as in a code.
    r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?",  # A number.
    r"\s*[-+$€£(]*[\d,]*\.?\d+([eE][-+]?\d+)?\s*[%€]?[-)]?",  # An amount. Accountants write (5) and 5-.
    r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?",  # A date.
]
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)|^(index|row_?(no|number|names?))|^unnamed: 0)$|[a-z](Id|ID)$")


def is_named_like_id(column: str) -> bool:
    return _ID_NAME.search(column) is not None


def count_looks(values: pa.Array, counts: np.ndarray) -> np.ndarray:
    """How many rows look like each of `_LOOKS`."""
    may_match = np.asarray(pc.match_substring_regex(values, r"^\s*[-+$€£(]*[\d.]"))
    values, counts = values.filter(may_match), counts[may_match]
    return np.array([counts[np.asarray(pc.match_substring_regex(values, f"^(?:{look})$"))].sum() for look in _LOOKS])


def check_not_numbers(values: pa.Array, counts: np.ndarray) -> None:
    """Raise if a target's many labels are nearly all numbers."""
    _, numbers, amounts, _ = count_looks(values, counts)
    if len(values) > 30 and numbers < counts.sum() <= amounts / 0.9:
        raise _mostly_numbers("The target")


def _mostly_numbers(subject: str) -> ValueError:
    return ValueError(
        f"{subject} is text, but nearly all of it looks like numbers. Remove the units or words from it, or declare "
        "its role. To find them, read it with the type float."
    )


@dataclass(frozen=True)
class Profile:
    count: int
    missing: int
    words: int  # In the start of each value.
    looks: np.ndarray
    sketch: np.ndarray  # The smallest hashes of the distinct values, rising.

    @classmethod
    def of(cls, levels: Levels) -> Profile:
        counts = levels.count().counts
        count, starts = int(counts.sum()), pc.utf8_slice_codeunits(levels.values, 0, 120)
        words = pc.list_value_length(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(starts))).to_numpy()
        sketch = np.unique(murmur(levels.values).view(np.uint32)[counts > 0])[:SKETCH_SIZE].copy()
        return cls(count, len(levels) - count, int(words @ counts), count_looks(levels.values, counts), sketch)

    def merge(self, other: Profile) -> Profile:
        sums = self.count + other.count, self.missing + other.missing, self.words + other.words
        return Profile(*sums, self.looks + other.looks, np.union1d(self.sketch, other.sketch)[:SKETCH_SIZE])

    @property
    def distinct(self) -> int:
        if len(self.sketch) < SKETCH_SIZE:
            return len(self.sketch)
        # Hashes fill their range evenly, so the share that is taken shows how many values there are.
        return min(round(-(2**32) * np.log1p(-(SKETCH_SIZE - 1) / (int(self.sketch[-1]) + 1))), self.count)

    @property
    def role(self) -> str:
        words, distinct = self.words / max(self.count, 1), self.distinct
        digits, numbers, _, dates = self.looks
        if dates == self.count > 0:
            return "dates as text"
        if digits < numbers == self.count and distinct > 30:
            return "numbers as text"
        is_varied = distinct > self.count / 2 or distinct > max(30, self.count / 10)
        if words >= 8 or (words >= 2.5 and is_varied):
            return "text"
        return "identifier" if self.count >= 30 and distinct >= 0.9 * self.count else "categorical"


@dataclass(frozen=True)
class Candidates:
    """What an `Undecided` term reads."""

    profile: Profile
    levels: Levels
    grams: BagReading | None

    def __sizeof__(self) -> int:
        return self.levels.__sizeof__() + (self.grams.__sizeof__() if self.grams else 0)

    def as_read_by(self, term: Term) -> Any:
        if isinstance(term, Bags):
            return self.grams or term.read(pd.DataFrame({term.source.column: pd.array(self.levels.decode(), "str")}))
        return self.levels if isinstance(term, Categories) else None


@dataclass(frozen=True)
class Evidence:
    profile: Profile
    levels: LevelCounts | None
    grams: BagSummary | None

    def __post_init__(self) -> None:
        if self.levels and self.levels.counts.__sizeof__() > SMALL_BYTES and self.profile.role != "categorical":
            vars(self).update(levels=None)

    def merge(self, other: Evidence) -> Evidence:
        levels = self.levels and other.levels and self.levels.merge(other.levels)
        return Evidence(
            self.profile.merge(other.profile), levels, self.grams and other.grams and self.grams.merge(other.grams)
        )


@dataclass(frozen=True)
class Undecided(Term):
    source: Values
    limits: Limits
    weighting: str

    @property
    def _text(self) -> Bags:
        return Bags(Grams(self.source.column), self.weighting, limits=self.limits)

    def read(self, frame: pd.DataFrame) -> Candidates:
        levels = self.source(frame)
        profile = Profile.of(levels)
        return Candidates(
            profile, levels, self._text.read(frame) if profile.role == "text" or not profile.count else None
        )

    def summarise(self, raw: Candidates, weights: np.ndarray | None) -> Evidence:
        grams = raw.grams and self._text.summarise(raw.grams, weights)
        return Evidence(raw.profile, LevelCounts.of(raw.levels, weights), grams)

    def decide(self, evidence: Evidence) -> tuple[Term, Any]:
        """The term that the column calls for, and its summary if the pass has gathered it."""
        role, count = evidence.profile.role, evidence.profile.count
        digits, numbers, amounts, _ = evidence.profile.looks
        has_many_amounts = role == "categorical" and evidence.profile.distinct > 30 and amounts > numbers
        if (role == "identifier" or has_many_amounts) and digits < count <= amounts / 0.9:
            raise _mostly_numbers(f"The column {self.source.column!r}")
        if role == "identifier" or role in SPELLED:
            return Unused(self.source.column, role), evidence.profile
        if role == "text":
            return self._text, evidence.grams
        return Categories(self.source, limits=self.limits), evidence.levels

    def freeze(self, summary: Any, alphabet: Any, mains: MainEffects | None) -> None:
        raise AssertionError("An undecided term is decided before it is frozen.")

    def describe(self, summary: Any, alphabet: Any) -> Description:
        raise AssertionError("An undecided term is decided before it is described.")


@dataclass(frozen=True)
class Unused(Term):
    """A column that is left out, and need not be there at all."""

    source: str
    role: str = "ignored"

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def read(self, frame: pd.DataFrame) -> None:
        return None

    def summarise(self, raw: None, weights: np.ndarray | None) -> None:
        return None

    def freeze(self, summary: Any, alphabet: Any, mains: MainEffects | None) -> None:
        return None

    def describe(self, summary: Profile | None, alphabet: Any) -> Description:
        found = {"count": summary.count, "missing": summary.missing, "levels": summary.distinct} if summary else {}
        return {self.source: {"role": self.role, **found}}
