"""Rows of tokens, dictionary-encoded."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..arrow import pc
from ..features.alphabet import as_symbols
from ..features.counts import Counts
from ..jit import kernel
from ..memory import empty_ids, read_only


@dataclass(frozen=True)
class Tokens:
    """Row r holds ``words[codes[offsets[r] : offsets[r + 1]]]``."""

    words: pa.Array  # Distinct.
    codes: np.ndarray  # int32
    offsets: np.ndarray  # int64

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __sizeof__(self) -> int:
        return self.words.nbytes + self.codes.nbytes + self.offsets.nbytes

    @classmethod
    def from_lists(cls, lists: pa.Array) -> Tokens:
        """A missing list is an empty row, and a missing token is left out."""
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        return cls.from_flat(lists.flatten(), np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def from_flat(cls, values: pa.Array, offsets: np.ndarray) -> Tokens:
        """Rows of ``values`` between the offsets, without the missing ones."""
        if values.null_count:
            offsets = offsets - np.searchsorted(pc.indices_nonzero(values.is_null()).to_numpy(), offsets)
            values = values.drop_null()
        encoded = as_symbols(values).dictionary_encode()
        return cls(encoded.dictionary, encoded.indices.to_numpy(), offsets)

    def count(self) -> Counts:
        counts = np.zeros(len(self.words), np.int64)
        _count(read_only(self.codes), counts)
        return Counts(self.words, counts)

    def substitute(self, replacements: Tokens) -> Tokens:
        """Replace word i, wherever it occurs, by the tokens in row i of ``replacements``."""
        size = int(self.count().counts @ np.diff(replacements.offsets))
        result = Tokens(replacements.words, empty_ids(size), np.zeros_like(self.offsets))
        _substitute(self.arrays(), replacements.arrays(), result.codes, result.offsets)
        return result

    def renamed(self, words: pa.Array) -> Tokens:
        """With another word for each, and these need not be distinct."""
        encoded = words.dictionary_encode()
        return Tokens(encoded.dictionary, encoded.indices.to_numpy()[self.codes], self.offsets)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The codes and offsets, for a kernel."""
        return read_only(self.codes), read_only(self.offsets)


@kernel
def _count(codes: np.ndarray, counts: np.ndarray) -> None:
    for code in codes:
        counts[code] += 1


@kernel
def _substitute(
    rows: tuple[np.ndarray, np.ndarray],
    replacements: tuple[np.ndarray, np.ndarray],
    new_codes: np.ndarray,
    new_offsets: np.ndarray,
) -> None:
    (codes, offsets), (pieces, starts) = rows, replacements
    n = 0
    for row in range(len(offsets) - 1):
        for code in codes[offsets[row] : offsets[row + 1]]:
            piece = starts[code]
            while piece < starts[code + 1]:
                new_codes[n] = pieces[piece]
                n += 1
                piece += 1
        new_offsets[row + 1] = n
