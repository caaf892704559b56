"""Where a term's values come from: a column as it is, or something derived from columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrow import concatenate, pc
from ..embedding.pooling import MeanPooling
from ..embedding.vectors import WordVectors
from ..text.column import Shape, as_arrow, find_printed_lists, is_list, read_rows
from ..text.hashing import murmur
from ..text.ngrams import ngrams, split_characters
from ..text.tokeniser import Tokeniser
from ..text.tokens import Tokens
from .levels import MISSING, Levels
from .values import TARGET, as_dates, as_numbers, kind_of

PAIR_SEPARATOR = "\x1f"
DATE_PARTS = {"year": "year", "month": "month", "day": "day", "weekday": "day_of_week", "hour": "hour"}

_SHAPE_RULES = [(r"\p{Lu}+", "A"), (r"[^\PL\p{Lu}][^\PL\p{Lu}]*", "a"), (r"\pN+", "0")]


@dataclass(frozen=True)
class _OneColumn:
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def name(self) -> str:
        return self.column


@dataclass(frozen=True)
class Plain:
    """Columns of numbers. They are read together, since a table may have thousands."""

    columns: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        return as_numbers(frame, self.columns)


@dataclass(frozen=True)
class Days(_OneColumn):
    """Since the start of 1970."""

    zone: str

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        dates = as_dates(frame[self.column], self.column, self.zone)
        dates = (dates.tz_convert(None) if dates.tz else dates).to_numpy()
        return ((dates - np.datetime64(0, "s")) / np.timedelta64(1, "D"))[:, None]


@dataclass(frozen=True)
class Product:
    columns: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return (":".join(self.columns),)

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        with np.errstate(over="ignore"):
            return as_numbers(frame, self.columns).prod(axis=1, dtype=np.float64, keepdims=True)


@dataclass(frozen=True)
class MeanVector(_OneColumn):
    vectors: WordVectors
    tokeniser: Tokeniser

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}.vector{i}" for i in range(self.vectors.vector_size))

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        return MeanPooling(self.vectors, self.tokeniser, token_a_row=False)(frame[self.column])


@dataclass(frozen=True)
class Values(_OneColumn):
    """A column's categories, or their affixes or shapes."""

    view: str = "value"
    length: int = 0  # Of an affix.

    @property
    def name(self) -> str:
        return self.column if self.view == "value" else f"{self.column}.{self.view}{self.length or ''}"

    def __call__(self, frame: pd.DataFrame) -> Levels:
        try:
            levels = Levels.of(frame[self.column])
        except TypeError as error:
            raise TypeError(f"The column {self.column!r} must hold one category in each row: {error}") from error
        if len(printed := find_printed_lists(levels.values, "[")):
            counts = levels.count().counts
            Shape(scalars=counts.sum(), printed_lists=counts[printed].sum()).check()
        if self.column != TARGET and pc.string_is_ascii(levels.values).false_count:
            levels = levels.respelled(Tokeniser(lowercase=False).normalise)  # Systems differ in how they save accents.
        return levels if self.view == "value" else levels.respelled(self._look_at)

    def _look_at(self, words: pa.Array) -> pa.Array:
        if self.view != "shape":
            return pc.utf8_slice_codeunits(words, *((0, self.length) if self.view == "prefix" else (-self.length,)))
        for pattern, replacement in _SHAPE_RULES:
            words = pc.replace_substring_regex(words, pattern, replacement)
        return words


@dataclass(frozen=True)
class DatePart(_OneColumn):
    part: str
    zone: str

    @property
    def name(self) -> str:
        return f"{self.column}.{self.part}"

    def __call__(self, frame: pd.DataFrame) -> Levels:
        return Levels.of(getattr(as_dates(frame[self.column], self.column, self.zone), DATE_PARTS[self.part]))


@dataclass(frozen=True)
class Absence(_OneColumn):
    """A level for the rows in which a column is missing, and none for the others."""

    def __call__(self, frame: pd.DataFrame) -> Levels:
        return Levels(pa.array([MISSING], pa.large_string()), frame[self.column].isna().to_numpy(np.int32) - 1)


@dataclass(frozen=True)
class Pairs:
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    def __call__(self, frame: pd.DataFrame) -> Levels:
        left, right = (Values(column)(frame) for column in self.columns)
        n = len(right.values) + 1
        codes, pairs = pd.factorize((left.codes + np.int64(1)) * n + right.codes + 1)
        firsts, seconds = (
            Levels(side.values, places - 1).decode().fill_null(MISSING)
            for side, places in zip((left, right), np.divmod(pairs, n), strict=True)
        )
        spelled = Levels(concatenate(firsts, PAIR_SEPARATOR, seconds), codes.astype(np.int32))
        return spelled.respelled(lambda values: values)


@dataclass(frozen=True)
class Items(_OneColumn):
    """The categories in a column of lists."""

    def __call__(self, frame: pd.DataFrame) -> Tokens:
        lists = _as_rows(frame[self.column], self.column)
        if lists.null_count == len(lists):
            lists = pa.nulls(len(lists), pa.list_(pa.string()))
        if not is_list(lists):
            raise TypeError(f"The column {self.column!r} must hold a list in each row.")
        try:
            return _spelled(Tokens.from_lists(lists))
        except TypeError as error:
            raise TypeError(f"The lists in the column {self.column!r} are not of categories: {error}") from error


@dataclass(frozen=True)
class Grams(_OneColumn):
    """The n-grams of texts or token lists, or the numbers of the buckets that they hash to."""

    shortest: int = 1
    longest: int = 1
    characters: bool = False
    tokeniser: Tokeniser = Tokeniser()
    buckets: int | None = None

    @property
    def name(self) -> str:
        return f"{self.column}.char" if self.characters else self.column

    def __call__(self, frame: Any) -> Tokens:
        rows = _as_rows(frame[self.column], self.column)
        if self.characters:
            if is_list(rows):
                raise TypeError(f"Character n-grams need texts, but the column {self.column!r} holds lists.")
            tokens = split_characters(self.tokeniser.normalise(rows.fill_null("")))
        else:
            tokens, shape = read_rows(rows, self.tokeniser)
            shape.check(allowed=3)
        grams = ngrams(_spelled(tokens), self.shortest, self.longest, "" if self.characters else " ")
        if self.buckets:
            return grams.renamed(pa.array(np.abs(murmur(grams.words).astype(np.int64)) % self.buckets))
        # A token with a space in it can be spelled like a run of tokens.
        may_collide = self.longest > 1 and (is_list(rows) or self.tokeniser.may_hold_spaces)
        return grams.renamed(grams.words) if may_collide else grams


def _as_rows(column: Any, name: str) -> pa.Array:
    try:
        if isinstance(column.dtype, pd.StringDtype) or kind_of(column) == "list":
            return as_arrow(column)
        return Levels.of(column).decode()
    except TypeError as error:
        raise TypeError(f"In the column {name!r}: {error}") from error


def _spelled(tokens: Tokens) -> Tokens:
    return Tokens(tokens.words.cast(pa.large_string()), tokens.codes, tokens.offsets)
