"""Model files and checkpoints that pass their checksums, but whose contents do not hold together."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from damage import ARRAY_CHANGES, damage, places, with_array, with_field
from sklearn.base import clone

import chunkwise as cw
from chunkwise.ops.formats.model_file import read_model, write_model

STORED = Path(__file__).with_name("stored")
TEXTS = ["a b é b"] * 30


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # It would take most of the time.
    return tmp_path / "bad.cw"


def survivors(stored, path, n_changes):
    """The models that load in spite of a change. The others must be refused by name."""
    draws, n_refused = random.Random(0), 0
    for i in range(n_changes):
        changed, change = damage(stored, draws)
        write_model(path, changed)
        try:
            yield cw.load(path, mmap=bool(i % 2)), change
        except ValueError as error:
            assert str(error).startswith(f"{path} is damaged"), change  # noqa: PT017
            n_refused += 1
    assert n_changes / 4 < n_refused < n_changes


def assert_in_range(design, width):
    """Kernels check no bounds, so this does it for them."""
    levels, numbers, starts, indices, _, columns = design.rows()
    assert columns.width == width
    assert {len(part) for part in (columns.numbers, *columns.scaling)} == {numbers.shape[1]}
    assert sorted(columns.order) == list(range(-numbers.shape[1], levels.shape[1]))
    assert len(numbers) == len(levels)
    assert len(starts) in (0, len(levels) + 1)
    assert all(((used >= 0) & (used < width)).all() for used in (levels[levels != -1], columns.numbers, indices))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "n_changes"), [("encoder", 30), ("glm", 80), ("mlp", 60), ("autoencoder", 40)])
def test_a_changed_model_for_tables_is_refused_or_keeps_its_indexes_in_range(name, n_changes, path):
    rows, n_used = pd.read_parquet(STORED / "rows.parquet"), 0
    for model, change in survivors(read_model(STORED / f"format1.{name}"), path, n_changes):
        encoder = getattr(model, "encoder_", model)
        try:
            (design,) = encoder._table(rows).map_here(encoder.info_.recipe, encoder.info_.encode_frame)
        except (AttributeError, LookupError, TypeError, ValueError):  # Such as a column of another name.
            continue
        if name == "glm":
            assert_in_range(design, len(model._coefficients) - 1)
        else:
            assert_in_range(design, encoder.info_.n_columns if model is encoder else len(model.coefs_[0]))
        method = {"glm": "predict_proba", "mlp": "predict"}.get(name, "transform")
        if not change.startswith(("('offset'", "('units'")):
            assert getattr(model, method)(rows).shape[0] == len(rows), change
        n_used += 1
    assert n_used > n_changes / 5


def test_a_changed_word2vec_model_is_refused_or_keeps_its_indexes_in_range(path):
    for model, change in survivors(read_model(STORED / "format1.model"), path, 150):
        arrays = model._learned.to_arrays()
        assert arrays["input_vectors"].shape == arrays["output_vectors"].shape == (3, model.vector_size), change
        assert sorted(arrays["tree"]) == [-1, 0, 1, 2, 3], change
        assert arrays["counts"].shape == (3,), change
        assert np.isfinite(model.transform(TEXTS[:1])).all(), change


def resume(stored, path):
    write_model(path, stored)
    return clone(cw.load(STORED / "format1.model")).set_params(checkpoint=path).fit(TEXTS)


@pytest.mark.parametrize(
    ("place", "values"),
    [
        (("settings",), [..., None, 1]),
        (("seed",), [..., -1, 0.5]),
        (("replicas",), [0, 10**12, 1.0]),
        (("turn",), [-1, 10**12, float("nan")]),
        (("step",), [-1, 5]),
        (("layout", 1), [0, 10**12, 64.0]),
        (("layout", 2), [0, 10**12]),
        (("layout", 3), [..., 0, 10**30]),
        (("history",), [[], None]),
        (("history", 0, 0, 1), [..., [0], "x"]),
    ],
)
def test_a_checkpoint_with_impossible_progress_is_refused(place, values, path):
    for value in values:
        with pytest.raises(ValueError, match=r"bad\.cw is damaged"):
            resume(with_field(read_model(STORED / "format1.checkpoint"), place, value), path)


def test_a_checkpoint_with_unusable_weights_is_refused_and_left_alone(path):
    for change in sorted(ARRAY_CHANGES.keys() - {"reversed", "zero", "negative", "largest"}):
        stored = with_array(read_model(STORED / "format1.checkpoint"), "weights", change)
        with pytest.raises(ValueError, match=r"bad\.cw is damaged"):
            resume(stored, path)
        assert stored.arrays["weights"].tobytes() in path.read_bytes()


@pytest.mark.parametrize("name", ["model", "mlp"])
def test_a_model_file_cannot_choose_where_a_later_fit_writes(name, path):
    stored = read_model(STORED / f"format1.{name}")
    place = {"model": ("parameters", "checkpoint"), "mlp": ("parameters", "items", 2)}[name]
    write_model(path, with_field(stored, place, "elsewhere" if name == "model" else ["checkpoint", "elsewhere"]))
    assert cw.load(path).checkpoint is None


def test_n_grams_of_any_length_are_refused(path):
    stored = read_model(STORED / "format1.glm")
    (place,) = (place for place, _ in places(stored.fields) if place[-1] == "longest")
    write_model(path, with_field(stored, place, 10**12))
    with pytest.raises(ValueError, match=r"bad\.cw is damaged.*from 1 to 16"):
        cw.load(path)
