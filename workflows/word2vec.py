"""The word2vec estimator."""

from __future__ import annotations

import functools
import math
import os
import warnings
from collections.abc import Sequence
from typing import Any, Self

import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..ops.embedding.corpus import Corpus
from ..ops.embedding.pooling import MeanPooling
from ..ops.embedding.state import Learned, fingerprint
from ..ops.embedding.vectors import WordVectors
from ..ops.embedding.vocabulary import Vocabulary
from ..ops.features.counts import Counts
from ..ops.features.store import Publisher
from ..ops.formats.model_file import Stored, write_model
from ..ops.text.column import snapshots
from ..ops.text.tokeniser import Tokeniser
from ..topology.plan import Epoch
from ..topology.rounds import Driver
from ..topology.schedulers import open_scheduler
from . import word2vec_setup as setup
from .display import Displayed
from .inputs.texts import as_column, map_rows, pin_column
from .memory import find_shortage
from .parameters import stored_parameters
from .progress import progress_bar

_NOTHING_LEARNED = (
    "Nothing was learned: no sentence kept two words of the vocabulary. "
    "Check the input, or lower min_count, or pass sample=0."
)


class Word2Vec(TransformerMixin, Displayed):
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
        The first rate, which falls linearly over the run. The default suits the variant and the replicas.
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
    replicas : int, optional
        Copies of the model that train on shares of the text and are merged after each round. By default there is
        one for each worker, or with ``deterministic`` one for each thread.
    merge : {"curvature", "average"}
        ``"average"`` is H2O's merge. It loses much quality, and is kept for comparison.
    shards : int, optional
        Split the columns of a model that is too large for one worker over so many Actors.
    deterministic : bool
        Give each replica one thread, so that the vectors depend only on the data, the seed and the replica count.
    checkpoint : path, optional
        A file to keep the run's progress in. If it exists, the run goes on from there.
    n_jobs : int, optional
        Training threads on each worker; by default all. With 1, a seed gives the same vectors bit for bit.
    random_state : int or RandomState, optional

    Attributes
    ----------
    vectors_ : WordVectors
        Ordered by falling count, then by the word. Words from `partial_fit` follow.
    counts_ : pandas.Series
        How often each word occurred.
    history_ : pandas.DataFrame
        By epoch: the mean logistic ``loss`` of an (input, output) pair, which is 0.693 before training; the
        ``tokens`` read, sentence ends included; and the ``seconds`` taken.
    n_replicas_ : int
        How many replicas the last run ended with.
    n_skipped_words_ : int
        How many distinct words of the last run's text are not in the vocabulary.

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
        replicas: int | None = None,
        merge: str = "curvature",
        shards: int | None = None,
        deterministic: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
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
        self.replicas = replicas
        self.merge = merge
        self.shards = shards
        self.deterministic = deterministic
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a Dask or pandas series, or any iterable, of texts, token lists or tokens."""
        return self._learn(X, None)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from more text, for ``epochs`` more epochs, with the rate falling from its start again.

        With negative sampling, words that reach ``min_count`` in this text join the vocabulary after the old ones.
        A hierarchical model keeps its vocabulary, and warns how many words it skipped.
        """
        return self._learn(X, getattr(self, "_learned", None))

    def _learn(self, X: Any, before: Learned | None) -> Self:
        setup.check(self, before)
        plan = setup.make_plan(self, len(self.history_) if before else 0)
        checkpoint = setup.open_checkpoint(self, before)
        with open_scheduler() as scheduler, progress_bar("word2vec") as report:
            corpus = Corpus.read(pin_column(X, scheduler), self._tokeniser(), self.layout)
            vocabulary = self._vocabulary(corpus.counts, before)
            new_counts, n_skipped = vocabulary.align(corpus.counts)
            if not new_counts.any():
                raise ValueError(_NOTHING_LEARNED)
            trainer, form_team = setup.make_trainer(self, vocabulary, new_counts)
            if checkpoint:
                checkpoint.describe(trainer, fingerprint(vocabulary, before))
            store = Publisher(scheduler)
            store.publish(words=vocabulary.alphabet)
            driver = Driver(
                scheduler,
                trainer,
                plan,
                encode=lambda: corpus.encode(store.entry("words")),
                form_team=form_team,
                find_shortage=functools.partial(find_shortage, trainer.shape, plan, self.shards),
                report=report,
                checkpoint=checkpoint,
            )
            weights, progress, _ = driver.run(before.grown(len(new_counts), plan.seed) if before else None)
        assert weights is not None
        history = _tabulate(progress.history)
        self._learned = Learned.from_weights(vocabulary, weights, self.vector_size)
        self._token_a_row = corpus.token_a_row or (before is not None and self._token_a_row)
        self.history_ = _by_epoch(pd.concat([self.history_, history]) if before else history)
        self.n_replicas_, self.n_skipped_words_ = progress.replicas, n_skipped
        if before and n_skipped and vocabulary.tree is not None:
            warnings.warn(
                f"A hierarchical model keeps its vocabulary: {n_skipped:,} new words were skipped.", stacklevel=3
            )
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
        return pd.Series(self._learned.vocabulary.counts, words, name="count", copy=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to one file, for `load`. If that fails, an older file stays as it was."""
        check_is_fitted(self)
        setup.check(self, self._learned)
        fields = {
            "words": self.vectors_.words,
            "parameters": stored_parameters(self),
            "token_a_row": self._token_a_row,
            "n_replicas": self.n_replicas_,
            "n_skipped_words": self.n_skipped_words_,
            "history": self.history_.to_dict("list"),
        }
        write_model(path, Stored("Word2Vec", fields, self._learned.to_arrays()))

    @classmethod
    def _from_stored(cls, stored: Stored) -> Self:
        model = cls(**stored.fields["parameters"] | {"checkpoint": None})
        model._learned = Learned.from_arrays(stored.fields["words"], stored.arrays)
        setup.check(model, model._learned)
        model.n_replicas_, model.n_skipped_words_ = stored.fields["n_replicas"], stored.fields["n_skipped_words"]
        model._token_a_row = bool(stored.fields["token_a_row"])
        model.history_ = _by_epoch(pd.DataFrame(stored.fields["history"]))
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        tags.non_deterministic = self.n_jobs != 1 and not self.deterministic
        return tags

    def _overview(self) -> tuple[str, pd.DataFrame]:
        return f"{len(self.vectors_):,} words, {self.vectors_.vector_size} dimensions", self.history_

    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(bool(self.lowercase), self.token_pattern)

    def _vocabulary(self, counts: Counts, before: Learned | None) -> Vocabulary:
        if before:
            return before.vocabulary.updated(counts, self.min_count, self.max_vocab_size)
        return Vocabulary.choose(counts, self.min_count, self.max_vocab_size, self.objective == "hierarchical")


def _tabulate(epochs: Sequence[Epoch]) -> pd.DataFrame:
    if not any(tally.examples for tally, *_ in epochs):
        raise ValueError(_NOTHING_LEARNED)
    rows = [(loss / pairs if pairs else math.nan, tokens, seconds) for (loss, pairs, tokens), seconds, _ in epochs]
    return _by_epoch(pd.DataFrame(rows, columns=["loss", "tokens", "seconds"]))


def _by_epoch(history: pd.DataFrame) -> pd.DataFrame:
    return history.set_axis(pd.RangeIndex(1, len(history) + 1, name="epoch"))
