"""A term is one group of a design matrix's columns, on its way from raw values to numbers.

It *reads* a chunk into a compact form that needs no alphabet, and *summarises* that in statistics which merge. From
the merged statistics it *chooses* an alphabet, and then *freezes* into a coder, which encodes what was read.
"""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrow import pc
from ..design import Scaling
from .alphabet import Alphabet
from .counts import Counts
from .levels import unspell

Description = dict[str, dict[str, Any]]  # Rows of `describe`, by their labels.
# Where first levels are dropped: the columns that have a term of their own, with the dropped level of each.
MainEffects = Mapping[str, str | None]


class Limits(NamedTuple):
    min_count: int = 1
    max_levels: int | None = None


class Term(abc.ABC):
    source: Any

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that it needs."""
        return self.source.columns

    def read(self, frame: pd.DataFrame) -> Any:
        return self.source(frame)

    @abc.abstractmethod
    def summarise(self, raw: Any, weights: np.ndarray | None) -> Any: ...

    def choose(self, summary: Any, before: Alphabet | None) -> Alphabet | None:
        """Its alphabet, if it has one, with all ids of an earlier one."""
        return None

    @abc.abstractmethod
    def freeze(self, summary: Any, alphabet: Any, mains: MainEffects | None) -> Coder | None: ...

    @abc.abstractmethod
    def describe(self, summary: Any, alphabet: Any) -> Description: ...


class Coder(abc.ABC):
    width: int

    @abc.abstractmethod
    def names(self) -> pa.Array: ...


class DenseCoder(Coder):
    scaling: Scaling

    @abc.abstractmethod
    def encode(self, raw: Any) -> np.ndarray:
        """A matrix, before scaling."""


class LevelCoder(Coder):
    @abc.abstractmethod
    def encode(self, raw: Any, first_column: int, out: np.ndarray) -> None:
        """Write the column of each row's 1, or -1."""


class SparseCoder(Coder):
    entries_per_row: float
    scale = 1.0  # From the table's own units to the matrix's.

    @abc.abstractmethod
    def encode(self, raw: Any) -> Any:
        """A CSR matrix with sorted indices."""


def grow(before: Alphabet | None, counts: Counts, limits: Limits, kind: str = "str") -> Alphabet:
    """The old values, and after them the new ones that are frequent enough, sorted by value."""
    old = counts.values[:0] if before is None else before.values
    rounded = _rounded(counts)
    wanted = rounded >= limits.min_count if limits.min_count > 1 else counts.counts > 0
    if before is not None:
        wanted &= before.ids(counts.values) < 0
    new = Counts(counts.values.filter(wanted), rounded[wanted])
    if limits.max_levels is not None:
        new = new.most_frequent(0, max(limits.max_levels - len(old), 0))
    order = pc.sort_indices(new.values) if kind == "str" else np.argsort(unspell(new.values, kind))
    return Alphabet(pa.concat_arrays([old, new.values.take(order)]), is_checked=True)


def _rounded(counts: Counts) -> np.ndarray:
    """To 36 bits, or the last bits of sums of weights would let the partitioning decide ties."""
    fractions, exponents = np.frexp(counts.counts)
    return np.ldexp(np.round(fractions * 2**36), exponents - 36)


def describe_counts(counts: Counts) -> dict[str, Any]:
    if not len(counts):
        return {"levels": 0}
    rounded = _rounded(counts)
    return {"levels": len(counts), "top": pc.min(counts.values.filter(rounded == rounded.max())).as_py()}
