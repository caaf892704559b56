"""The word2vec estimator."""

from __future__ import annotations

import math
import os
from typing import Any, Self

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.utils import format_bytes
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..ops.embedding.corpus import Corpus
from ..ops.embedding.huffman import huffman_tree
from ..ops.embedding.pooling import MeanPooling
from ..ops.embedding.state import Learned
from ..ops.embedding.trainer import Word2VecTrainer
from ..ops.embedding.vectors import WordVectors
from ..ops.features.alphabet import Alphabet
from ..ops.features.counts import Counts
from ..ops.features.store import Publisher
from ..ops.formats.model_file import Stored, write_model
from ..ops.text.column import snapshots
from ..ops.text.tokeniser import Tokeniser
from ..topology.rounds import Epoch, Plan, run_rounds
from ..topology.schedulers import Scheduler, open_scheduler
from . import parameters as allowed
from .progress import progress_bar
from .text_input import as_column, map_rows, pin_column

_RULES = {
    "vector_size": allowed.whole(1, 2**16),
    "window": allowed.whole(1, 10_000),
    "min_count": allowed.whole(0),
    "sample": allowed.FRACTION,
    "epochs": allowed.whole(1),
    "architecture": allowed.one_of("skipgram", "cbow"),
    "objective": allowed.one_of("negative", "hierarchical"),
    "negative": allowed.whole(0, 1000),
    "learning_rate": allowed.POSITIVE.or_none(),
    "max_vocab_size": allowed.whole(2).or_none(),
    "lowercase": allowed.BOOLEAN,
    "token_pattern": allowed.TOKEN_PATTERN,
    "layout": allowed.one_of("auto", "texts", "tokens"),
    "max_time": allowed.POSITIVE.or_none(),
    "n_jobs": allowed.N_JOBS,
    "random_state": allowed.RANDOM_STATE,
}
_DEFAULT_RATES = {
    ("skipgram", "negative"): 0.04,
    ("skipgram", "hierarchical"): 0.025,
    ("cbow", "negative"): 0.05,
    ("cbow", "hierarchical"): 0.035,
}


