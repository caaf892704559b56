"""All that word2vec has learned, and its form in a model file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..features.alphabet import Alphabet
from .huffman import is_tree
from .vectors import WordVectors


@dataclass(frozen=True)
class Learned:
    vectors: WordVectors
    output_vectors: np.ndarray  # One for each word, or for each inner node of the tree and a spare.
    counts: np.ndarray
    tree: np.ndarray | None

    @classmethod
    def from_weights(
        cls, vocabulary: Alphabet, weights: np.ndarray, size: int, counts: np.ndarray, tree: np.ndarray | None
    ) -> Learned:
        inputs, outputs = (side[:, :size].copy() for side in weights)
        inputs.flags.writeable = False
        return cls(WordVectors(vocabulary, inputs), outputs, counts, tree)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"input_vectors": self.vectors.matrix, "output_vectors": self.output_vectors, "counts": self.counts}
        return arrays if self.tree is None else {**arrays, "tree": self.tree}

    @classmethod
    def from_arrays(cls, words: list[Any], arrays: Mapping[str, np.ndarray]) -> Learned:
        """Check all that a kernel will later trust."""
        vectors = WordVectors(words, arrays["input_vectors"])
        outputs, counts, tree = arrays["output_vectors"], arrays["counts"], arrays.get("tree")
        if outputs.shape != vectors.matrix.shape or outputs.dtype != np.float32:
            raise ValueError("the output vectors do not match the input vectors")
        if counts.shape != (len(vectors),) or counts.dtype != np.int64 or len(counts) < 2 or counts.min() < 1:
            raise ValueError("the counts do not match the words")
        if tree is not None and (tree.dtype != np.int32 or not is_tree(tree, len(vectors))):
            raise ValueError("the Huffman tree does not match the words")
        return cls(vectors, outputs, counts, tree)
