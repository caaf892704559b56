"""All terms of a table together: reading a chunk with them, and the statistics of what was read."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from ...topology.chunks import Chunks
from .inference import Candidates, Undecided, Unused
from .terms import Term
from .values import OFFSET, TARGET, WEIGHT, as_numbers
from .windows import Neighbour, source_columns


@dataclass(frozen=True)
class Reading:
    """A chunk in compact form, before there are any alphabets."""

    raws: tuple[Any, ...]  # By term.
    target: Any
    weights: np.ndarray | None
    offsets: np.ndarray | None
    n_rows: int  # Skipped ones too.
    kept: np.ndarray | None  # Whether each row was read; None if all were.
    gaps: dict[str, int]  # How many rows were skipped for a missing value, by column.

    def __sizeof__(self) -> int:
        return sum(map(sizeof, [*self.raws, self.target, self.weights, self.offsets, self.kept]))

    def __len__(self) -> int:
        return self.n_rows if self.kept is None else int(self.kept.sum())

    def settled(self, recipe: Recipe) -> Reading:
        """As a recipe whose undecided terms have been decided would have read it."""
        pairs = zip(recipe.terms, self.raws, strict=True)
        return replace(
            self, raws=tuple(raw.as_read_by(term) if isinstance(raw, Candidates) else raw for term, raw in pairs)
        )


@dataclass(frozen=True)
class Statistics:
    summaries: tuple[Any, ...]  # By term.
    target: Any
    n_rows: int  # That were read,
    weight: float
    n_skipped: int  # and the others.
    gaps: dict[str, int]

    def merge(self, other: Statistics) -> Statistics:
        return Statistics(
            tuple(_merge(*pair) for pair in zip(self.summaries, other.summaries, strict=True)),
            _merge(self.target, other.target),
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            self.n_skipped + other.n_skipped,
            dict(Counter(self.gaps) + Counter(other.gaps)),
        )


def _merge(left: Any, right: Any) -> Any:
    return left if right is None else right if left is None else left.merge(right)


@dataclass(frozen=True)
class Recipe:
    terms: tuple[Term, ...]
    target: Term | None = None
    required: tuple[str, ...] = ()  # Training skips a row in which one of these is missing.
    neighbours: tuple[Neighbour, ...] = ()

    @functools.cached_property
    def columns(self) -> list[str]:
        """Those that a table must have."""
        derived = {neighbour.name for neighbour in self.neighbours}
        own = (column for term in self.terms for column in term.columns if column not in derived)
        return list(dict.fromkeys([*own, *source_columns(self.neighbours)]))

    def read(self, frame: pd.DataFrame, training: bool = True) -> Reading:
        """Training leaves out rows without weight, a target or a required value. Prediction leaves out none."""
        n_rows, kept, gaps = len(frame), None, {}
        weights, offsets = _read_weights(frame), _read_numbers(frame, OFFSET)
        if training:
            absent = {name: frame[name].isna().to_numpy() for name in (*self.required, TARGET) if name in frame}
            gaps = {name: int(mask.sum()) for name, mask in absent.items() if mask.any()}
            unwanted = [absent[name] for name in gaps] + ([] if weights is None or weights.all() else [weights == 0])
            if unwanted:
                kept = ~np.logical_or.reduce(unwanted)
                frame = frame.loc[kept]
                weights, offsets = (None if each is None else each[kept] for each in (weights, offsets))
        if offsets is not None and np.isnan(offsets).any():
            raise ValueError("An offset is missing. Fill it in, or leave the row out.")
        target = self.target.read(frame) if self.target and TARGET in frame else None
        return Reading(tuple(term.read(frame) for term in self.terms), target, weights, offsets, n_rows, kept, gaps)

    def summarise(self, reading: Reading) -> Statistics:
        weights, n_rows = reading.weights, len(reading)
        return Statistics(
            tuple(term.summarise(raw, weights) for term, raw in zip(self.terms, reading.raws, strict=True)),
            None if self.target is None or reading.target is None else self.target.summarise(reading.target, weights),
            n_rows,
            float(n_rows if weights is None else weights.sum()),
            reading.n_rows - n_rows,
            reading.gaps,
        )

    def gather(self, readings: Chunks) -> tuple[Recipe, Statistics]:
        """The statistics of all chunks, and this recipe with every term decided."""
        statistics: Statistics = readings.map(self.summarise).reduce()
        decided = [
            term.decide(summary) if isinstance(term, Undecided) else (term, summary)
            for term, summary in zip(self.terms, statistics.summaries, strict=True)
        ]
        recipe = replace(self, terms=tuple(term for term, _ in decided))
        statistics = replace(statistics, summaries=tuple(summary for _, summary in decided))
        if all(summary is not None or isinstance(term, Unused) for term, summary in decided):
            return recipe, statistics
        again: Statistics = readings.map(Reading.settled, recipe).map(recipe.summarise).reduce()
        summaries = tuple(first or second for first, second in zip(statistics.summaries, again.summaries, strict=True))
        return recipe, replace(statistics, summaries=summaries)


def _read_weights(frame: pd.DataFrame) -> np.ndarray | None:
    weights = _read_numbers(frame, WEIGHT)
    if weights is not None and not (weights >= 0).all():
        raise ValueError(f"sample_weight must be 0 or more in every row, but one is {weights[~(weights >= 0)][0]}.")
    return weights


def _read_numbers(frame: pd.DataFrame, name: str) -> np.ndarray | None:
    return as_numbers(frame, [name])[:, 0].astype(np.float64) if name in frame else None
