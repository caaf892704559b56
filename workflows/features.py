"""The features that users declare. Each expands into terms, which do the work."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from dask.dataframe.utils import has_known_categories
from pandas.api.types import is_list_like
from sklearn.base import clone

from ..ops.embedding.vectors import WordVectors
from ..ops.features.bags import WEIGHTINGS, Bags
from ..ops.features.categories import Categories, Slopes
from ..ops.features.inference import Unused
from ..ops.features.levels import spell
from ..ops.features.numbers import SCALINGS, Numbers
from ..ops.features.sources import (
    DATE_PARTS,
    Absence,
    DatePart,
    Days,
    Grams,
    Items,
    MeanVector,
    Pairs,
    Plain,
    Product,
    Values,
)
from ..ops.features.terms import Limits, Term
from ..ops.features.windows import Neighbour
from ..ops.text.tokeniser import Tokeniser
from . import parameters as allowed
from .word2vec import Word2Vec

if TYPE_CHECKING:
    from .planning import Planner

MAX_REACH = 100  # Of a window.
MAX_GRAM = 16

LIMIT_RULES = {"min_count": allowed.whole(0).or_none(), "max_levels": allowed.whole(1).or_none()}
_COLUMN = allowed.Rule(
    "a column's name or an array's column number", lambda value: isinstance(value, str | int | np.integer)
)
_TEXT_RULES = {
    "lowercase": allowed.BOOLEAN,
    "token_pattern": allowed.TOKEN_PATTERN,
    "missing": allowed.one_of("ignore", "level", "skip"),
}


@dataclass(frozen=True, repr=False)
class Feature:
    column: str | int

    _RULES: ClassVar[dict[str, allowed.Rule]] = {}

    def __post_init__(self) -> None:
        # As tuples, so that a feature is hashable and equals its saved self.
        lists = {name: value for name, value in vars(self).items() if name != "vectors" and is_list_like(value)}
        vars(self).update({name: tuple(value) for name, value in lists.items()})
        allowed.check_parameters(vars(self), self.rules())

    @classmethod
    def rules(cls) -> dict[str, allowed.Rule]:
        return {"column": _COLUMN, **LIMIT_RULES, **cls._RULES}

    def __repr__(self) -> str:
        shown = [
            repr(value) if field.default is dataclasses.MISSING else f"{field.name}={value!r}"
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_clone__(self) -> Self:
        return self

    def expand(self, column: str, planner: Planner) -> list[Term]:
        """The terms, given the column's name in the table."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Numeric(Feature):
    """A number or a boolean.

    Parameters
    ----------
    column : str
    scaling : {"standardize", "normalize", "demean", "descale", "none", "temper"}, optional
        Subtract the mean and divide by the standard deviation (over n - 1); subtract the mean and divide by the
        range; only subtract; only divide by the standard deviation; or leave the number alone. The last is like the
        first, but shrinks a column with far outliers up to four times more. That is an MLP's default, the second is an
        autoencoder's, and the first is that of all else.
    missing : {"impute", "level", "skip"}
        Take the mean; take it and add a column that marks the row; or leave the row out of training.
    """

    _: KW_ONLY
    scaling: str | None = None
    missing: str = "impute"

    _RULES: ClassVar = {
        "scaling": allowed.one_of(*SCALINGS).or_none(),
        "missing": allowed.one_of("impute", "level", "skip"),
    }

    def expand(self, column: str, planner: Planner) -> list[Term]:
        role = "boolean" if planner.kind(column) == "boolean" else "numeric"
        return [
            Numbers(Plain((column,)), self.scaling or planner.defaults.scaling, role),
            *_marker(column, self.missing),
        ]


