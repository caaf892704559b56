"""From declared features and a table's types to a recipe."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import pyarrow as pa
from pandas.api.types import is_list_like

from ..ops.features.categories import Categories
from ..ops.features.inference import SPELLED, Undecided, Unused, is_named_like_id
from ..ops.features.matrices import Matrix
from ..ops.features.numbers import Numbers
from ..ops.features.recipe import Recipe
from ..ops.features.sources import Plain, Values
from ..ops.features.terms import Limits, Term
from ..ops.features.values import ANY_ZONE, NO_ZONE, TARGET
from ..ops.features.windows import Neighbour
from . import parameters as allowed
from .features import Categorical, Date, Feature, Interaction, Numeric, Window
from .inputs.table import Table

FEATURES = allowed.Rule(
    "a list of features, names of columns, and ... for all other columns",
    lambda value: is_list_like(value) and all(isinstance(each, Feature | str | Integral | type(...)) for each in value),
).or_none()


class Defaults(NamedTuple):
    limits: Limits
    scaling: str
    weighting: str


class Planner:
    def __init__(self, table: Table, features: Sequence[Any] | None, defaults: Defaults) -> None:
        self.table, self.defaults, self._limits = table, defaults, defaults.limits
        self._features = [...] if features is None else list(features)
        self._neighbours: dict[str, Neighbour] = {}
        self._kinds: dict[str, str] = {}
        self._reconsidered: set[str] = set()

    def kind(self, column: str) -> str:
        if column not in self._kinds:
            self._kinds[column] = self.table.kind(column)
        return self._kinds[column]

    def recipe(self, classify: bool | None = None) -> Recipe:
        """``classify`` says whether the target is a category; by default it is unless it holds numbers."""
        if self.table.is_sparse:
            if self._features != [...]:
                raise ValueError("A sparse matrix is taken as it is, so features must be None.")
            return Recipe((Matrix(len(self.table.inputs)),), self._target(classify))
        terms, required = [], []
        for feature in self._listed():
            column = self.name(feature.column if isinstance(feature, Feature) else feature)
            if isinstance(feature, Categorical) and self._is_target(column) and classify is not False:
                classify = True
                continue
            terms += feature.expand(column, self) if isinstance(feature, Feature) else self._infer(column)
            required += [column] * (getattr(feature, "missing", None) == "skip")
        used = {column for term in terms for column in term.columns}
        used |= {neighbour.column for neighbour in self._neighbours.values() if not neighbour.offset}
        if any(map(self._is_target, used)):
            raise ValueError(f"The target {self.table.target_name!r} cannot be a feature as well.")
        if both := used & {term.source for term in terms if isinstance(term, Unused)}:
            raise ValueError(f"The column {min(both)!r} is both ignored and a feature.")
        return Recipe(tuple(_grouped(terms)), self._target(classify), tuple(required), tuple(self._neighbours.values()))

    def reconsider(self, decided: Recipe) -> bool:
        """Whether a pass has shown some strings to be numbers or dates. The next recipe takes them as such."""
        found = {term.source: term.role for term in decided.terms if isinstance(term, Unused) and term.role in SPELLED}
        self._kinds |= {column: SPELLED[role] for column, role in found.items()}
        self._reconsidered |= found.keys()
        return bool(found)

    def _is_target(self, column: str) -> bool:
        return column == self.table.target_name and column not in self.table.inputs

    def name(self, column: str | int) -> str:
        name = f"x{column}" if not self.table.has_names and not isinstance(column, str) else str(column)
        self.table.require([name])
        return name

    def zone(self, column: str) -> str:
        """As for `as_dates`."""
        dtype = self.table.dtype(column)
        if dtype.kind != "M":
            return ANY_ZONE
        zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
        return pa.timestamp("s", zone).tz or NO_ZONE

    def is_number(self, column: str) -> bool:
        if self.kind(column) in ("list", "other"):
            raise TypeError(f"A window or an interaction needs one number or category in each row of {column!r}.")
        declared = {type(each) for each in self._declared() if self.name(each.column) == column}
        return Numeric in declared or (Categorical not in declared and self.kind(column) in ("number", "boolean"))

    def limits(self, min_count: int | None, max_levels: int | None) -> Limits:
        return Limits(self._limits.min_count if min_count is None else min_count, max_levels or self._limits.max_levels)

    def add(self, neighbour: Neighbour) -> str:
        if self._neighbours.setdefault(neighbour.name, neighbour) != neighbour:
            raise ValueError(f"All windows on {neighbour.column!r} must be within the same groups.")
        return neighbour.name

    def _declared(self) -> list[Feature]:
        return [feature for feature in self._features if isinstance(feature, Feature)]

    def _listed(self) -> Iterator[Feature | str | int]:
        named: list[Any] = [each for each in self._features if isinstance(each, str | Integral)]
        named += [each.column for each in self._declared() if not isinstance(each, Interaction | Window)]
        named += [each.within for each in self._declared() if isinstance(each, Window) and each.within is not None]
        taken = set(map(self.name, named))
        for feature in self._features:
            yield from (name for name in self.table.inputs if name not in taken) if feature is ... else [feature]

    def _infer(self, column: str) -> list[Term]:
        kind = self.kind(column)
        if column not in self._reconsidered and (kind == "string" or (kind == "number" and is_named_like_id(column))):
            return [Undecided(Values(column), self._limits, self.defaults.weighting)]
        if kind in ("number", "boolean"):
            return (
                [Numbers(Plain((column,)), self.defaults.scaling)]
                if kind == "number"
                else Numeric(column, scaling="none").expand(column, self)
            )
        if kind == "other":
            raise TypeError(
                f"The column {column!r} of type {self.table.dtype(column)} cannot be a feature: each value of this "
                f"argument must be a string, a number, a date or a list. Leave it out with [Ignore({column!r}), ...]."
            )
        return (Date if kind == "date" else Categorical)(column).expand(column, self)

    def _target(self, classify: bool | None) -> Term | None:
        if TARGET not in self.table.extras:
            return None
        if classify is None and self.kind(TARGET) == "boolean":
            return Categories(Values(TARGET), levels=("False", "True"))
        if classify or (classify is None and self.kind(TARGET) != "number"):
            return Categories(Values(TARGET))
        return Numbers(Plain((TARGET,)), "none")


def _grouped(terms: list[Term]) -> Iterator[Term]:
    """With each run of like numeric columns as one term."""

    def likeness(term: Term) -> tuple[str, str] | None:
        return (term.scaling, term.role) if isinstance(term, Numbers) and isinstance(term.source, Plain) else None

    for shared, run in itertools.groupby(terms, likeness):
        if shared is None:
            yield from run
        else:
            yield Numbers(Plain(tuple(column for term in run for column in term.columns)), *shared)
