"""From declared features and a table's types to a recipe."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ..ops.features.categories import Categories
from ..ops.features.inference import Undecided, is_named_like_id
from ..ops.features.numbers import Numbers
from ..ops.features.recipe import TARGET, Recipe
from ..ops.features.sources import Plain, Values
from ..ops.features.terms import Limits, Term
from ..ops.features.windows import Neighbour
from . import parameters as allowed
from .features import Categorical, Date, Feature, Interaction, Numeric, Window
from .table_input import Table

FEATURES = allowed.Rule(
    "a list of features, names of columns, and ... for all other columns",
    lambda value: (
        isinstance(value, list | tuple) and all(isinstance(each, Feature | str | int | type(...)) for each in value)
    ),
).or_none()


class Planner:
    def __init__(self, table: Table, features: Sequence[Any] | None, limits: Limits) -> None:
        self.table, self._limits = table, limits
        self._features = [...] if features is None else features
        self._neighbours: dict[str, Neighbour] = {}
        self.kind = functools.cache(table.kind)

    def recipe(self, classify: bool | None = None) -> Recipe:
        """``classify`` says whether the target is a category; by default it is unless it holds numbers."""
        terms, required = [], []
        for feature in self._listed():
            column = self.name(feature.column if isinstance(feature, Feature) else feature)
            terms += feature.expand(column, self) if isinstance(feature, Feature) else self._infer(column)
            required += [column] * (getattr(feature, "missing", None) == "skip")
        if self.table.target_name in {column for term in terms for column in term.columns} - set(self.table.inputs):
            raise ValueError(f"The target {self.table.target_name!r} cannot be a feature as well.")
        return Recipe(tuple(_grouped(terms)), self._target(classify), tuple(required), tuple(self._neighbours.values()))

    def name(self, column: str | int) -> str:
        name = f"x{column}" if not self.table.has_names and not isinstance(column, str) else str(column)
        self.table.require([name])
        return name

    def is_number(self, column: str) -> bool:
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
        named = [each for each in self._features if isinstance(each, str | int)]
        named += [each.column for each in self._declared() if not isinstance(each, Interaction | Window)]
        named += [each.within for each in self._declared() if isinstance(each, Window) and each.within is not None]
        taken = set(map(self.name, named))
        for feature in self._features:
            yield from (name for name in self.table.inputs if name not in taken) if feature is ... else [feature]

    def _infer(self, column: str) -> list[Term]:
        kind = self.kind(column)
        if kind == "string" or (
            kind == "number" and is_named_like_id(column) and self.table.dtype(column).kind in "iu"
        ):
            return [Undecided(Values(column), self._limits)]
        if kind in ("number", "boolean"):
            return (
                [Numbers(Plain((column,)))]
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
        if classify or (classify is None and self.kind(TARGET) not in ("number", "boolean")):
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
