import sys
import threading

import cloudpickle
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import cut, partitionings, shop

import chunkwise as cw
from chunkwise.ops.metrics import Ranking

cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.mark.parametrize("target", ["label", "size"])
def test_classification_metrics_equal_scikit_learns(any_scheduler, target):
    model, test = cw.GLMClassifier(["city", "sale"]).fit(shop(300), target), shop(200, seed=1)
    scores = cw.evaluate(model, cut(test, [0, 50, 51]), target, sample_weight="weight")
    y, labels, chances, weights = (
        test[target],
        model.predict(test),
        model.predict_proba(test),
        {"sample_weight": test["weight"]},
    )
    average = {"pos_label": "yes"} if target == "label" else {"average": "macro"}
    assert scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, labels, **weights),
            "log_loss": metrics.log_loss(y, chances, **weights),
            "auc": metrics.roc_auc_score(
                y, chances[:, 1] if target == "label" else chances, multi_class="ovr", **weights
            ),
            "f1": metrics.f1_score(y, labels, **average, **weights),
        }
    )
    np.testing.assert_array_equal(scores.confusion_matrix, metrics.confusion_matrix(y, labels, **weights))
    if target == "label":
        expected = metrics.roc_curve(y == "yes", chances[:, 1], drop_intermediate=False, **weights)
        np.testing.assert_allclose(scores.roc_curve.T, np.roll(expected, 1, axis=0))


def test_regression_metrics_equal_scikit_learns():
    model, test = cw.GLMRegressor(["city", "size"], family="gamma").fit(shop(300), "price"), shop(200, seed=1)
    known = test.dropna(subset="price")
    both, weights = (known["price"], model.predict(known)), {"sample_weight": known["weight"]}
    assert cw.evaluate(model, cut(test, [0, 50]), "price", sample_weight="weight") == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(*both, **weights),
            "mae": metrics.mean_absolute_error(*both, **weights),
            "r2": metrics.r2_score(*both, **weights),
            "deviance": metrics.mean_gamma_deviance(*both, **weights),
        }
    )


def test_a_label_that_training_never_saw_counts_as_wrong():
    model = cw.GLMClassifier().fit(pd.DataFrame({"x": [0, 1], "y": ["a", "b"]}), "y")
    scores = cw.evaluate(model, pd.DataFrame({"x": [0, 1], "y": ["a", "c"]}), "y")
    assert (scores["accuracy"], scores.confusion_matrix.loc["<unseen>", "b"]) == (0.5, 1)


@given(partitionings(3000))
def test_a_ranking_that_lacks_room_stays_close_whatever_the_partitioning(edges):
    chances, weights = np.random.default_rng(0).random((2, 3000))
    truth = np.random.default_rng(1).random(3000) < chances
    first, *others = (
        Ranking.of(chances[rows], truth[rows], weights[rows], 1000) for rows in np.split(np.arange(3000), sorted(edges))
    )
    for other in others:
        first = first.merge(other)
    assert first.area() == pytest.approx(Ranking.of(chances, truth, weights, 1000).area(), rel=1e-12)
    assert first.area() == pytest.approx(metrics.roc_auc_score(truth, chances, sample_weight=weights), abs=1e-3)


@settings(max_examples=4)
@given(partitionings(90))
def test_folds_do_not_depend_on_the_partitioning(edges):
    model = cw.GLMRegressor(["price", "city", cw.Window("price", -1, -1)])
    pd.testing.assert_frame_equal(
        *(cw.cross_validate(model, X, "size", cv=3) for X in (shop(90), cut(shop(90), edges)))
    )


def test_nothing_is_learned_from_the_held_out_fold():
    fits = []

    class Spy(cw.GLMRegressor):
        def fit(self, X, y):
            fits.append(super().fit(X, y))

    words = [f"w{i}" for i in range(30)]
    table = pd.DataFrame({"id": words, "text": [f"{word} {word} {word}" for word in words], "y": np.arange(30.0)})
    features = [cw.Categorical("id"), cw.Embedding("text", cw.Word2Vec(2, min_count=1, sample=0))]
    assert cw.cross_validate(Spy(features), cut(table, [7]), "y", cv=3).shape == (3, 4)
    seen = [{name[3:] for name in fit.encoder_.info_.names if name.startswith("id=")} for fit in fits]
    assert sorted(word for each in seen for word in set(words) - each) == sorted(words)
    assert [set(fit.encoder_.info_.recipe.terms[1].source.vectors) for fit in fits] == seen


def test_every_fold_gets_a_group():
    table = shop().assign(g=np.arange(60) % 5)
    assert len(cw.cross_validate(cw.GLMRegressor(["city"]), table, "size", groups="g")) == 5
    with pytest.raises(ValueError, match="5 groups"):
        cw.cross_validate(cw.GLMRegressor(["city"]), table, "size", 6, groups="g")


def test_groups_stay_in_one_fold():
    table = pd.DataFrame({"g": np.arange(400) // 10, "y": np.random.default_rng(0).normal(size=40).repeat(10)})
    model = cw.GLMRegressor([cw.Categorical("g")])
    assert (
        cw.cross_validate(model, table, "y", 3, groups="g")["r2"].max()
        <= 0
        < cw.cross_validate(model, table, "y", 3)["r2"].min()
    )


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_any_model_predicts_lazily(any_scheduler, method):
    table = shop().dropna().drop(columns="tags")
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough"), LogisticRegression()
    )
    expected = getattr(model.fit(table[["size", "city"]], table["label"]), method)(table[["size", "city"]])
    found = cw.predict_with(model, cut(table, [0, 10]), method).compute()
    assert found.index.equals(table.index)
    assert found.to_numpy() == pytest.approx(expected)
    assert cw.predict_with(model, table, method) == pytest.approx(expected)


def test_arrays_and_several_outputs():
    X = np.arange(20.0).reshape(10, 2)
    model = LinearRegression().fit(X, X)
    np.testing.assert_allclose(
        cw.predict_with(model, da.from_array(X, (4, 1)), meta=pd.DataFrame(X)).compute(), X, atol=1e-9
    )
    for table in (cut(pd.DataFrame(X), [3]), da.from_array(X, (4, 1))):
        with pytest.raises(ValueError, match="Describe its columns with meta"):
            cw.predict_with(model, table).compute()


class OneThreadOnly:
    def predict(self, rows):
        assert vars(self).setdefault("owner", threading.get_ident()) == threading.get_ident()
        self.calls = getattr(self, "calls", 0) + 1
        return np.full(len(rows), self.calls)


def test_each_thread_has_one_copy_of_its_own(any_scheduler):
    model = OneThreadOnly()
    calls = cw.predict_with(model, cut(pd.DataFrame({"x": range(200)}), range(1, 200))).compute(num_workers=2)
    assert (calls == 1).sum() <= 2
    assert not vars(model)
