import collections
import os
import pickle
import signal
import threading

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import topics
from faults import wait_until
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import chunkwise as cw

SENTENCES, TEXTS = topics.sentences(), topics.texts()
TOKEN_ROWS = pd.Series([token for sentence in SENTENCES for token in [*sentence, None]], dtype="str")
LISTS = pd.Series(SENTENCES, dtype=pd.ArrowDtype(pa.list_(pa.string())))
VARIANTS = [{"architecture": a, "objective": o} for a in ("skipgram", "cbow") for o in ("negative", "hierarchical")]


def word2vec(**parameters):
    return cw.Word2Vec(**{"vector_size": 20, "sample": 0, "n_jobs": 1, "random_state": 0, **parameters})


@pytest.fixture(scope="module")
def reference():
    return word2vec().fit(SENTENCES).vectors_


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join(variant.values()))
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_words_of_one_topic_end_up_together(variant, n_jobs):
    model = word2vec(**variant, n_jobs=n_jobs).fit(TEXTS * (1 if n_jobs == 1 else 10))
    assert topics.purity(model.vectors_) > 0.95
    assert model.history_.index.tolist() == [1, 2, 3, 4, 5]
    assert model.history_["loss"][5] < model.history_["loss"][1] < np.log(2)


def reused_list():
    row = []
    for sentence in SENTENCES:
        row[:] = sentence
        yield row


FORMS = {
    "texts": lambda: TEXTS,
    "prose": lambda: [f"“{text.title().replace(' ', ', ')}!”" for text in TEXTS],
    "generator": lambda: iter(TEXTS),
    "reused list": reused_list,
    "tuples": lambda: map(tuple, SENTENCES),
    "array": lambda: np.array(TEXTS),
    "nulls and blanks": lambda: pd.Series(
        [row for text in TEXTS for row in (text, None, "", np.nan, " ?")], dtype=object
    ),
    "categorical": lambda: pd.Series(TEXTS, dtype="category"),
    "pandas lists": lambda: pd.Series(SENTENCES),
    "one column": lambda: pd.DataFrame({"text": TEXTS}),
    "dask texts": lambda: dd.from_pandas(pd.Series(TEXTS), 7),
    "dask lists": lambda: dd.from_pandas(LISTS, 3),
    "empty partitions": lambda: (lambda rows: rows[rows != "x"])(dd.from_pandas(pd.Series(["x"] * 4000 + TEXTS), 5)),
    "token rows": lambda: TOKEN_ROWS,
    "token rows across partitions": lambda: dd.from_pandas(TOKEN_ROWS, 37),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_text_gives_the_same_vectors(form, reference):
    vectors = word2vec().fit(FORMS[form]()).vectors_
    assert vectors.words == reference.words
    np.testing.assert_array_equal(vectors.matrix, reference.matrix)


@pytest.mark.parametrize("form", ["generator", "pandas lists", "dask texts", "token rows across partitions"])
def test_a_cluster_gives_the_same_vectors_and_is_left_empty(client, form, reference):
    np.testing.assert_array_equal(word2vec(replicas=1).fit(FORMS[form]()).vectors_.matrix, reference.matrix)
    wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def test_chunks_on_disk_give_the_same_vectors(reference):
    with dask.config.set({"chunkwise.memory-budget": 0}):
        np.testing.assert_array_equal(word2vec().fit(TEXTS).vectors_.matrix, reference.matrix)


def test_another_seed_gives_other_vectors(reference):
    assert not np.allclose(word2vec(random_state=1).fit(TEXTS).vectors_.matrix, reference.matrix)


def test_the_vocabulary_is_ordered_by_count_then_word_and_capped():
    counts = collections.Counter(token for sentence in SENTENCES for token in sentence)
    expected = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    assert list(word2vec(max_vocab_size=50, epochs=1).fit(TEXTS).counts_.items()) == expected[:50]
    assert word2vec(min_count=2).fit(["b c a", "c a b d"]).vectors_.words == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("rows", "layout", "words"),
    [
        ([["New York", "it's!", None]] * 5, "auto", ["New York", "it's!"]),
        (["New York", "it's!", None] * 5, "tokens", ["New York", "it's!"]),
        (np.array([[9, 7, 5]] * 5), "auto", [5, 7, 9]),
        (pd.Series([9, 7, 5, None] * 5), "auto", [5, 7, 9]),
    ],
)
def test_tokens_are_taken_as_they_are(rows, layout, words):
    model = word2vec(layout=layout).fit(rows)
    assert model.vectors_.words == words
    np.testing.assert_array_equal(model.transform(rows[:1] if np.ndim(rows[0]) == 0 else [[words[0]]])[0] != 0, True)


def test_one_line_of_a_million_tokens_is_trained_to_its_end():
    head = " ".join(map(str, np.random.default_rng(0).integers(1000, size=1_000_000)))
    model = word2vec(n_jobs=2, epochs=1).fit([head + " " + " ".join(sorted(TEXTS, key=lambda text: text[:2]) * 3)])
    tail = [word for word in model.vectors_ if word.startswith("t")]
    assert model.history_["tokens"][1] == model.counts_.sum() + 1
    assert topics.purity(cw.WordVectors(tail, model.vectors_[tail])) > 0.9


def test_the_loss_does_not_depend_on_the_threads_or_the_length():
    runs = [word2vec(n_jobs=1).fit(TEXTS), word2vec(n_jobs=1).fit(TEXTS * 10), word2vec(n_jobs=4).fit(TEXTS * 10)]
    losses = [run.history_["loss"][5] for run in runs]
    assert max(losses) < 1.05 * min(losses)


