"""All that word2vec has learned, and its form in a model file."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...topology.spill import FLOATS_PER_BAND, array_on_disk
from ...topology.threads import in_threads
from .huffman import is_tree
from .model import INPUT, OUTPUT, random_weights
from .vectors import WordVectors
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Learned:
    vocabulary: Vocabulary
    vectors: WordVectors
    output_vectors: np.ndarray  # One for each word, or for each inner node of the tree and a spare.

    @classmethod
    def from_weights(cls, vocabulary: Vocabulary, weights: np.ndarray, size: int) -> Learned:
        # Weights from shards or a checkpoint have no padding, and stay on disk.
        inputs, outputs = in_threads(lambda side: np.ascontiguousarray(side[:, :size]), weights)
        inputs.flags.writeable = False
        return cls(vocabulary, WordVectors(vocabulary.alphabet, inputs), outputs)

    def grown(self, n_words: int, seed: int) -> np.ndarray:
        """The weights, on disk, with untrained rows for the new words."""
        size = self.vectors.vector_size
        starts = range(len(self.vectors), n_words, step := FLOATS_PER_BAND // size + 1)

        def bands(side: int, trained: np.ndarray) -> Iterator[np.ndarray]:
            yield trained
            for start in starts:
                yield random_weights(min(step, n_words - start), size, size, seed + start)[side, :, :size]

        both = itertools.chain(bands(INPUT, self.vectors.matrix), bands(OUTPUT, self.output_vectors))
        return array_on_disk((2, n_words, size), both)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "input_vectors": self.vectors.matrix,
            "output_vectors": self.output_vectors,
            "counts": self.vocabulary.counts,
            "tree": self.vocabulary.tree,
        }
        return {name: array for name, array in arrays.items() if array is not None}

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
        return cls(Vocabulary(vectors.alphabet, counts, tree), vectors, outputs)


def fingerprint(vocabulary: Vocabulary, before: Learned | None) -> list[Any]:
    """Buffers that tell this vocabulary and starting point from any other."""
    words = json.dumps(vocabulary.alphabet.values.to_pylist()).encode()
    return [words, vocabulary.counts.data, *([before.vectors.matrix.data] if before else [])]
