"""Which words a model has: chosen from counts, and perhaps added to later."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..features.alphabet import Alphabet
from ..features.counts import Counts
from .huffman import huffman_tree


@dataclass(frozen=True)
class Vocabulary:
    alphabet: Alphabet
    counts: np.ndarray
    tree: np.ndarray | None  # For hierarchical softmax.

    @classmethod
    def choose(cls, counts: Counts, min_count: int, limit: int | None, hierarchical: bool) -> Vocabulary:
        kept = counts.most_frequent(min_count, limit)
        if len(kept) < 2:
            raise ValueError(
                f"Word2vec needs a vocabulary of two words or more. The input has {len(counts):,} distinct words, "
                f"of which {len(kept)} reach min_count={min_count}."
            )
        return cls(Alphabet(kept.values), kept.counts, huffman_tree(kept.counts) if hierarchical else None)

    def updated(self, counts: Counts, min_count: int, limit: int | None) -> Vocabulary:
        """With more text counted. New words go after the old ones, unless a tree fixes the vocabulary."""
        both, n_old = Counts(self.alphabet.values, self.counts).merge(counts), len(self.counts)
        room = 0 if self.tree is not None else None if limit is None else max(limit - n_old, 0)
        new = Counts(both.values[n_old:], both.counts[n_old:]).most_frequent(min_count, room)
        alphabet = self.alphabet.extended(new.values) if len(new) else self.alphabet
        return Vocabulary(alphabet, np.concatenate([both.counts[:n_old], new.counts]), self.tree)

    def align(self, counts: Counts) -> tuple[np.ndarray, int]:
        """Counts in this vocabulary's order, and how many distinct words it lacks."""
        aligned = counts.aligned(self.alphabet)
        return aligned, int(np.count_nonzero(counts.counts) - np.count_nonzero(aligned))
