import contextlib
import pickle

import dask
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from faults import killing
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import cut, shop

import chunkwise as cw
from chunkwise.ops.regrouping import deal_rows

SMALL = {"hidden_layer_sizes": (24, 24), "random_state": 0}
REPEATABLE = SMALL | {"deterministic": True, "replicas": 2, "epochs": 4}


def rings(n=4000, seed=0):
    """No linear model can tell the label: it is the ring, flipped in one zone."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n, 3)), columns=["a", "b", "noise"]).assign(
        zone=random.choice(["p", "q"], n)
    )
    return table.assign(label=np.where((np.hypot(table["a"], table["b"]) > 1.2) ^ (table["zone"] == "p"), "out", "in"))


def assert_same_weights(left, right):
    for ours, theirs in zip(left.coefs_, right.coefs_, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@parametrize_with_checks(
    [
        kind(hidden_layer_sizes=(16,), epochs=20, learning_rate=0.02, n_jobs=1)
        for kind in (cw.MLPClassifier, cw.MLPRegressor, cw.Autoencoder)
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Repeating a row changes the batches."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [{}, {"activation": "tanh", "epochs": 40}, {"optimizer": "sgd"}, {"hidden_dropout": 0.1, "input_dropout": 0.01}],
)
def test_it_learns_what_no_linear_model_can(options):
    assert cw.MLPClassifier(**SMALL, **options).fit(rings(), "label").score(rings(seed=1), "label") > 0.93


@pytest.mark.parametrize("replicas", [1, 8])
def test_rows_sorted_by_label_do_no_harm(replicas):
    table = cut(rings(20_000).sort_values("label"), [5000, 10_000, 15_000])
    assert (
        cw.MLPClassifier(**SMALL, replicas=replicas, epochs=8).fit(table, "label").score(rings(seed=1), "label") > 0.96
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"loss": "squared"}, 1),
        ({"loss": "poisson"}, 1),
        ({"loss": "absolute"}, np.log(2)),
        ({"loss": "huber", "delta": 1}, np.log(2)),
        ({"loss": "quantile", "quantile": 0.9}, np.log(10)),
    ],
)
def test_each_loss_finds_its_own_statistic(options, expected):
    table = pd.DataFrame({"c": ["a", "b"] * 10_000, "y": np.random.default_rng(0).exponential([100, 300] * 10_000)})
    model = cw.MLPRegressor(**SMALL, epochs=10, l2=0, **options).fit(table, "y")
    np.testing.assert_allclose(model.predict(table[:2]), [100 * expected, 300 * expected], rtol=0.06)


def test_sample_weights_and_class_weights_move_the_odds():
    table = pd.DataFrame({"x": 0.0, "y": [0, 1] * 1000, "w": [1e-3, 3e-3] * 1000})
    model = cw.MLPClassifier(**SMALL, epochs=20, class_weight={1: 3}).fit(table, "y", "w")
    assert model.predict_proba(table[:1])[0, 1] == pytest.approx(0.9, abs=0.01)


def test_l1_gives_zeros_and_l2_shrinks():
    plain, sparse, small = (
        cw.MLPClassifier(**SMALL, epochs=5, **options).fit(rings(), "label").coefs_[1]
        for options in ({"l2": 0}, {"l1": 1e-3}, {"l2": 0.01})
    )
    assert np.mean(sparse == 0) > 0.3 > np.mean(plain == 0)
    assert np.linalg.norm(small) < np.linalg.norm(plain) / 2


@pytest.mark.parametrize("replicas", [1, 3])
@pytest.mark.parametrize("epochs", [0.25, 1.5])
def test_epochs_may_be_fractions(epochs, replicas):
    history = cw.MLPClassifier(**SMALL, epochs=epochs, replicas=replicas).fit(rings(30_000), "label").history_
    assert history["rows"].sum() == pytest.approx(30_000 * epochs, rel=0.05)


def test_early_stopping_keeps_the_best_model():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1000, 30))).assign(y=lambda t: t[0] + 2 * random.normal(size=1000))
    model = cw.MLPRegressor(epochs=100, l2=0, early_stopping=True, patience=3, n_jobs=1, random_state=0).fit(table, "y")
    losses = model.history_["held_out_loss"]
    assert (model.best_epoch_, len(losses)) == (losses.idxmin(), losses.idxmin() + 3)
    held = table[deal_rows(0, 10, range(1000)) == 0]
    assert np.mean((model.predict(held) - held["y"]) ** 2) / table["y"].var() / 2 == pytest.approx(
        losses.min(), rel=1e-4
    )


def test_max_time_stops_with_a_usable_model():
    model = cw.MLPClassifier(**SMALL, epochs=10**6, max_time=0.3).fit(rings(), "label")
    assert model.predict_proba(rings()).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "options",
    [{"optimizer": "sgd", "learning_rate": 50}, {"learning_rate": 1e4}, {"learning_rate": 1e4, "replicas": 2}],
)
def test_divergence_is_an_error_that_names_the_rate(options):
    model = cw.MLPRegressor(**SMALL, **options)
    with pytest.raises(ValueError, match="diverged with learning_rate="):
        model.fit(rings(), "a")
    assert not hasattr(model, "history_")


@pytest.mark.parametrize("victim", [None, "train_lane"])
def test_a_deterministic_fit_is_the_same_on_a_cluster_that_loses_a_worker(shared_client, tmp_path, victim):
    table, model = cut(rings(), [1000, 3000]), cw.MLPClassifier(**REPEATABLE, early_stopping=True)
    expected = clone(model).fit(table, "label")
    shared_client.wait_for_workers(2, timeout=60)
    with (
        dask.config.set(scheduler=shared_client),
        killing(shared_client, tmp_path / "killed", victim, n=3) if victim else contextlib.nullcontext(),
    ):
        assert_same_weights(model.fit(table, "label"), expected)


def test_a_checkpoint_resumes_to_the_same_model(tmp_path):
    options = REPEATABLE | {"early_stopping": True, "checkpoint": tmp_path / "run"}
    assert len(cw.MLPClassifier(**options, max_time=1e-6).fit(rings(), "label").history_) == 1
    resumed = cw.MLPClassifier(**options).fit(rings(), "label")
    assert_same_weights(resumed, cw.MLPClassifier(**options | {"checkpoint": None}).fit(rings(), "label"))
    with pytest.raises(ValueError, match="from other data"):
        cw.MLPClassifier(**options).fit(rings(seed=1), "label")


def test_partial_fit_goes_on_from_the_weights():
    model = cw.MLPClassifier(**SMALL, epochs=3).fit(rings(), "label").partial_fit(rings(seed=1), "label")
    assert model.history_.index.tolist() == [1, 2, 3, 4, 5, 6]
    assert model.history_.loc[4, "loss"] < model.history_.loc[2, "loss"]


def test_a_few_more_rows_do_not_undo_a_fit_and_take_its_checkpoint_over(tmp_path):
    model = cw.MLPClassifier(**SMALL, checkpoint=tmp_path / "run").fit(rings(), "label")
    assert model.partial_fit(rings(32, seed=2), "label").score(rings(seed=1), "label") > 0.93


def test_a_checkpoint_tells_sparse_values_apart(tmp_path):
    X, model = scipy.sparse.random(200, 5, 0.5, random_state=0), cw.MLPRegressor(epochs=1, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="from other data"):
        model.fit(X, np.arange(200)).fit(-X, np.arange(200))


def test_partial_fit_takes_a_sparse_matrix():
    X, y = scipy.sparse.random(200, 5, 0.5, random_state=0), np.arange(200)
    assert len(cw.MLPRegressor(epochs=1).fit(X, y).partial_fit(X, y).history_) == 2


def test_a_large_batch_is_one_step():
    table = pd.DataFrame({"x": np.linspace(-1, 1, 5000), "y": np.linspace(-1, 1, 5000)})
    options = {"hidden_layer_sizes": (), "optimizer": "sgd", "learning_rate": 1, "momentum": 0, "l2": 0}
    model = cw.MLPRegressor([cw.Numeric("x", scaling="standardize")], epochs=1, batch_size=5000, **options)
    assert model.fit(table, "y").score(table, "y") > 0.9999  # On a unit quadratic, one such step is exact.


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_an_outlier_does_not_ruin_a_robust_loss(loss):
    table = rings().assign(y=lambda t: np.where(t.index == 5, 1e6, 3 * t["a"]))
    model = cw.MLPRegressor(["a"], **SMALL, loss=loss, epochs=10).fit(table, "y")
    assert cw.evaluate(model, table[6:], "y")["mae"] < 0.1


@pytest.mark.parametrize("kind", [cw.MLPClassifier, cw.GLMClassifier])
def test_permutation_importance_finds_the_columns_that_matter(kind):
    table = rings().assign(label=lambda t: 2 * t["a"] + (t["zone"] == "p") > 0).sort_values("a")
    found = cw.permutation_importance(kind().fit(table, "label"), cut(table, [2000]), "label", max_rows=1000)[
        "importance"
    ]
    assert found.index[:2].tolist() == ["a", "zone"]
    assert abs(found["noise"]) < found["zone"] / 10


def test_an_autoencoder_finds_rows_unlike_its_training_set():
    X, y = load_digits(return_X_y=True)
    table = pd.DataFrame(X).assign(digit=y)
    model = cw.Autoencoder(random_state=0).fit(table[y < 9][::2], "digit")
    test = cut(table[1::2], [0, 300])
    assert roc_auc_score(y[1::2] == 9, model.reconstruction_error(test).compute()) > 0.8
    np.testing.assert_allclose(model.transform(test).compute(), model.transform(table[1::2]), atol=1e-4)
    assert model.transform(table).shape == (len(y), 4)


@pytest.mark.parametrize(
    ("kind", "target", "method"),
    [
        (cw.MLPClassifier, "label", "predict_proba"),
        (cw.MLPRegressor, "price", "predict"),
        (cw.Autoencoder, None, "reconstruction_error"),
    ],
)
def test_a_saved_network_predicts_the_same_from_raw_columns(tmp_path, kind, target, method):
    features = [
        cw.Interaction("city", "size"),
        cw.Window("size", -1, -1),
        cw.Embedding("review", cw.Word2Vec(4, sample=0)),
        ...,
    ]
    model = kind(features, epochs=2).fit(shop(200), target)
    model.save(tmp_path / "m.cw")
    for copy in (cw.load(tmp_path / "m.cw"), cw.load(tmp_path / "m.cw", mmap=True), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(getattr(copy, method)(shop(seed=1)), getattr(model, method)(shop(seed=1)))
        pd.testing.assert_frame_equal(copy.history_, model.history_)


def test_a_network_keeps_its_quality_however_many_threads_it_is_offered():
    table = rings(40_000)
    one, many = (cw.MLPClassifier(epochs=2, n_jobs=n, **SMALL).fit(table, "label") for n in (1, 64))
    assert many.score(rings(seed=1), "label") > one.score(rings(seed=1), "label") - 0.02


def test_further_counts_may_not_be_negative():
    model = cw.MLPRegressor(loss="poisson", epochs=1, **SMALL).fit(pd.DataFrame({"x": [1, 2], "y": [1, 3]}), "y")
    with pytest.raises(ValueError, match="holds -2"):
        model.partial_fit(pd.DataFrame({"x": [1], "y": [-2]}), "y")
