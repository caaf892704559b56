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

SCALINGS = ("standardize", "normalize", "demean", "descale", "none")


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
    """H2O's five. A column without spread is scaled by 1."""
    for name, squares in zip(names, moments.squares, strict=True):
        if not np.isfinite(squares):
            raise ValueError(f"The numbers in {name!r} are too large for their variance to be finite. Rescale them.")
    deviation = np.sqrt(moments.variance)
    import os

    if os.environ.get("FLOOR"):
        deviation = np.maximum(deviation, (moments.high - moments.low) / float(os.environ["FLOOR"]))
    spread = {"standardize": deviation, "descale": deviation, "normalize": moments.high - moments.low}.get(scaling, 1)
    shift = moments.mean * (scaling in ("standardize", "normalize", "demean"))
    return Scaling(moments.mean, shift, 1 / np.where((moments.high > moments.low) & (deviation > 0), spread, 1.0))
