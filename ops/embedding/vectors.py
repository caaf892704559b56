"""Words and their vectors, with the questions that one asks of them."""

from __future__ import annotations

import functools
import numbers
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..features.alphabet import Alphabet
from ..formats import vector_files
from ..formats.html import card
from . import evaluation
from .neighbours import inverse_norms, nearest

Word = str | int
Path = str | os.PathLike[str]


class WordVectors:
    """A frozen table of word vectors.

    Parameters
    ----------
    words : sequence of str, or of int
        Distinct. An integer is a word like any other, never a position.
    matrix : array of shape (number of words, vector size)

    Attributes
    ----------
    words : list
    matrix : read-only float32 array, in the same order

    Examples
    --------
    >>> vectors = WordVectors(["cat", "dog", "car"], [[4, 3], [1, 0], [0, 1]])
    >>> vectors["dog"]
    array([1., 0.], dtype=float32)
    >>> vectors.most_similar("cat")
    word
    dog    0.8
    car    0.6
    Name: cosine, dtype: float32
    """

    def __init__(self, words: Iterable[Word] | Alphabet, matrix: ArrayLike) -> None:
        self.alphabet = words if isinstance(words, Alphabet) else Alphabet(words)
        matrix = np.asarray(matrix, np.float32, order="C")
        if matrix.ndim != 2 or len(matrix) != len(self.alphabet) or not matrix.shape[1]:
            raise ValueError(f"{len(self.alphabet)} words need as many vectors, not an array of shape {matrix.shape}.")
        self.matrix = matrix.copy() if matrix.flags.writeable else matrix
        self.matrix.flags.writeable = False
        self._inverse_norms = inverse_norms(self.matrix)
        if len(broken := np.flatnonzero(np.isnan(self._inverse_norms))):
            raise ValueError(f"The vector of {self.words[broken[0]]!r} is not finite.")

    @functools.cached_property
    def words(self) -> list[Any]:
        return self.alphabet.values.to_pylist()

    @property
    def vector_size(self) -> int:
        return self.matrix.shape[1]

    def __len__(self) -> int:
        return len(self.alphabet)

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self.alphabet.id_of

    def __getitem__(self, words: Word | Iterable[Word]) -> np.ndarray:
        """A word's vector, or a matrix for several words."""
        return self.matrix[self._id(words) if _is_word(words) else [*map(self._id, _listed(words))]]

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self):,} words, {self.vector_size} dimensions>"

    def _repr_html_(self) -> str:
        first = self.alphabet.values[:8].to_pylist()
        head = pd.DataFrame(self.matrix[:8, :6].astype(float), pd.Index(first, name="word"))
        nearest = [", ".join(map(str, self.most_similar(word, 3).index)) for word in first]
        return card("WordVectors", f"{len(self):,} words, {self.vector_size} dimensions", head.assign(nearest=nearest))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.alphabet, self.matrix)

    def __sklearn_clone__(self) -> WordVectors:
        return self

    def similarity(self, first: Word, second: Word) -> float:
        """The cosine between two words' vectors."""
        one, other = (self.matrix[id] * self._inverse_norms[id] for id in map(self._id, (first, second)))
        return float(one @ other)

    def most_similar(
        self,
        words: Word | Iterable[Word] | None = None,
        topn: int = 10,
        *,
        positive: Word | Iterable[Word] = (),
        negative: Word | Iterable[Word] = (),
    ) -> pd.Series:
        """The nearest words by cosine, best first. The words asked about are left out.

        Parameters
        ----------
        words : a word, or several
            Several are separate questions, answered together in a series indexed by (query, word).
        topn : int
        positive, negative : words
            Unit vectors to add to and subtract from the query:
            ``most_similar(positive=["king", "woman"], negative=["man"])``.
        """
        if not isinstance(topn, numbers.Integral) or topn < 0:
            raise ValueError(f"topn must be a whole number, 0 or more, not {topn!r}.")
        added, subtracted = _listed(positive), _listed(negative)
        if words is None and not added and not subtracted:
            raise ValueError("most_similar needs a word, or positive and negative words.")
        asked = [[]] if words is None else [[word] for word in _listed(words)]
        signs = np.repeat(np.array([1, -1], np.float32), [(words is not None) + len(added), len(subtracted)])
        terms = np.array([[*map(self._id, own + added + subtracted)] for own in asked], int).reshape(-1, len(signs))
        ids, cosines = nearest(self.matrix, self._inverse_norms, terms, signs, int(topn))
        found = np.isfinite(cosines)
        index = pd.Index(self.alphabet.values.take(ids[found]).to_pandas(), name="word")
        if words is not None and not _is_word(words):
            queries = pd.Index([word for (word,) in asked], name="query").repeat(found.sum(axis=1))
            index = pd.MultiIndex.from_arrays([queries, index])
        return pd.Series(cosines[found], index, name="cosine")

    def evaluate_analogies(
        self, path: Path, *, restrict: int | None = 30_000, ignore_case: bool = True
    ) -> pd.DataFrame:
        """Score questions "a is to b as c is to d", given as lines ``a b c d`` under ``: section`` headings.

        Only the first ``restrict`` words take part; questions with other words are skipped. The result has a row
        for each section and the row ``"total"``, with ``correct``, ``answered``, ``skipped`` and ``accuracy``.
        """
        return evaluation.score_analogies(self.words[:restrict], self.matrix[:restrict], path, ignore_case)

    def evaluate_word_pairs(self, path: Path, *, ignore_case: bool = True) -> pd.Series:
        """Correlate cosines with the ratings in lines ``word word rating``, such as WordSim-353.

        The result has ``spearman``, ``pearson``, and the numbers of pairs ``answered`` and ``skipped``.
        """
        return evaluation.score_word_pairs(self.words, self.matrix, path, ignore_case)

    def to_frame(self) -> pd.DataFrame:
        """A row for each word, indexed by the word."""
        return pd.DataFrame(self.matrix, pd.Index(self.words, name="word"), copy=True)

    @classmethod
    def from_frame(cls, frame: Any, word_column: str | None = None) -> WordVectors:
        """From a pandas or Dask frame of numbers. The words are a column (by default the text one) or the index."""
        frame = frame if isinstance(frame, pd.DataFrame) else frame.compute()
        others = [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]
        if word_column is not None or others:
            frame = frame.set_index(others[0] if word_column is None else word_column)
        elif isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
            raise ValueError("The frame has no words: put them in the index, or name them with word_column.")
        return cls(frame.index, frame.to_numpy(np.float32))

    def save_word2vec(self, path: Path, binary: bool | None = None, *, header: bool = True) -> None:
        """Write word2vec's format, or GloVe's with ``header=False``.

        By default the file is binary if its name has the suffix ``.bin``. A suffix such as ``.gz`` compresses it.
        """
        vector_files.write_vectors(path, self.alphabet.values, self.matrix, binary, header)

    @classmethod
    def load_word2vec(
        cls, path: Path, binary: bool | None = None, *, encoding: str = "utf-8", drop_repeats: bool = False
    ) -> WordVectors:
        """Read word2vec's text or binary format, or GloVe's text. File names work as in `save_word2vec`.

        A word that stands twice is an error, unless ``drop_repeats`` keeps its first vector.
        """
        words, matrix = vector_files.read_vectors(path, binary, encoding)
        if len(repeats := np.flatnonzero(words.to_pandas().duplicated())):
            if not drop_repeats:
                word = words[repeats[0]].as_py()
                raise ValueError(f"{path}: {word!r} occurs more than once. drop_repeats=True keeps its first vector.")
            words, matrix = words.unique(), np.delete(matrix, repeats, axis=0)
        matrix.flags.writeable = False
        try:
            return cls(words, matrix)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def _id(self, word: Any) -> int:
        if word in self:
            return self.alphabet.id_of[word]
        hint = f" Did you mean {word.lower()!r}?" if isinstance(word, str) and word.lower() in self else ""
        raise KeyError(f"{word!r} is not in the vocabulary.{hint}")


def _is_word(words: object) -> bool:
    return isinstance(words, str) or not isinstance(words, Iterable)


def _listed(words: Any) -> list[Any]:
    return [words] if _is_word(words) else list(words)
