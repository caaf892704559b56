"""Terms of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..design import Scaling
from .moments import Moments
from .sources import Days, MeanVector, Plain, Product
from .terms import DenseCoder, Description, MainEffects, Term

SCALINGS = ("standardize", "normalize", "demean", "descale", "none", "temper")


@dataclass(frozen=True)
class Numbers(Term):
    source: Plain | Days | Product | MeanVector
    scaling: str = "standardize"
    role: str = "numeric"

    def summarise(self, raw: np.ndarray, weights: np.ndarray | None) -> Moments:
        return Moments.of(raw, weights)

    def freeze(self, summary: Moments, alphabet: None, mains: MainEffects | None) -> NumberCoder:
        return NumberCoder(self.source.names, choose_scaling(summary, self.scaling, self.source.names))

    def describe(self, summary: Moments, alphabet: None) -> Description:
        if isinstance(self.source, MeanVector):
            return {self.source.column: {"role": self.role, "count": summary.count[0], "columns": len(summary.count)}}
        return {
            name: {"role": self.role, "columns": 1, **summary.describe(j)} for j, name in enumerate(self.source.names)
        }


@dataclass(frozen=True)
class NumberCoder(DenseCoder):
    labels: Sequence[str]
    scaling: Scaling

    def __post_init__(self) -> None:
        vars(self).update(width=len(self.labels))

    def names(self) -> pa.Array:
        return pa.array(self.labels, pa.large_string())

    def encode(self, raw: Any) -> np.ndarray:
        return raw


def choose_scaling(moments: Moments, scaling: str, names: Sequence[str]) -> Scaling:
    """H2O's five, and one for networks. A column without spread is scaled by 1."""
    if any(np.shape(part) != (len(names),) for part in vars(moments).values()):  # Kernels trust these.
        raise ValueError("the statistics do not match the columns")
    for name, squares in zip(names, moments.squares, strict=True):
        if not np.isfinite(squares):
            raise ValueError(f"The numbers in {name!r} are too large for their variance to be finite. Rescale them.")
    deviation = np.sqrt(moments.variance)
    extent = np.maximum(moments.high - moments.low, 0)
    spreads = {
        **dict.fromkeys(["standardize", "descale"], deviation),
        "normalize": extent,
        "temper": np.clip(extent / 4, deviation, 4 * deviation),
    }
    spread, shift = spreads.get(scaling, 1), moments.mean * (scaling not in ("descale", "none"))
    return Scaling(moments.mean, shift, 1 / np.where((moments.high > moments.low) & (deviation > 0), spread, 1.0))
