"""How often each value occurs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..arrow import pc
from .alphabet import Alphabet


@dataclass(frozen=True)
class Counts:
    values: pa.Array  # Distinct.
    counts: np.ndarray  # int64, or float64 for sums of weights.

    def __len__(self) -> int:
        return len(self.values)

    def __sizeof__(self) -> int:
        return self.values.nbytes + self.counts.nbytes

    def merge(self, other: Counts) -> Counts:
        """The sums. This one's values keep their places, and new ones follow."""
        if not len(self) or not len(other):
            return self if len(self) else other
        if self.values.type != other.values.type:
            raise TypeError(
                f"Values such as {self.values[0].as_py()!r} and {other.values[0].as_py()!r} are mixed. "
                "Make them all strings or all integers."
            )
        encoded = pa.concat_arrays([self.values, other.values]).dictionary_encode()
        counts = np.zeros(len(encoded.dictionary), np.result_type(self.counts, other.counts))
        counts[: len(self)] = self.counts
        counts[encoded.indices.to_numpy()[len(self) :]] += other.counts
        return Counts(encoded.dictionary, counts)

    def aligned(self, alphabet: Alphabet) -> np.ndarray:
        """The counts by id."""
        ids, aligned = alphabet.ids(self.values), np.zeros(len(alphabet), self.counts.dtype)
        aligned[ids[ids >= 0]] = self.counts[ids >= 0]
        return aligned

    def most_frequent(self, min_count: int = 1, limit: int | None = None) -> Counts:
        """By falling count and then by value, so that the order does not depend on the partitioning."""
        table = pa.table({"value": self.values, "count": self.counts}).filter(self.counts >= min_count)
        order = pc.sort_indices(table, [("count", "descending"), ("value", "ascending")])
        table = table.take(order[:limit])
        return Counts(table["value"].combine_chunks(), table["count"].to_numpy())