@dataclass(frozen=True, repr=False)
class Categorical(Feature):
    """A category in each row, or a list of categories.

    Parameters
    ----------
    column : str
    encoding : {"onehot", "drop_first", "codes"}
        A column for each level; for each but the first; or one column of ids, with -1 for missing and unseen levels.
    missing : {"level", "impute", "ignore", "skip"}
        Have a level of its own; take the commonest level; be all zeros; or leave the row out of training.
    min_count, max_levels : int, optional
        Keep only the levels that occur so often, and only so many of the commonest. Others count as unseen.
    levels : sequence, optional
        The levels in their order, in place of those that the data has. An ordered pandas category has its own.
    """

    _: KW_ONLY
    encoding: str = "onehot"
    missing: str = "level"
    min_count: int | None = None
    max_levels: int | None = None
    levels: Sequence[Any] | None = None

    _RULES: ClassVar = {
        "encoding": allowed.one_of("onehot", "drop_first", "codes"),
        "missing": allowed.one_of("level", "impute", "ignore", "skip"),
        "levels": allowed.Rule("a list", lambda value: isinstance(value, tuple)).or_none(),
    }

    def expand(self, column: str, planner: Planner) -> list[Term]:
        limits = planner.limits(self.min_count, self.max_levels)
        levels, dtype = self.levels, planner.table.dtype(column)
        if (
            levels is None
            and limits == Limits()
            and getattr(dtype, "ordered", False)
            and has_known_categories(pd.Series(dtype=dtype))
        ):
            levels = dtype.categories
        levels = None if levels is None else tuple(spell(pd.Series(levels, dtype=object).dropna())[0].to_pylist())
        if planner.kind(column) != "list":
            missing = "level" if self.missing == "skip" else self.missing
            return [Categories(Values(column), self.encoding, missing, limits, levels)]
        if self.encoding != "onehot" or self.missing == "impute":
            raise ValueError(f"The column {column!r} holds lists, which need encoding='onehot' and cannot be imputed.")
        return [Bags(Items(column), "binary", limits=limits, levels=levels), *_marker(column, self.missing)]


@dataclass(frozen=True, repr=False)
class Date(Feature):
    """A date or time: a standardised number, and one-hot parts of the calendar.

    Parameters
    ----------
    column : str
    parts : sequence of {"year", "month", "day", "weekday", "hour"}
        Read in the column's own time zone. Monday is weekday 0. A part that never varies is left out.
    missing : {"impute", "level", "skip"}
        As for `Numeric`. The parts of a missing date are all zeros.
    """

    _: KW_ONLY
    parts: Sequence[str] = ("month", "weekday", "hour")
    missing: str = "impute"

    _RULES: ClassVar = {"parts": allowed.several(allowed.one_of(*DATE_PARTS)), "missing": Numeric._RULES["missing"]}

    def expand(self, column: str, planner: Planner) -> list[Term]:
        parts = [Categories(DatePart(column, part, planner.zone(column)), missing="ignore") for part in self.parts]
        return [Numbers(Days(column, planner.zone(column)), role="date"), *parts, *_marker(column, self.missing)]


@dataclass(frozen=True, repr=False)
class Ngrams(Feature):
    """The runs of words or characters in a text or a token list.

    Parameters
    ----------
    column : str
    ngram_range : (int, int)
        The shortest and the longest run.
    analyzer : {"word", "char"}
    weighting : {"tfidf", "scaled", "count", "binary"}, optional
        TF-IDF is scikit-learn's: smoothed, and with rows of length 1. ``"scaled"`` is sublinear TF-IDF with rows of
        length 10, which suits a penalty of the usual size. An encoder's default is the first, and a model's the second.
    sublinear : bool
        Use ``1 + log(count)`` for a count.
    min_count, max_levels : int, optional
        Keep only the n-grams that are in so many rows, and only so many of those in the most rows.
    buckets : int, optional
        Hash the n-grams to at most so many columns. This caps the memory of the statistics, too.
    lowercase, token_pattern
        As for `Word2Vec`.
    missing : {"ignore", "level", "skip"}
        Be all zeros; add a column that marks the row; or leave the row out of training.
    """

    ngram_range: tuple[int, int] = (1, 1)
    _: KW_ONLY
    analyzer: str = "word"
    weighting: str | None = None
    sublinear: bool = False
    min_count: int | None = None
    max_levels: int | None = None
    buckets: int | None = None
    lowercase: bool = True
    token_pattern: str | None = None
    missing: str = "ignore"

    _RULES: ClassVar = _TEXT_RULES | {
        "ngram_range": allowed.Rule(
            f"a rising pair of whole numbers from 1 to {MAX_GRAM}",
            lambda pair: (
                allowed.several(allowed.whole(1, MAX_GRAM)).accepts(pair) and len(pair) == 2 and pair[0] <= pair[1]
            ),
        ),
        "analyzer": allowed.one_of("word", "char"),
        "weighting": allowed.one_of(*WEIGHTINGS).or_none(),
        "sublinear": allowed.BOOLEAN,
        "buckets": allowed.whole(1, 2**31 - 1).or_none(),
    }

    def expand(self, column: str, planner: Planner) -> list[Term]:
        tokeniser = Tokeniser(bool(self.lowercase), self.token_pattern)
        grams = Grams(column, *self.ngram_range, self.analyzer == "char", tokeniser, self.buckets)
        limits = planner.limits(self.min_count, self.max_levels)
        return [
            Bags(grams, self.weighting or planner.defaults.weighting, self.sublinear, limits),
            *_marker(column, self.missing),
        ]


