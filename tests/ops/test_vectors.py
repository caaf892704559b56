import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

import chunkwise as cw


@pytest.fixture(scope="module")
def vectors():
    words = [f"w{i}" for i in range(700)] + ["W1", "naïve", "null", '"']
    return cw.WordVectors(words, np.random.default_rng(0).normal(size=(len(words), 6)))


@pytest.fixture(scope="module")
def peer(vectors):
    peer = KeyedVectors(vectors.vector_size)
    peer.add_vectors(vectors.words, vectors.matrix)
    return peer


def assert_same(left, right):
    assert left.words == right.words
    np.testing.assert_array_equal(left.matrix, right.matrix)


@pytest.mark.parametrize(
    "query", [{"positive": "w3"}, {"positive": ["w1", "w2"], "negative": ["w9"]}, {"negative": ["w4"]}]
)
@pytest.mark.parametrize("topn", [1, 10, 10_000])
def test_neighbours_equal_gensims(vectors, peer, query, topn):
    found, expected = vectors.most_similar(**query, topn=topn), dict(peer.most_similar(**query, topn=min(topn, 701)))
    assert found.index[: len(expected)].tolist() == list(expected)
    np.testing.assert_allclose(found[: len(expected)], list(expected.values()), atol=1e-6)
    assert vectors.similarity("w1", "w2") == pytest.approx(peer.similarity("w1", "w2"), abs=1e-6)


def test_topn_above_the_vocabulary_size_gives_all_the_other_words(vectors):
    assert set(vectors.most_similar("w0", topn=10**12).index) == set(vectors.words) - {"w0"}


def test_many_questions_at_once_get_the_single_answers(vectors):
    answers = vectors.most_similar(["w5", "naïve"], topn=4)
    for word in ["w5", "naïve"]:
        pd.testing.assert_series_equal(answers[word], vectors.most_similar(word, topn=4))
    assert vectors.most_similar([]).empty


def test_integer_words_are_never_positions():
    vectors = cw.WordVectors([5, 7, 9], [[1, 0], [1, 1], [0, 0]])
    assert vectors[[9, np.int64(5)]].tolist() == [[0, 0], [1, 0]]
    assert vectors.most_similar(5).to_dict() == pytest.approx({7: 0.5**0.5, 9: 0})
    with pytest.raises(KeyError, match="0 is not in the vocabulary"):
        vectors[0]


def test_vectors_are_frozen_and_finite():
    matrix = np.ones((2, 2), np.float32)
    vectors = cw.WordVectors("ab", matrix)
    matrix[1] = np.inf
    assert vectors["b"].tolist() == [1, 1]
    assert not pickle.loads(pickle.dumps(vectors)).matrix.flags.writeable
    with pytest.raises(ValueError, match="'b' is not finite"):
        cw.WordVectors("ab", matrix)


def test_frames_round_trip(vectors):
    frame = vectors.to_frame()
    for form in frame, frame.reset_index(), dd.from_pandas(frame.reset_index(), 3):
        assert_same(cw.WordVectors.from_frame(form), vectors)
    with pytest.raises(ValueError, match="no words"):
        cw.WordVectors.from_frame(frame.reset_index(drop=True))


def test_analogy_scores_equal_gensims(vectors, peer, tmp_path):
    lines = []
    for i, (a, b, c) in enumerate(np.random.default_rng(0).permutation(600).reshape(-1, 3)):
        answer = peer.most_similar([f"w{b}", f"w{c}"], [f"w{a}"])[i % 3 == 0][0]
        lines += [f": section {i}"] * (i % 100 == 0) + [f"W{a} w{b} w{c} {answer}"]
    (path := tmp_path / "questions.txt").write_text("\n".join([*lines, "a b c d"]), "utf-8")
    for restrict in 650, 704:
        scores = vectors.evaluate_analogies(path, restrict=restrict)
        accuracy, sections = peer.evaluate_word_analogies(path, restrict_vocab=restrict)
        assert scores["correct"].tolist() == [len(section["correct"]) for section in sections]
        assert scores.loc["total", "accuracy"] == pytest.approx(accuracy)
    assert scores.loc["total", "skipped"] == 1


