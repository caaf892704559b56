"""Terms of one category a row: one-hot columns, codes, and a number's slope within each level."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from ..arrow import concatenate, pc
from ..design import Scaling
from .alphabet import Alphabet
from .counts import Counts
from .levels import MISSING, Levels, common_kind, find_ids
from .moments import Moments
from .numbers import choose_scaling
from .sources import PAIR_SEPARATOR, Absence, DatePart, Pairs, Values
from .terms import (
    Coder,
    DenseCoder,
    Description,
    LevelCoder,
    Limits,
    MainEffects,
    SparseCoder,
    Term,
    describe_counts,
    grow,
)
from .values import as_numbers


@dataclass(frozen=True)
class LevelCounts:
    counts: Counts  # Weighted.
    count: int  # Of rows with a value,
    missing: int  # and without.
    kind: str

    @classmethod
    def of(cls, levels: Levels, weights: np.ndarray | None) -> LevelCounts:
        missing = int(np.count_nonzero(levels.codes < 0))
        counts = levels.count(weights)
        seen = counts.counts > 0
        return cls(Counts(counts.values.filter(seen), counts.counts[seen]), len(levels) - missing, missing, levels.kind)

    def merge(self, other: LevelCounts) -> LevelCounts:
        counts, kind = self.counts.merge(other.counts), common_kind(self.kind, other.kind)
        return LevelCounts(counts, self.count + other.count, self.missing + other.missing, kind)


@dataclass(frozen=True)
class Categories(Term):
    source: Values | DatePart | Pairs | Absence
    encoding: str = "onehot"  # Or "drop_first" or "codes".
    missing: str = "level"  # Or "impute", or "ignore" for all zeros.
    limits: Limits = Limits()
    levels: tuple[str, ...] | None = None  # A fixed alphabet.

    def summarise(self, raw: Levels, weights: np.ndarray | None) -> LevelCounts:
        return LevelCounts.of(raw, weights)

    def choose(self, summary: LevelCounts, before: Alphabet | None) -> Alphabet:
        if self.levels is not None:
            return Alphabet(self.levels)
        return grow(before, summary.counts, self.limits, summary.kind)

    def freeze(self, summary: LevelCounts, alphabet: Alphabet, mains: MainEffects | None) -> Coder | None:
        if isinstance(self.source, DatePart) and len(alphabet) < 2:
            return None
        mode = -1
        if self.missing == "impute" and summary.count:
            mode = int(alphabet.ids(pa.array([describe_counts(summary.counts)["top"]]))[0])
        if self.encoding == "codes":
            return Codes(self.source.name, alphabet, summary.kind, mode)
        has_level = self.missing == "level" and summary.missing > 0
        kept = np.append(~self._dropped(alphabet, mains), has_level)
        if mains is not None and not len(alphabet):
            kept[-1] = False  # Always missing, so the same as the intercept.
        return OneHot(self.source, alphabet, summary.kind, np.where(kept, np.cumsum(kept) - 1, -1), mode)

    def _dropped(self, alphabet: Alphabet, mains: MainEffects | None) -> np.ndarray:
        drops = (mains is not None or self.encoding == "drop_first") and not isinstance(self.source, Absence)
        first = (np.arange(len(alphabet)) == 0) & drops
        if not (mains and isinstance(self.source, Pairs) and len(alphabet) and set(self.columns) & set(mains)):
            return first
        # As in R: one side of a pair loses its first level if the other side has a main effect.
        sides = pc.split_pattern(alphabet.values, PAIR_SEPARATOR, max_splits=1)
        dropped = np.zeros(len(alphabet), bool)
        for side, (own, other) in enumerate([self.columns, self.columns[::-1]]):
            if other in mains:
                levels = pc.list_element(sides, side)
                dropped |= pc.equal(levels, mains.get(own) or levels[0]).to_numpy(zero_copy_only=False)
        return dropped

    def describe(self, summary: LevelCounts, alphabet: Alphabet) -> Description:
        if isinstance(self.source, DatePart | Absence):
            return {self.source.column: {}}
        role = "interaction" if isinstance(self.source, Pairs) else "categorical"
        row = {"role": role, "count": summary.count, "missing": summary.missing, **describe_counts(summary.counts)}
        if "top" in row:
            row["top"] = row["top"].replace(PAIR_SEPARATOR, ":")
        return {self.source.name: row}


@dataclass(frozen=True)
class OneHot(LevelCoder):
    source: Values | DatePart | Pairs | Absence
    alphabet: Alphabet
    kind: str
    places: np.ndarray  # The column of each id or -1, and last that of the missing level, which unseen levels share.
    mode: int  # The id that a missing value takes, or -1.

    def __post_init__(self) -> None:
        vars(self).update(width=int(self.places.max()) + 1)

    def names(self) -> pa.Array:
        levels = pa.concat_arrays([self.alphabet.values, pa.array([MISSING], pa.large_string())])
        levels = levels.filter(self.places >= 0)
        if isinstance(self.source, Pairs):
            first, second = self.source.columns
            return concatenate(f"{first}=", pc.replace_substring(levels, PAIR_SEPARATOR, f":{second}="))
        return concatenate(f"{self.source.name}=", levels)

    def encode(self, raw: Levels, first_column: int, out: np.ndarray) -> None:
        places = self.places[np.append(find_ids(raw, self.alphabet, self.kind, self.source.name), self.mode)]
        columns = np.where(places < 0, -1, places + first_column)
        raw.look_up(columns[:-1], columns[-1], out)


@dataclass(frozen=True)
class Codes(DenseCoder):
    """A level's id, which never changes, or -1 for one that is missing or unseen."""

    name: str
    alphabet: Alphabet
    kind: str
    mode: int

    width = 1
    scaling = Scaling(np.zeros(1), np.zeros(1), np.ones(1))

    def names(self) -> pa.Array:
        return pa.array([self.name], pa.large_string())

    def encode(self, raw: Levels) -> np.ndarray:
        ids = raw.look_up(find_ids(raw, self.alphabet, self.kind, self.name), self.mode)
        return ids.astype(np.float32 if len(self.alphabet) < 2**24 else np.float64)[:, None]


