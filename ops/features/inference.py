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

from ..arrow import pc
from ..text.hashing import murmur
from .bags import BagReading, Bags, BagSummary
from .categories import Categories, LevelCounts
from .sources import Grams, Values
from .terms import Description, Limits, MainEffects, Term
from .values import Levels

SKETCH_SIZE = 4096  # Counts distinct values exactly up to here, and then to about 1.6%.
SMALL_BYTES = 2**20  # Level counts of this size are gathered whatever the column seems to be.

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)|^(index|row_?(no|number|names?))|^unnamed: 0)$|[a-z](Id|ID)$")


def is_named_like_id(column: str) -> bool:
    return _ID_NAME.search(column) is not None


@dataclass(frozen=True)
class Profile:
    count: int
    missing: int
    words: int
    sketch: np.ndarray  # The smallest hashes of the distinct values, rising.

    @classmethod
    def of(cls, levels: Levels) -> Profile:
        counts = levels.count().counts
        words = pc.count_substring(pc.utf8_trim_whitespace(levels.values), " ").to_numpy() + 1
        sketch = np.unique(murmur(levels.values).view(np.uint32)[counts > 0])[:SKETCH_SIZE].copy()
        return cls(int(counts.sum()), len(levels) - int(counts.sum()), int(words @ counts), sketch)

    def merge(self, other: Profile) -> Profile:
        sketch = np.union1d(self.sketch, other.sketch)[:SKETCH_SIZE]
        return Profile(self.count + other.count, self.missing + other.missing, self.words + other.words, sketch)

    @property
    def distinct(self) -> int:
        if len(self.sketch) < SKETCH_SIZE:
            return len(self.sketch)
        # Hashes fill their range evenly, so the share that is taken shows how many values there are.
        return min(round(-(2**32) * np.log1p(-(SKETCH_SIZE - 1) / (int(self.sketch[-1]) + 1))), self.count)

    @property
    def role(self) -> str:
        words, distinct = self.words / max(self.count, 1), self.distinct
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

    @property
    def _text(self) -> Bags:
        return Bags(Grams(self.source.column), limits=self.limits)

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
        if evidence.profile.role == "identifier":
            return Unused(self.source.column, "identifier"), evidence.profile
        if evidence.profile.role == "text":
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
