import contextlib
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
import scipy.stats
import statsmodels.api as sm
from faults import killing
from glum import GeneralizedLinearRegressor, TweedieDistribution
from hypothesis import given, settings
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_tweedie_deviance
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import adult, cut, dense, partitionings, shop

import chunkwise as cw

COLUMNS = ["age", "wealth", "zone", "kind"]
LINKS = sm.families.links


def policies(n=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": random.normal(40, 12, n),
            "wealth": 1e6 + 1e3 * random.random(n),
            "zone": random.choice(list("abcdef"), n),
            "kind": random.choice(["x", "y", "z"], n),
            "w": random.integers(1, 4, n).astype(float),
            "o": random.uniform(0, 0.1, n),
        }
    )
    signal = (table["age"] - 40) / 50 + 0.4 * (table["zone"] == "b") - 0.3 * (table["kind"] == "z")
    mean = np.exp(1 + signal / 2)
    return table.assign(
        gaussian=mean + random.normal(0, 0.5, n),
        poisson=random.poisson(mean),
        gamma=random.gamma(3, mean / 3),
        tweedie=random.poisson(mean / 2) * random.gamma(4, 0.5, n),
        binomial=signal + random.logistic(size=n) > 0,
        multinomial=np.array(list("pqr"))[np.digitize(2 * signal + random.logistic(size=n), [-0.5, 0.8])],
    )


def reference_matrix(table):
    """Centred where statsmodels would lose digits, with the way back to own units."""
    matrix = pd.get_dummies(table[COLUMNS], prefix_sep="=", drop_first=True, dtype=float)
    back = np.eye(matrix.shape[1] + 1)
    back[0, 2] = -1e6
    return sm.add_constant(matrix.assign(wealth=matrix["wealth"] - 1e6)).rename(columns={"const": "intercept"}), back


def model_for(family, **options):
    if family.endswith("nomial"):
        return cw.GLMClassifier(COLUMNS, **options)
    return cw.GLMRegressor(COLUMNS, family=family, **options)


@parametrize_with_checks([cw.GLMClassifier(), cw.GLMRegressor(), cw.GLMRegressor(family="poisson")])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
@pytest.mark.parametrize(
    ("family", "link", "peer"),
    [
        ("gaussian", None, lambda: sm.families.Gaussian()),
        ("gaussian", "log", lambda: sm.families.Gaussian(LINKS.Log())),
        ("poisson", None, lambda: sm.families.Poisson()),
        ("poisson", "identity", lambda: sm.families.Poisson(LINKS.Identity())),
        ("poisson", "sqrt", lambda: sm.families.Poisson(LINKS.Sqrt())),
        ("gamma", None, lambda: sm.families.Gamma(LINKS.Log())),
        ("gamma", "inverse", lambda: sm.families.Gamma()),
        ("tweedie", None, lambda: sm.families.Tweedie(var_power=1.5)),
        ("binomial", "logit", lambda: sm.families.Binomial()),
        ("binomial", "probit", lambda: sm.families.Binomial(LINKS.Probit())),
        ("binomial", "cloglog", lambda: sm.families.Binomial(LINKS.CLogLog())),
    ],
)
def test_every_family_matches_statsmodels(family, link, peer):
    table = policies()
    model = model_for(family, link=link, alpha=0).fit(cut(table, [100, 350]), family, "w", "o")
    (matrix, back), y = reference_matrix(table), table[family].astype(float)
    options = {"family": peer(), "freq_weights": table["w"], "offset": table["o"]}
    expected, null = (
        sm.GLM(y, X, **options).fit(atol=1e-13, tol_criterion="params") for X in (matrix, matrix["intercept"])
    )
    summary = model.summary()
    assert summary.index.tolist() == matrix.columns.tolist()
    np.testing.assert_allclose(summary["coef"], back @ expected.params, rtol=1e-6)
    np.testing.assert_allclose(summary["std_error"], np.diag(back @ expected.cov_params() @ back.T) ** 0.5, rtol=1e-6)
    np.testing.assert_allclose(summary["p_value"][1:], expected.pvalues[1:], rtol=1e-4)
    np.testing.assert_allclose(summary[["lower", "upper"]][1:], expected.conf_int()[1:], rtol=1e-5)
    found = model.deviance_, model.null_deviance_, model.aic_, model.dispersion_
    assert found == pytest.approx((expected.deviance, null.deviance, expected.aic, expected.scale), rel=1e-7)
    predicted = model.predict_proba(table)[:, 1] if family == "binomial" else model.predict(table)
    np.testing.assert_allclose(predicted, expected.fittedvalues, rtol=1e-6)


