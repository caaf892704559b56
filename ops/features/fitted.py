"""All that is learned about a table's features: statistics and alphabets, from which the layout follows."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .alphabet import Alphabet
from .categories import Categories
from .data_info import DataInfo
from .inference import check_not_numbers
from .numbers import Numbers
from .recipe import Recipe, Statistics
from .sources import Values
from .terms import Description
from .values import TARGET

_DESCRIBED = ["role", "count", "missing", "mean", "std", "min", "max", "levels", "top", "columns"]


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    statistics: Statistics
    alphabets: tuple[Alphabet | None, ...]  # By term.
    labels: Alphabet | None
    drop_first: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("info", "_coders")}

    @classmethod
    def new(cls, recipe: Recipe, statistics: Statistics, drop_first: bool, before: Fitted | None = None) -> Fitted:
        """``before`` has the statistics of earlier data, and ids to keep."""
        statistics = before.statistics.merge(statistics) if before else statistics
        if not statistics.n_rows:
            cause = "Every row has a missing target, a missing value to skip, or zero weight"
            raise ValueError(
                f"{cause if statistics.n_skipped else 'The table has 0 rows'}, so there is nothing to fit."
            )
        old = before.alphabets if before else [None] * len(recipe.terms)
        alphabets = tuple(
            term.choose(*rest) for term, *rest in zip(recipe.terms, statistics.summaries, old, strict=True)
        )
        labels = recipe.target.choose(statistics.target, before.labels if before else None) if recipe.target else None
        if labels is not None:
            check_not_numbers(statistics.target.counts.values, statistics.target.counts.counts)
        return cls(recipe, statistics, alphabets, labels, drop_first)

    @functools.cached_property
    def info(self) -> DataInfo:
        return DataInfo(self.recipe, self._coders, self.labels, getattr(self.statistics.target, "kind", ""))

    @functools.cached_property
    def _coders(self) -> list[Any]:
        mains = self._main_effects() if self.drop_first else None
        return [term.freeze(summary, alphabet, mains) for term, summary, alphabet in self.by_term()]

    def by_term(self) -> list[tuple[Any, Any, Any]]:
        """Each term with its summary and alphabet."""
        return list(zip(self.recipe.terms, self.statistics.summaries, self.alphabets, strict=True))

    def _main_effects(self) -> dict[str, str | None]:
        mains = {}
        for term, _, alphabet in self.by_term():
            if isinstance(term, Numbers):
                mains |= dict.fromkeys(term.source.names)
            elif isinstance(term, Categories) and isinstance(term.source, Values) and len(alphabet):
                mains[term.source.name] = alphabet.values[0].as_py()
        return mains

    def describe(self, target_name: str) -> pd.DataFrame:
        rows: Description = {}
        for (term, summary, alphabet), coder in zip(self.by_term(), self._coders, strict=True):
            for label, row in term.describe(summary, alphabet).items():
                before, width = rows.get(label, {}), row.get("columns", coder.width if coder else 0)
                roles = dict.fromkeys(filter(None, [before.get("role"), row.get("role")]))
                rows[label] = row | before | {"role": ", ".join(roles), "columns": before.get("columns", 0) + width}
        if self.recipe.target:
            row = self.recipe.target.describe(self.statistics.target, self.labels)[TARGET]
            rows[TARGET] = row | {"role": "target", "columns": 0}
        for label, n_rows in self.statistics.gaps.items():
            rows.setdefault(label, {"role": "", "columns": 0})["missing"] = n_rows
        table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="column"), _DESCRIBED)
        counts = dict.fromkeys(["count", "missing", "levels", "columns"], "Int64")
        return table.astype(counts | {"top": "str"}).rename(index={TARGET: target_name})