@pytest.mark.parametrize(("separator", "header"), [("\t", "# note"), (",", "Word 1,Word 2,Mean"), (";", ""), (" ", "")])
def test_word_pair_scores_equal_gensims(vectors, peer, tmp_path, separator, header):
    text = "\n".join(f"W{i}\tw{i + 1}\t{i % 7}.5" for i in range(50)) + "\nw1\tunknown\t1"
    (tmp_path / "clean").write_text(text)
    (tmp_path / "typed").write_text(f"{header}\n" + text.replace("\t", separator))
    pearson, spearman, _ = peer.evaluate_word_pairs(tmp_path / "clean")
    expected = {"spearman": spearman[0], "pearson": pearson[0], "answered": 50, "skipped": 1}
    assert vectors.evaluate_word_pairs(tmp_path / "typed").to_dict() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.bin.gz", "v.vec.bz2"])
def test_gensim_reads_our_files_and_we_read_its(vectors, peer, tmp_path, name):
    path = str(tmp_path / name)
    vectors.save_word2vec(path)
    read = KeyedVectors.load_word2vec_format(path, binary=".bin" in name)
    assert_same(cw.WordVectors(read.index_to_key, read.vectors), vectors)
    peer.save_word2vec_format(path, binary=".bin" in name)
    assert_same(cw.WordVectors.load_word2vec(path), vectors)


def test_a_repeated_word_can_keep_its_first_vector(tmp_path):
    (path := tmp_path / "glove.txt").write_text("a 1\nb 2\na 3\nc 4")
    assert_same(cw.WordVectors.load_word2vec(path, drop_repeats=True), cw.WordVectors("abc", [[1], [2], [4]]))


def test_glove_text_is_read_as_people_save_it(tmp_path):
    (path := tmp_path / "glove.txt").write_bytes("\ufeffa 1 2 \r\n\r\n. . .\t3e0  -4\r\né +.5 6".encode())
    assert_same(cw.WordVectors.load_word2vec(path), cw.WordVectors(["a", ". . .", "é"], [[1, 2], [3, -4], [0.5, 6]]))


@given(
    st.lists(st.text(max_size=4) | st.just("new york"), min_size=1, unique=True), st.sampled_from(["v.txt", "v.bin"])
)
def test_any_words_round_trip_or_are_refused_before_writing(tmp_path_factory, words, name):
    path, vectors = tmp_path_factory.mktemp("any") / name, cw.WordVectors(words, np.full((len(words), 2), 0.1))
    if any(word.encode().split() != [word.encode()] or "\0" in word for word in words):
        with pytest.raises(ValueError, match="cannot be stored"):
            vectors.save_word2vec(path)
        assert not list(path.parent.iterdir())
    else:
        vectors.save_word2vec(path)
        assert_same(cw.WordVectors.load_word2vec(path), vectors)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"", "holds 0 vectors"),
        ("v.txt", b"3 2\na 1 2\n", "promises 3"),
        ("v.txt", b"a 1 2\nb 1\n", "'b 1'"),
        ("v.txt", b"a 1 2\nb 1 2 3\n", "'b 1 2 3'"),
        ("v.txt", b"a 1 x\n", "'x'"),
        ("v.txt", b"a 1 nan\n", "not finite"),
        ("v.txt", b"a 1 2\na 1 2\n", "more than once"),
        ("v.txt", b"1 1\na \x00\x00\x80\x3f", "binary=True"),
        ("v.bin", b"1000000000 300\na ", "cut short"),
        ("v.bin", b"1 1\na 0.12345678\n", "binary=False"),
        ("v.bin", b"1 1\na 0.12\n", "binary=False"),
        ("v.bin.gz", b"\x1f\x8b\x08", "not a whole gzip file"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        cw.WordVectors.load_word2vec(tmp_path / name)