def test_multinomial_matches_statsmodels():
    table = policies()
    model = model_for("multinomial", alpha=0).fit(table, "multinomial", "w")
    repeated = table.loc[table.index.repeat(table["w"])]
    expected = sm.MNLogit(repeated["multinomial"], reference_matrix(repeated)[0]).fit(disp=False, tol=1e-12)
    for i, label in enumerate("qr"):
        np.testing.assert_allclose(model.summary().loc[label, "coef"][1:], expected.params[i][1:], rtol=1e-6)
        np.testing.assert_allclose(model.summary().loc[label, "std_error"][1:], expected.bse[i][1:], rtol=1e-6)
    assert (model.aic_, model.null_deviance_) == pytest.approx((expected.aic, -2 * expected.llnull))


def test_the_prostate_table(shared_data):
    model = cw.GLMClassifier([cw.Categorical("RACE"), "AGE", "PSA", "GLEASON"], alpha=0)
    summary = model.fit(cw.read_table(shared_data / "h2o" / "prostate.csv"), "CAPSULE").summary()
    np.testing.assert_allclose(summary["coef"], [-6.30998, 0.0269852, -0.489576, -0.0220230, 0.0284856, 1.07763], 5e-6)
    np.testing.assert_allclose(summary["std_error"], [2.00833, 1.43156, 1.47682, 0.0188363, 0.00926988, 0.161993], 5e-6)
    assert (model.deviance_, model.null_deviance_, model.aic_) == pytest.approx((401.838681, 512.288840, 413.838681))


def test_adult(shared_data):
    scores = cw.evaluate(
        cw.GLMClassifier().fit(adult(shared_data), "income"), adult(shared_data, "adult.test"), "income"
    )
    assert (scores["accuracy"], scores["auc"]) == pytest.approx((0.8531, 0.9054), abs=2e-4)


def penalty(coefficients, alpha, l1_ratio):
    return alpha * (l1_ratio * np.abs(coefficients).sum() + (1 - l1_ratio) / 2 * np.square(coefficients).sum())


def standardised(model):
    return model.coef_ / model.encoder_.info_.units()[1]


@pytest.mark.filterwarnings("ignore:Line search failed|IRLS failed")  # glum's, when only rounding is left.
@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("family", "power"), [("gaussian", 0), ("poisson", 1), ("gamma", 2), ("tweedie", 1.5), ("binomial", None)]
)
def test_penalised_fits_reach_glums_objective(family, power, l1_ratio, solver):
    table, options = policies(), {"alpha": 0.004, "l1_ratio": l1_ratio}
    model = model_for(family, solver=solver, **options).fit(table, family, "w", "o")
    X, y, w, o = dense(model.encoder_.transform(table)), *(table[name].to_numpy(float) for name in (family, "w", "o"))
    peer = GeneralizedLinearRegressor(
        family=TweedieDistribution(1.5) if family == "tweedie" else family, gradient_tol=1e-10, **options
    )
    peer.fit(X, y, sample_weight=w, offset=o)

    def objective(means, coefficients):
        loss = (
            log_loss(y, means, sample_weight=w)
            if power is None
            else mean_tweedie_deviance(y, means, sample_weight=w, power=power) / 2
        )
        return loss + penalty(coefficients, **options)

    means = model.predict_proba(table)[:, 1] if power is None else model.predict(table)
    assert objective(means, standardised(model)) == pytest.approx(
        objective(peer.predict(X, offset=o), peer.coef_), rel=1e-7
    )
    assert np.count_nonzero(model.coef_) <= np.count_nonzero(peer.coef_) + 2