class Word2Vec(TransformerMixin, BaseEstimator):
    """Learn word vectors from text, on all cores.

    Parameters
    ----------
    vector_size : int
    window : int
        The furthest that a context word may be. Each centre word draws its reach from 1 to ``window``.
    min_count : int
        Rarer words are dropped.
    sample : float
        Words more frequent than about this share of the text are thinned out. 0 keeps all.
    epochs : int
    architecture : {"skipgram", "cbow"}
    objective : {"negative", "hierarchical"}
    negative : int
        Noise words for each centre word, with negative sampling.
    learning_rate : float, optional
        The first rate, which falls linearly over the run. The default suits the architecture and objective.
    max_vocab_size : int, optional
        Keep only so many of the most frequent words.
    lowercase : bool
        Applies to texts. Tokens are always taken as they are.
    token_pattern : str, optional
        A regular expression for ``re.findall``, in place of the default tokeniser.
    layout : {"auto", "texts", "tokens"}
        Whether a row of a string column is a text, or one token with a missing value after each sentence.
    max_time : float, optional
        Stop after so many seconds of training, and keep what was learned.
    n_jobs : int, optional
        Training threads; by default all. With 1, a seed gives the same vectors bit for bit.
    random_state : int or RandomState, optional

    Attributes
    ----------
    vectors_ : WordVectors
        Ordered by falling count, then by the word.
    counts_ : pandas.Series
        How often each word occurred.
    history_ : pandas.DataFrame
        By epoch: the mean logistic ``loss`` of an (input, output) pair, which is 0.693 before training; the
        ``tokens`` read, sentence ends included; and the ``seconds`` taken.

    Examples
    --------
    >>> texts = ["The cat purrs.", "The kitten purrs.", "A dog barks.", "A puppy barks."] * 500
    >>> model = Word2Vec(vector_size=8, sample=0, random_state=0).fit(texts)
    >>> model.vectors_.most_similar("dog").index[0]
    'puppy'
    >>> model.transform(["The dog purrs!"]).shape
    (1, 8)
    """

    def __init__(
        self,
        vector_size: int = 100,
        *,
        window: int = 5,
        min_count: int = 5,
        sample: float = 1e-3,
        epochs: int = 5,
        architecture: str = "skipgram",
        objective: str = "negative",
        negative: int = 5,
        learning_rate: float | None = None,
        max_vocab_size: int | None = None,
        lowercase: bool = True,
        token_pattern: str | None = None,
        layout: str = "auto",
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.vector_size = vector_size
        self.window = window
        self.min_count = min_count
        self.sample = sample
        self.epochs = epochs
        self.architecture = architecture
        self.objective = objective
        self.negative = negative
        self.learning_rate = learning_rate
        self.max_vocab_size = max_vocab_size
        self.lowercase = lowercase
        self.token_pattern = token_pattern
        self.layout = layout
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a Dask or pandas series, or any iterable, of texts, token lists or tokens."""
        self._check_parameters()
        with open_scheduler() as scheduler, progress_bar("word2vec") as progress:
            corpus = Corpus.read(pin_column(X, scheduler), self._tokeniser(), self.layout)
            kept = self._choose_words(corpus.counts)
            trainer = self._trainer(kept.counts)
            _check_memory(trainer, scheduler)
            vocabulary, store = Alphabet(kept.values), Publisher(scheduler)
            store.publish(vocabulary=vocabulary)
            weights, epochs = run_rounds(
                scheduler, trainer, lambda: corpus.encode(store.entry("vocabulary")), self._plan(), progress
            )
        history = _tabulate(epochs)
        self._learned = Learned.from_weights(vocabulary, weights, self.vector_size, trainer.counts, trainer.tree)
        self._token_a_row, self.history_ = corpus.token_a_row, history
        return self

    def transform(self, X: Any) -> Any:
        """The mean vector of each row's known words, or zeros for a row with none.

        A Dask series gives a lazy Dask dataframe with the same index; anything else gives a float32 array.
        """
        pooling = MeanPooling(self.vectors_, self._tokeniser(), self._token_a_row)
        return map_rows(pooling, as_column(X), self.get_feature_names_out())

    def fit_transform(self, X: Any, y: Any = None) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """`fit` and then `transform`. It works on a generator, too."""
        rows = as_column(X)
        rows = rows if isinstance(rows, pd.Series | dd.Series) else list(snapshots(rows))
        return self.fit(rows).transform(rows)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"word2vec{column}" for column in range(self.vectors_.vector_size)], object)

    @property
    def vectors_(self) -> WordVectors:
        check_is_fitted(self)
        return self._learned.vectors

    @property
    def counts_(self) -> pd.Series:
        words = pd.Index(self.vectors_.words, name="word")
        return pd.Series(self._learned.counts, words, name="count", copy=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to one file, for `load`. If that fails, an older file stays as it was."""
        seed = None if isinstance(self.random_state, np.random.RandomState) else self.random_state
        self._check_parameters()
        fields = {
            "words": self.vectors_.words,
            "parameters": {**self.get_params(), "random_state": seed},
            "token_a_row": self._token_a_row,
            "history": self.history_.to_dict("list"),
        }
        write_model(path, Stored("Word2Vec", fields, self._learned.to_arrays()))

    @classmethod
    def _from_stored(cls, stored: Stored) -> Self:
        model = cls(**stored.fields["parameters"])
        model._check_parameters()
        model._learned = Learned.from_arrays(stored.fields["words"], stored.arrays)
        model._token_a_row = bool(stored.fields["token_a_row"])
        model.history_ = _by_epoch(pd.DataFrame(stored.fields["history"]))
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        tags.non_deterministic = self.n_jobs != 1
        return tags

    def _check_parameters(self) -> None:
        allowed.check_parameters(self.get_params(), _RULES)
        if self.objective == "negative" and not self.negative:
            raise ValueError("negative=0 would learn nothing. Use 1 or more, or objective='hierarchical'.")

    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(bool(self.lowercase), self.token_pattern)

    def _spelling(self, typed: str) -> str | int:
        """The vocabulary's form of a word that someone typed."""
        forms = [typed, *self._tokeniser().normalise(pa.array([typed.replace("’", "'")])).to_pylist()]
        forms += [int(typed)] if typed.removeprefix("-").isdecimal() else []
        return next((form for form in forms if form in self.vectors_), typed)

    def _choose_words(self, counts: Counts) -> Counts:
        kept = counts.most_frequent(self.min_count, self.max_vocab_size)
        if len(kept) < 2:
            raise ValueError(
                f"Word2vec needs a vocabulary of two words or more. The input has {len(counts):,} distinct words, "
                f"of which {len(kept)} reach min_count={self.min_count}."
            )
        return kept

    def _trainer(self, counts: np.ndarray) -> Word2VecTrainer:
        hierarchical = self.objective == "hierarchical"
        return Word2VecTrainer(
            counts=counts,
            tree=huffman_tree(counts) if hierarchical else None,
            vector_size=int(self.vector_size),
            cbow=self.architecture == "cbow",
            window=int(self.window),
            negative=0 if hierarchical else int(self.negative),
            sample=float(self.sample),
            learning_rate=float(self.learning_rate or _DEFAULT_RATES[self.architecture, self.objective]),
        )

    def _plan(self) -> Plan:
        seed = int(check_random_state(self.random_state).randint(2**32, dtype=np.int64))
        return Plan(int(self.epochs), seed, None if self.n_jobs == -1 else self.n_jobs, self.max_time)


def _check_memory(trainer: Word2VecTrainer, scheduler: Scheduler) -> None:
    needed = 2 * 4 * math.prod(trainer.shape)  # The weights and one copy.
    if needed > (available := max(worker.memory for worker in scheduler.workers())):
        raise ValueError(
            f"{len(trainer.counts):,} words of vector_size={trainer.vector_size} need {format_bytes(needed)} of "
            f"memory, and there is {format_bytes(available)}. Lower vector_size or max_vocab_size, or raise min_count."
        )


def _tabulate(epochs: list[Epoch]) -> pd.DataFrame:
    if not any(tally.examples for tally, _ in epochs):
        raise ValueError(
            "Nothing was learned: no sentence kept two words of the vocabulary. "
            "Check the input, or lower min_count, or pass sample=0."
        )
    rows = [(loss / pairs if pairs else math.nan, tokens, seconds) for (loss, pairs, tokens), seconds in epochs]
    return _by_epoch(pd.DataFrame(rows, columns=["loss", "tokens", "seconds"]))


def _by_epoch(history: pd.DataFrame) -> pd.DataFrame:
    return history.set_axis(pd.RangeIndex(1, len(history) + 1, name="epoch"))