@pytest.mark.parametrize(
    ("rows", "parameters", "error", "message"),
    [
        (TEXTS, {"learning_rate": 1e6}, ValueError, "learning_rate=1000000"),
        (TEXTS, {"learning_rate": 3, "objective": "hierarchical"}, ValueError, "learning_rate=3"),
        (TEXTS, {"negative": 0}, ValueError, "negative=0"),
        (TEXTS, {"window": 0}, ValueError, "window must be"),
        (TEXTS, {"epochs": 1.5}, ValueError, "epochs must be"),
        (TEXTS, {"architecture": "sg"}, ValueError, "'skipgram' or 'cbow'"),
        (TEXTS, {"token_pattern": "("}, ValueError, "token_pattern must be"),
        ([], {}, ValueError, "0 distinct words"),
        ([None, None], {}, ValueError, "0 distinct words"),
        (["a a a a a b"], {}, ValueError, "1 reach min_count=5"),
        (["a", "b"] * 9, {}, ValueError, "layout='tokens'"),
        (["a", "b"] * 9, {"layout": "texts"}, ValueError, "Nothing was learned"),
        (["a", "b", None] * 99 + ["new york"], {}, ValueError, "layout='texts'"),
        (["sku-1", "sku-2", None] * 9, {}, ValueError, "layout='tokens'"),
        (TEXTS, {"shards": 2, "objective": "hierarchical"}, ValueError, "shards needs"),
        (TEXTS, {"shards": 2, "replicas": 2}, ValueError, "shards needs"),
        ([list(range(10**6))], {"min_count": 1, "vector_size": 2**16}, ValueError, "of memory.*shards="),
        (dd.from_pandas(pd.Series(SENTENCES), 2), {}, ValueError, r"dataframe\.convert-string"),
        ("corpus.txt", {}, TypeError, "read_text"),
        (pd.DataFrame({"a": [], "b": []}), {}, TypeError, "Select one"),
        (["a b", ["a", "b"]], {}, TypeError, "all texts or all token lists"),
        ([["a", "b"], "a b"], {}, TypeError, "all texts or all token lists"),
        ([["a", 1]], {}, TypeError, "all strings or all integers"),
        ([b"a b"], {}, TypeError, "not binary"),
        (["a \ud800"], {}, ValueError, "not valid Unicode"),
    ],
)
def test_bad_input_is_refused_with_its_cause(rows, parameters, error, message):
    model = word2vec(**parameters)
    with pytest.raises(error, match=message):
        model.fit(rows)
    with pytest.raises(NotFittedError):
        model.transform(["a"])


def test_max_time_keeps_what_was_learned(any_scheduler):
    model = word2vec(epochs=10**7, max_time=2).fit(TEXTS)
    assert 1 <= len(model.history_) < 10**7
    assert topics.purity(model.vectors_) > 0.9


def test_ctrl_c_stops_the_threads(any_scheduler):
    def training_threads():
        return sum(thread.name.startswith("chunkwise") for thread in threading.enumerate())

    def count():
        return sum(any_scheduler.run(training_threads).values()) if any_scheduler else training_threads()

    interrupter = threading.Thread(target=lambda: (wait_until(count), os.kill(os.getpid(), signal.SIGINT)))
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):  # One epoch of this would take minutes.
        word2vec(vector_size=1000, window=500, negative=100, n_jobs=2, replicas=1).fit([" ".join(TEXTS * 30)])
    interrupter.join()
    wait_until(lambda: not count(), seconds=10)


def test_progress_shows_only_when_wanted(capsys):
    word2vec().fit(TEXTS)
    assert capsys.readouterr() == ("", "")
    with dask.config.set({"chunkwise.progress": True}):
        word2vec().fit(TEXTS)
    assert "word2vec: 100%" in capsys.readouterr().err


def test_transform_is_the_mean_of_known_words_and_zero_without_any(fitted):
    means = fitted.transform(["T0w0, t1w1 t1w1 unknown!", None, "", "unknown"])
    np.testing.assert_allclose(means[0], fitted.vectors_[["t0w0", "t1w1", "t1w1"]].mean(axis=0), atol=1e-6)
    assert means.dtype == np.float32
    assert not means[1:].any()
    assert fitted.transform(['("t0w0")']).any()
    assert fitted.transform([]).shape == (0, 20)


def test_transform_of_dask_is_lazy_and_keeps_the_index(any_scheduler, fitted):
    rows = pd.Series(TEXTS[:50], index=pd.Index(np.arange(50) * 3, name="id"))
    lazy = dd.from_pandas(rows, 5)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed early")):
        means = fitted.transform(lazy[lazy.index >= 60])
    expected = pd.DataFrame(fitted.transform(rows), rows.index, fitted.get_feature_names_out())
    pd.testing.assert_frame_equal(means.compute(), expected[20:], check_column_type=False)


def test_it_is_a_scikit_learn_transformer():
    labels = [text[:2] for text in TEXTS]
    pipeline = clone(make_pipeline(word2vec(), LogisticRegression())).fit(iter(TEXTS), labels)
    assert pickle.loads(pickle.dumps(pipeline)).score(TEXTS, labels) > 0.99
    frame = pipeline[0].set_output(transform="pandas").transform(pd.Series(TEXTS[:2], index=[7, 3]))
    assert (frame.index.tolist(), frame.columns[0]) == ([7, 3], "word2vec0")