@pytest.mark.parametrize(("solver", "tolerance"), [("newton", 1e-7), ("lbfgs", 1e-7), ("sgd", 5e-3)])
@pytest.mark.parametrize(("target", "l1_ratio"), [("binomial", 0), ("multinomial", 0), ("multinomial", 0.5)])
def test_the_default_penalty_and_class_weights_are_scikit_learns(target, l1_ratio, solver, tolerance):
    table, options = policies(), {"class_weight": "balanced", "l1_ratio": l1_ratio}
    model = model_for(target, solver=solver, **options).fit(table, target, "w")
    X, y = dense(model.encoder_.transform(table)), table[target]
    peer = LogisticRegression(solver="saga" if l1_ratio else "newton-cg", tol=1e-9, max_iter=100_000, **options)
    peer.fit(X, y, table["w"])
    w = table["w"] / table.groupby(target)["w"].transform("sum")
    ours, theirs = (
        log_loss(y, chances, sample_weight=w) + penalty(coefficients, 1 / table["w"].sum(), l1_ratio)
        for chances, coefficients in [
            (model.predict_proba(table), standardised(model)),
            (peer.predict_proba(X), peer.coef_),
        ]
    )
    assert ours == pytest.approx(theirs, rel=tolerance)


EVERY_KIND = [
    *(cw.Ngrams("review"), cw.Interaction("city", "size"), cw.Window("price", -1, -1), cw.Ignore("weight")),
    *(cw.Embedding("review", cw.WordVectors(["red", "big"], [[1, 0], [1, 2]])), ...),
]


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
def test_every_kind_of_feature_fits_as_its_matrix_does(solver):
    table = shop(200)
    model = cw.GLMClassifier(EVERY_KIND, solver=solver).fit(table, "label")
    matrix = scipy.sparse.csr_matrix(model.encoder_.transform(table))
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(matrix, table["label"])
    np.testing.assert_allclose(model.predict_proba(table), peer.predict_proba(matrix), atol=2e-5)
    for X in (matrix, da.from_array(matrix, (70, -1))):
        as_matrix = cw.GLMClassifier(solver=solver).fit(X, table["label"].to_numpy())
        np.testing.assert_allclose(as_matrix.coef_, peer.coef_, atol=1e-4)
        np.testing.assert_allclose(dense(as_matrix.decision_function(X)), peer.decision_function(matrix), atol=1e-4)


@settings(max_examples=10)
@given(partitionings(600))
def test_the_fit_does_not_depend_on_the_partitioning(edges):
    summaries = [
        model_for("gamma", alpha=0).fit(X, "gamma", "w").summary() for X in (policies(), cut(policies(), edges))
    ]
    pd.testing.assert_frame_equal(*summaries, rtol=1e-7)


@pytest.mark.parametrize(("victim", "gather_below"), [(None, "1GB"), (None, 0), ("encode", 0), ("differentiate", 0)])
def test_a_cluster_gives_the_same_fit_even_if_a_worker_dies(shared_client, tmp_path, victim, gather_below):
    table = policies(20_000)
    expected = model_for("poisson", alpha=0).fit(table, "poisson").summary()
    shared_client.wait_for_workers(2, timeout=60)
    fault = killing(shared_client, tmp_path / "killed", victim, n=2) if victim else contextlib.nullcontext()
    with dask.config.set({"scheduler": shared_client, "chunkwise.gather-below": gather_below}), fault:
        found = model_for("poisson", alpha=0).fit(cut(table, range(0, 20_000, 3000)), "poisson").summary()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-7)


