import numpy as np
import pytest
import topics

import chunkwise as cw

TEXTS = topics.texts(4000)
FIRST, SECOND = [text for text in TEXTS if text < "t6"], [text for text in TEXTS if text >= "t4"]


def word2vec(**parameters):
    return cw.Word2Vec(20, sample=0, n_jobs=1, random_state=0, **parameters)


@pytest.mark.parametrize("parameters", [{}, {"replicas": 2}, {"shards": 2, "epochs": 3}], ids=str)
def test_a_loaded_model_learns_new_words_and_keeps_the_old_ids(any_scheduler, tmp_path, parameters):
    first = word2vec(**parameters).fit(FIRST)
    first.save(tmp_path / "m.cw")
    model = cw.load(tmp_path / "m.cw", mmap=True).partial_fit(SECOND)
    assert model.vectors_.words[: len(first.vectors_)] == first.vectors_.words
    assert model.counts_.to_dict() == word2vec(epochs=1).fit(FIRST + SECOND).counts_.to_dict()
    assert model.history_.index.tolist() == list(range(1, 2 * model.epochs + 1))
    assert topics.purity(model.vectors_) > 0.9
    np.testing.assert_array_equal(model.vectors_["t0w0"], first.vectors_["t0w0"])


def test_earlier_vectors_are_not_changed_in_place():
    model = word2vec().partial_fit(FIRST)
    vectors, before = model.vectors_, model.vectors_.matrix.copy()
    assert not np.array_equal(model.partial_fit(FIRST).vectors_.matrix, before)
    np.testing.assert_array_equal(vectors.matrix, before)


def test_the_vocabulary_grows_only_to_its_cap():
    model = word2vec(max_vocab_size=80).fit(FIRST).partial_fit(SECOND)
    assert (len(model.vectors_), model.n_skipped_words_) == (80, 16)


def test_a_hierarchical_model_says_how_many_words_it_skipped():
    model = word2vec(objective="hierarchical").fit(FIRST)
    words = model.vectors_.words
    with pytest.warns(UserWarning, match="24 new words were skipped"):
        model.partial_fit(SECOND)
    assert (model.vectors_.words, model.n_skipped_words_) == (words, 24)


@pytest.mark.parametrize(
    ("rows", "change", "message"),
    [(["x y"], {}, "Nothing was learned"), ([[1, 2]] * 9, {}, "mixed"), (FIRST, {"vector_size": 9}, "has changed")],
)
def test_a_failed_call_leaves_the_model_as_it_was(rows, change, message):
    model = word2vec(epochs=1).fit(FIRST)
    vectors = model.vectors_
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**change).partial_fit(rows)
    assert model.vectors_ is vectors