@dataclass(frozen=True, repr=False)
class Embedding(Feature):
    """The mean vector of a text's known words.

    Parameters
    ----------
    column : str
    vectors : WordVectors or Word2Vec
        Vectors are used as they are. A model is cloned, and trained on the column as part of the fit.
    lowercase, token_pattern
        How to cut texts into words for given vectors. A model has its own.
    missing : {"ignore", "level", "skip"}
        As for `Ngrams`.
    """

    vectors: WordVectors | Word2Vec
    _: KW_ONLY
    lowercase: bool = True
    token_pattern: str | None = None
    missing: str = "ignore"

    _RULES: ClassVar = _TEXT_RULES | {
        "vectors": allowed.Rule("WordVectors or a Word2Vec", lambda value: isinstance(value, WordVectors | Word2Vec))
    }

    def expand(self, column: str, planner: Planner) -> list[Term]:
        if isinstance(self.vectors, WordVectors):
            source = MeanVector(column, self.vectors, Tokeniser(bool(self.lowercase), self.token_pattern))
        else:
            model: Any = clone(self.vectors)
            source = MeanVector(column, model.fit(planner.table.column(column)).vectors_, model._tokeniser())
        return [Numbers(source, "none", "embedding"), *_marker(column, self.missing)]


@dataclass(frozen=True, repr=False)
class Interaction(Feature):
    """The pairs of two categories, the product of two numbers, or a number within each level of a category.

    A column is a category if it holds no numbers, or if it is declared `Categorical` among the features.

    Parameters
    ----------
    column, other : str
    min_count, max_levels : int, optional
        As for `Categorical`.
    """

    other: str | int
    _: KW_ONLY
    min_count: int | None = None
    max_levels: int | None = None

    _RULES: ClassVar = {"other": _COLUMN}

    def expand(self, column: str, planner: Planner) -> list[Term]:
        both, limits = (column, planner.name(self.other)), planner.limits(self.min_count, self.max_levels)
        match [name for name in both if planner.is_number(name)]:
            case []:
                return [Categories(Pairs(both), limits=limits)]
            case [number]:
                category = both[both[0] == number]
                return [Slopes(Categories(Values(category), limits=limits), number)]
            case _:
                return [Numbers(Product(both), role="interaction")]


@dataclass(frozen=True, repr=False)
class Window(Feature):
    """A column's values in neighbouring rows. Past the end of the group or table, a value is missing.

    Parameters
    ----------
    column : str
    start, stop : int
        The first and the last offset, both included. 0 is the row itself.
    within : str, optional
        A column whose runs of equal values are the groups, such as sentences.
    view : {"value", "prefix", "suffix", "shape"}
        A shape has ``A`` for a run of capitals, ``a`` for other letters and ``0`` for digits: ``Aa-0`` for Covid-19.
    length : int
        Of a prefix or suffix.
    min_count, max_levels : int, optional
        As for `Categorical`.
    """

    start: int
    stop: int
    _: KW_ONLY
    within: str | int | None = None
    view: str = "value"
    length: int = 3
    min_count: int | None = None
    max_levels: int | None = None

    _RULES: ClassVar = {
        **dict.fromkeys(["start", "stop"], allowed.whole(-MAX_REACH, MAX_REACH)),
        "within": _COLUMN.or_none(),
        "view": allowed.one_of("value", "prefix", "suffix", "shape"),
        "length": allowed.whole(1),
    }

    def expand(self, column: str, planner: Planner) -> list[Term]:
        if self.start > self.stop:
            raise ValueError(f"{self} starts after it stops.")
        within = None if self.within is None else planner.name(self.within)
        names = tuple(planner.add(Neighbour(column, offset, within)) for offset in range(self.start, self.stop + 1))
        if planner.is_number(column) and self.view == "value":
            return [Numbers(Plain(names))]
        length, limits = self.length * self.view.endswith("fix"), planner.limits(self.min_count, self.max_levels)
        return [Categories(Values(name, self.view, length), limits=limits) for name in names]


@dataclass(frozen=True, repr=False)
class Ignore(Feature):
    """A column to leave out when the others are inferred, as in ``[Ignore("name"), ...]``."""

    def expand(self, column: str, planner: Planner) -> list[Term]:
        return [Unused(column)]


def _marker(column: str, missing: str) -> list[Term]:
    return [Categories(Absence(column), missing="ignore", limits=Limits())] if missing == "level" else []