def test_sgd_runs_on_a_cluster(client):
    table = policies(20_000).sort_values("binomial")
    found, exact = (
        model_for("binomial", solver=solver).fit(table, "binomial").deviance_ for solver in ("sgd", "newton")
    )
    assert found == pytest.approx(exact, rel=2e-3)


@pytest.mark.parametrize("target", ["gaussian", "multinomial"])
def test_aliased_columns_are_reported(target):
    table = policies().assign(same=3.0, twice=lambda t: 2 * t["age"], again=lambda t: t["kind"])
    model = model_for(target, alpha=0).set_params(features=[*COLUMNS, "same", "twice", "again"]).fit(table, target)
    assert model.aliased_ == ["same", "twice", "again=y", "again=z"]
    summary = model.summary()
    assert summary["coef"].isna().tolist() == summary["aliased"].tolist()
    pd.testing.assert_frame_equal(summary.dropna(), model_for(target, alpha=0).fit(table, target).summary(), rtol=1e-6)
    assert model.set_params(alpha=None).fit(table, target).aliased_ == []


def test_separation_and_the_iteration_limit_are_said_plainly():
    table = policies().assign(binomial=lambda t: t["binomial"] | (t["zone"] == "c"))
    with pytest.warns(ConvergenceWarning, match=r"Separation.*\['zone=c'\]"):
        assert not model_for("binomial", alpha=0).fit(table, "binomial").converged_
    with pytest.warns(ConvergenceWarning, match="Separation.*age"):
        model_for("binomial", alpha=0).fit(table, table["age"].to_numpy() > 40)
    for solver in ("newton", "lbfgs"):
        with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
            model_for("binomial", max_iter=1, solver=solver).fit(table, "binomial")


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_search_beats_both_ends_of_its_path(l1_ratio):
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 80))
    y = X[:, :3].sum(axis=1) + 2 * random.normal(size=1200)
    model = cw.GLMRegressor(alpha="search", l1_ratio=l1_ratio).fit(X[:200], y[:200])
    others = [
        cw.GLMRegressor(alpha=alpha, l1_ratio=l1_ratio).fit(X[:200], y[:200]) for alpha in (1e-5, 100, model.alpha_)
    ]
    assert model.score(X[200:], y[200:]) > max(other.score(X[200:], y[200:]) for other in others[:2]) + 0.05
    np.testing.assert_allclose(model.coef_, others[2].coef_, atol=1e-6)


@pytest.mark.parametrize("labels", [[1, 2], [-1, 1], [0.0, 1.0], [False, True], ["b", "a"], [10, 9, 100]])
def test_classes_are_the_users_labels(labels):
    y = np.resize(labels, 60)
    table = pd.DataFrame({"c": pd.Series(y).astype("str"), "y": y}).set_axis(np.arange(60) * 2)
    model = cw.GLMClassifier().fit(table, "y")
    assert (model.classes_.tolist(), model.predict(table).tolist()) == (sorted(labels), y.tolist())
    lazy = cut(table, [0, 25])
    pd.testing.assert_series_equal(model.predict(lazy).compute(), table["y"])
    assert model.predict_proba(lazy).compute().idxmax(axis=1).tolist() == y.tolist()


def test_prediction_is_lazy_and_drops_no_row():
    model = cw.GLMRegressor([cw.Numeric("price", missing="skip"), "city"]).fit(shop(), "size")
    model.predict(dd.from_map(lambda _: 1 / 0, [0], meta=shop()[["price", "city"]][:0]))
    odd = pd.DataFrame({"city": [None, np.nan, pd.NA, "Bern"], "price": None})
    assert np.ptp(model.predict(odd)) == 0


