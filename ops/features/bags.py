"""Terms of many values a row: n-grams, and lists of categories."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from ..arrow import concatenate
from ..jit import kernel
from ..memory import optional, read_only
from ..text.tokens import Tokens
from .alphabet import Alphabet
from .counts import Counts
from .moments import Moments
from .sources import Grams, Items
from .terms import Description, Limits, MainEffects, SparseCoder, Term, describe_counts, grow

WEIGHTINGS = ("tfidf", "scaled", "count", "binary")
# Of a row. At length 1 a text is as faint as one number, and a penalty that suits numbers costs Reuters six points.
_LENGTHS = {"tfidf": 1.0, "scaled": 10.0}


@dataclass(frozen=True)
class BagReading:
    tokens: Tokens
    is_missing: np.ndarray

    def __sizeof__(self) -> int:
        return self.tokens.__sizeof__() + self.is_missing.nbytes


@dataclass(frozen=True)
class BagSummary:
    frequencies: Counts  # The weight of the rows that hold each value.
    lengths: Moments
    weight: float  # Of all rows.

    def merge(self, other: BagSummary) -> BagSummary:
        frequencies = self.frequencies.merge(other.frequencies)
        return BagSummary(frequencies, self.lengths.merge(other.lengths), self.weight + other.weight)


@dataclass(frozen=True)
class Bags(Term):
    source: Grams | Items
    weighting: str = "tfidf"
    sublinear: bool = False
    limits: Limits = Limits()
    levels: tuple[str, ...] | None = None  # A fixed alphabet.

    def read(self, frame: pd.DataFrame) -> BagReading:
        return BagReading(self.source(frame), frame[self.source.column].isna().to_numpy())

    def summarise(self, raw: BagReading, weights: np.ndarray | None) -> BagSummary:
        tokens = raw.tokens
        frequencies, last_rows = np.zeros(len(tokens.words)), np.full(len(tokens.words), -1)
        _count_rows(*tokens.arrays(), optional(weights), last_rows, frequencies)
        lengths = Moments.of(np.where(raw.is_missing, np.nan, np.diff(tokens.offsets))[:, None], weights)
        return BagSummary(Counts(tokens.words, frequencies), lengths, len(tokens) if weights is None else weights.sum())

    def choose(self, summary: BagSummary, before: Alphabet | None) -> Alphabet:
        if self.levels is not None:
            return Alphabet(self.levels)
        return grow(before, summary.frequencies, self.limits)

    def freeze(self, summary: BagSummary, alphabet: Alphabet, mains: MainEffects | None) -> BagCoder:
        frequencies = summary.frequencies.aligned(alphabet)
        # scikit-learn's smoothed form: as if one more text held every term.
        idf = np.log((1 + summary.weight) / (1 + frequencies)) + 1 if self.weighting in _LENGTHS else None
        return BagCoder(self, alphabet, idf, frequencies.sum() / (summary.weight or 1))

    def describe(self, summary: BagSummary, alphabet: Alphabet) -> Description:
        role = "text" if isinstance(self.source, Grams) else "list"
        return {self.source.name: {"role": role, **summary.lengths.describe(0), **describe_counts(summary.frequencies)}}


@dataclass(frozen=True)
class BagCoder(SparseCoder):
    term: Bags
    alphabet: Alphabet
    idf: np.ndarray | None
    entries_per_row: float

    def __post_init__(self) -> None:
        vars(self).update(width=len(self.alphabet))

    def names(self) -> pa.Array:
        is_hashed = pa.types.is_integer(self.alphabet.values.type)
        return concatenate(f"{self.term.source.name}={'#' * is_hashed}", self.alphabet.values)

    def encode(self, raw: BagReading) -> Any:
        tokens = raw.tokens
        ids = self.alphabet.ids(tokens.words)
        starts, indices = np.zeros_like(tokens.offsets), np.empty_like(tokens.codes)
        counts = np.empty(len(tokens.codes))
        _tally(*tokens.arrays(), ids, np.full(len(ids), -1), starts, indices, counts)
        bags: Any = scipy.sparse.csr_matrix((counts, indices, starts), shape=(len(tokens), self.width))
        bags.sort_indices()
        if self.term.weighting == "binary":
            bags.data[:] = 1
        elif self.term.sublinear or self.term.weighting == "scaled":
            bags.data[:] = 1 + np.log(bags.data)
        if self.idf is not None:
            _weigh(bags.indptr, bags.indices, read_only(self.idf), _LENGTHS[self.term.weighting], bags.data)
        return bags


@kernel
def _count_rows(
    codes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, last_rows: np.ndarray, frequencies: np.ndarray
) -> None:
    for row in range(len(offsets) - 1):
        weight = weights[row] if len(weights) else 1.0
        for code in codes[offsets[row] : offsets[row + 1]]:
            frequencies[code] += weight * (last_rows[code] != row)
            last_rows[code] = row


@kernel
def _tally(
    codes: np.ndarray,
    offsets: np.ndarray,
    ids: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
) -> None:
    """``places`` has each code's latest entry, which is this row's if it is not before the row's start."""
    n = 0
    for row in range(len(offsets) - 1):
        for code in codes[offsets[row] : offsets[row + 1]]:
            if places[code] >= starts[row]:
                counts[places[code]] += 1
            elif ids[code] >= 0:
                places[code], indices[n], counts[n] = n, ids[code], 1
                n += 1
        starts[row + 1] = n


@kernel
def _weigh(starts: np.ndarray, indices: np.ndarray, idf: np.ndarray, length: float, values: np.ndarray) -> None:
    """Multiply by the inverse document frequencies, and scale each row to a length."""
    for row in range(len(starts) - 1):
        squares = 0.0
        for k in range(starts[row], starts[row + 1]):
            values[k] *= idf[indices[k]]
            squares += values[k] ** 2
        for k in range(starts[row], starts[row + 1]):
            values[k] *= length / np.sqrt(squares)
