import json
import resource
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import topics
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from tables import dense

import chunkwise as cw
from chunkwise.ops.formats.model_file import read_model, write_model

STORED = Path(__file__).with_name("stored")  # Written by released versions; never write these again.


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    fitted.save(path := tmp_path_factory.mktemp("model") / "model.cw")
    return path


def assert_same(loaded, model):
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.history_, model.history_)
    pd.testing.assert_series_equal(loaded.counts_, model.counts_)
    np.testing.assert_equal(loaded._learned.to_arrays(), model._learned.to_arrays())


@pytest.mark.parametrize("mmap", [False, True])
def test_a_model_comes_back_whole(fitted, saved, mmap):
    loaded = cw.load(saved, mmap=mmap)
    assert isinstance(loaded.vectors_.matrix.base, np.memmap) == mmap
    assert loaded.vectors_.matrix.flags.aligned
    assert_same(loaded, fitted)
    assert set(loaded._learned.to_arrays()) == {"input_vectors", "output_vectors", "counts", "tree"}
    np.testing.assert_array_equal(loaded.transform(topics.texts(5)), fitted.transform(topics.texts(5)))


@pytest.mark.parametrize("words", [[2**60, -7], ["new york", "", "\n\0é"]])
def test_any_words_are_stored(tmp_path, words):
    model = cw.Word2Vec(np.int64(3), sample=0).fit([words] * 5)
    model.save(tmp_path / "m")
    assert_same(cw.load(tmp_path / "m"), model)


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255), st.booleans())
def test_a_cut_or_changed_file_is_refused_or_unharmed(fitted, saved, place, flip, mmap):
    data = bytearray(saved.read_bytes())
    i = int(place * len(data))
    data[i] ^= flip
    (path := saved.with_name("bad.cw")).write_bytes(data if flip else data[:i])
    try:
        assert_same(cw.load(path, mmap=mmap), fitted)
    except ValueError as error:
        assert "bad.cw is damaged" in str(error)  # noqa: PT017


@pytest.mark.parametrize("name", ["tree", "counts", "input_vectors", "output_vectors"])
def test_arrays_that_do_not_belong_together_are_refused(saved, tmp_path, name):
    stored = read_model(saved)
    write_model(tmp_path / "m", stored._replace(arrays={**stored.arrays, name: stored.arrays[name][:-1]}))
    with pytest.raises(ValueError, match="damaged"):
        cw.load(tmp_path / "m")


def test_files_in_format_1_open_whole(tmp_path):
    model = cw.load(STORED / "format1.model")
    assert model.counts_.to_dict() == {"b": 60, "a": 30, "é": 30}
    assert model._learned.vocabulary.tree.tolist() == [0, 3, 2, -1, 1]
    np.testing.assert_allclose(model.vectors_["é"], [0.32605377, 0.36796734, 0.6455571], rtol=1e-6)
    shutil.copy(STORED / "format1.checkpoint", tmp_path / "run")
    resumed = clone(model).set_params(checkpoint=tmp_path / "run").fit(["a b é b"] * 30)
    assert len(resumed.history_) == 5
    np.testing.assert_allclose(resumed.vectors_.matrix, model.vectors_.matrix, atol=0.01)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "chunkwise", "version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        cw.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["model", "glm"])
def test_a_save_that_runs_out_of_space_leaves_the_old_file(name, tmp_path):
    model = cw.load(STORED / f"format1.{name}")
    (path := tmp_path / "model.cw").write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("model.cw", b"old")]


@pytest.mark.parametrize(
    ("name", "method"),
    [("encoder", "transform"), ("glm", "predict_proba"), ("mlp", "predict"), ("autoencoder", "transform")],
)
def test_models_for_tables_in_format_1_open_whole(name, method):
    """Between them these hold every kind of record. The expected values are what they gave before they were saved."""
    model, rows = cw.load(STORED / f"format1.{name}"), pd.read_parquet(STORED / "rows.parquet")
    expected = json.loads((STORED / "expected.json").read_text())[name]
    np.testing.assert_allclose(dense(getattr(model, method)(rows)), expected, rtol=1e-4, atol=1e-6)
    assert model._repr_html_().count("<tr") > 1


@pytest.mark.parametrize("name", ["encoder", "glm", "mlp", "autoencoder"])
def test_a_model_for_tables_with_any_array_cut_short_is_refused_or_harmless(name, tmp_path):
    stored, rows = read_model(STORED / f"format1.{name}"), pd.read_parquet(STORED / "rows.parquet")
    method = {"glm": "predict_proba", "mlp": "predict"}.get(name, "transform")
    expected, n_refused = dense(getattr(cw.load(STORED / f"format1.{name}"), method)(rows)), 0
    for key, array in stored.arrays.items():
        write_model(tmp_path / "m", stored._replace(arrays={**stored.arrays, key: array[:-1]}))
        try:
            model = cw.load(tmp_path / "m")
        except ValueError:
            n_refused += 1
        else:
            np.testing.assert_array_equal(dense(getattr(model, method)(rows)), expected)
    assert n_refused
