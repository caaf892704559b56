"""From chunks of raw rows to a vocabulary and one stream of word ids."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...topology.chunks import Chunks
from ..features.counts import Counts
from ..features.store import Entry
from ..jit import kernel
from ..memory import empty_ids
from ..text.column import Shape, read_rows, read_token_rows
from ..text.tokeniser import Tokeniser
from ..text.tokens import Tokens

END = -1  # Follows each sentence in the stream.


@dataclass(frozen=True)
class _Sentences:
    tokens: Tokens
    shape: Shape

    def __sizeof__(self) -> int:
        return self.tokens.__sizeof__()


@dataclass(frozen=True)
class _Census:
    counts: Counts
    shape: Shape

    def merge(self, other: _Census) -> _Census:
        return _Census(self.counts.merge(other.counts), self.shape.merge(other.shape))


@dataclass(frozen=True)
class Corpus:
    """Cached sentences, each chunk in a numbering of its own, and the counts of all words."""

    sentences: Chunks
    counts: Counts
    token_a_row: bool

    @classmethod
    def read(cls, rows: Chunks, tokeniser: Tokeniser, layout: str) -> Corpus:
        """The one pass over the raw rows, or two if ``layout="auto"`` finds that they are tokens."""
        sentences = rows.map(_tokenise, tokeniser, layout == "tokens").cache()
        census = sentences.map(_count_words).reduce()
        if layout == "auto":
            census.shape.check()
        if layout == "auto" and census.shape.is_token_a_row():
            del sentences
            return cls.read(rows, tokeniser, "tokens")
        return cls(sentences, census.counts, layout == "tokens")

    def encode(self, vocabulary: Entry) -> Chunks:
        """The stream of ids, without the words that the vocabulary lacks."""
        return self.sentences.convert(functools.partial(_encode, vocabulary=vocabulary, token_a_row=self.token_a_row))


def _tokenise(column: Any, tokeniser: Tokeniser, token_a_row: bool) -> _Sentences:
    return _Sentences(read_token_rows(column), Shape()) if token_a_row else _Sentences(*read_rows(column, tokeniser))


def _count_words(sentences: _Sentences) -> _Census:
    return _Census(sentences.tokens.count(), sentences.shape)


def _encode(sentences: _Sentences, vocabulary: Entry, token_a_row: bool) -> np.ndarray:
    tokens = sentences.tokens
    stream = empty_ids(len(tokens.codes) + len(tokens))
    size = _write_stream(*tokens.arrays(), vocabulary.get().ids(tokens.words), token_a_row, stream)
    return stream[:size]


@kernel
def _write_stream(
    codes: np.ndarray, offsets: np.ndarray, ids: np.ndarray, token_a_row: bool, stream: np.ndarray
) -> int:
    size, n_rows = 0, len(offsets) - 1
    for row in range(n_rows):
        for code in codes[offsets[row] : offsets[row + 1]]:
            stream[size] = ids[code]
            size += int(ids[code] >= 0)
        # With a token in each row, a sentence ends at a missing value, and not at the chunk's edge.
        if row < n_rows - 1 if token_a_row else offsets[row + 1] > offsets[row]:
            stream[size] = END
            size += 1
    return size