class SlopeReading(NamedTuple):
    levels: Levels
    numbers: np.ndarray


@dataclass(frozen=True)
class SlopeSummary:
    levels: LevelCounts
    moments: Moments

    def merge(self, other: SlopeSummary) -> SlopeSummary:
        return SlopeSummary(self.levels.merge(other.levels), self.moments.merge(other.moments))


@dataclass(frozen=True)
class Slopes(Term):
    """A number in the column of the row's level. It is scaled but not centred, so zero stays zero."""

    source: Categories
    number: str

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.source.columns, self.number

    def read(self, frame: pd.DataFrame) -> SlopeReading:
        return SlopeReading(self.source.read(frame), as_numbers(frame, [self.number]))

    def summarise(self, raw: SlopeReading, weights: np.ndarray | None) -> SlopeSummary:
        return SlopeSummary(LevelCounts.of(raw.levels, weights), Moments.of(raw.numbers, weights))

    def choose(self, summary: SlopeSummary, before: Alphabet | None) -> Alphabet:
        return self.source.choose(summary.levels, before)

    def freeze(self, summary: SlopeSummary, alphabet: Alphabet, mains: MainEffects | None) -> SlopeCoder:
        levels = self.source.freeze(summary.levels, alphabet, {} if mains and self.number in mains else None)
        assert isinstance(levels, OneHot)
        return SlopeCoder(levels, self.number, choose_scaling(summary.moments, "descale", [self.number]))

    def describe(self, summary: SlopeSummary, alphabet: Alphabet) -> Description:
        row = {"role": "interaction", **summary.moments.describe(0), **describe_counts(summary.levels.counts)}
        return {":".join(self.columns): row}


@dataclass(frozen=True)
class SlopeCoder(SparseCoder):
    levels: OneHot
    number: str
    scaling: Scaling

    entries_per_row = 1

    def __post_init__(self) -> None:
        vars(self).update(width=self.levels.width, scale=float(self.scaling.scale[0]))

    def names(self) -> pa.Array:
        return concatenate(self.levels.names(), f":{self.number}")

    def encode(self, raw: SlopeReading) -> scipy.sparse.csr_matrix:
        self.levels.encode(raw.levels, 0, columns := np.empty(len(raw.levels), np.int32))
        values = np.where(np.isnan(raw.numbers), self.scaling.fill, raw.numbers)[:, 0] * self.scale
        kept = (columns >= 0) & (values != 0)
        starts = np.append(0, np.cumsum(kept))
        return scipy.sparse.csr_matrix((values[kept], columns[kept], starts), shape=(len(columns), self.width))