def test_an_offset_is_needed_again_to_predict():
    table = policies()
    model = model_for("poisson").fit(table, "poisson", offset="o")
    np.testing.assert_allclose(
        model.predict(table), model.predict(table[COLUMNS], offset=np.zeros(600)) * np.exp(table["o"])
    )
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(table[COLUMNS])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (cw.GLMRegressor(family="gamma"), [0, 1, 2], "above 0, but y holds 0"),
        (cw.GLMRegressor(family="poisson"), [-1, 1, 2], "0 or more"),
        (cw.GLMRegressor(), ["a", "b", "c"], "must hold numbers"),
        (cw.GLMClassifier(), [1, 1, 1], "only one class"),
        (cw.GLMClassifier(class_weight={"2": 2}), [0, 1, 1], "class_weight names '2'"),
        (cw.GLMClassifier(alpha="best"), [0, 1, 1], "alpha must be"),
    ],
)
def test_bad_targets_and_options_are_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame({"x": [1, 2, 3]}), y)


@pytest.mark.parametrize("options", [{"alpha": "search", "class_weight": {"no": 2}}, {"alpha": [0.1, 0.01]}, {}])
def test_a_saved_model_predicts_the_same_from_raw_columns(tmp_path, options):
    model = cw.GLMClassifier(EVERY_KIND, **options).fit(shop(200), "label")
    model.save(tmp_path / "m.cw")
    for copy in (cw.load(tmp_path / "m.cw"), cw.load(tmp_path / "m.cw", mmap=True), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(shop(seed=1)), model.predict_proba(shop(seed=1)))
        pd.testing.assert_frame_equal(copy.summary(), model.summary())
        assert (repr(copy), str(copy.path_), copy.aic_) == (repr(model), str(model.path_), model.aic_)


def test_a_series_is_not_taken_for_the_column_whose_name_it_bears():
    table = policies()
    model = model_for("poisson").fit(table, "poisson", offset=np.log(table["w"]))
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(table)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_constant_offset_moves_only_the_intercept(family):
    plain, moved = (model_for(family).fit(policies().assign(o=offset), family, offset="o") for offset in (0, 60))
    np.testing.assert_allclose(moved.coef_, plain.coef_, rtol=1e-6)
    assert moved.null_deviance_ == pytest.approx(plain.null_deviance_)


@pytest.mark.parametrize(("link", "logs"), [("probit", scipy.stats.norm), ("cloglog", scipy.stats.gumbel_l)])
def test_a_far_outlier_still_counts(link, logs):
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    x[0], y = 8, np.append(False, (2 * x + noise > 0)[1:])

    def deviance(both):
        return -2 * np.where(y, logs.logcdf(both[0] + both[1] * x), logs.logsf(both[0] + both[1] * x)).sum()

    model = cw.GLMClassifier(link=link, alpha=0).fit(x[:, None], y)
    assert model.deviance_ == pytest.approx(scipy.optimize.minimize(deviance, [0, 0]).fun)


@pytest.mark.parametrize("options", [{"alpha": "search"}, {"solver": "sgd"}])
def test_the_targets_units_do_not_matter(options):
    table = policies()
    with dask.config.set(num_workers=1):  # SGD's threads would race.
        small, large = (model_for("gaussian", **options).fit(table, table["gaussian"] * unit) for unit in (1e-4, 1e4))
    np.testing.assert_allclose(small.predict(table) * 1e8, large.predict(table), rtol=1e-3)
    assert large.score(table, table["gaussian"] * 1e4) > 0.98 * model_for("gaussian").fit(table, "gaussian").score(
        table, "gaussian"
    )


def test_what_a_solver_cannot_do_is_said():
    X = np.random.default_rng(0).normal(size=(200, 2))
    with pytest.warns(ConvergenceWarning, match="Separation"):
        cw.GLMClassifier(alpha=0, solver="lbfgs").fit(X, X[:, 0] > 0)
    with pytest.warns(ConvergenceWarning, match="counted by their weights"):
        cw.GLMRegressor(alpha=0).fit(X[:, :1], X[:, 1], np.full(200, 1 / 200))
    with pytest.raises(ValueError, match="differ too much in scale"):
        cw.GLMClassifier(solver="sgd").fit(scipy.sparse.csr_matrix(X * [1, 1e4]), X[:, 0] > 0)
