"""Linear models with more columns than a whole Hessian suits."""

import contextlib

import dask
import numpy as np
import pytest
import scipy.sparse
import scipy.special
from faults import killing
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import log_loss

import chunkwise as cw


def words(n_classes):
    """Rows that are nearly separable, with a few common columns and many rare ones."""
    random = np.random.default_rng(0)
    X = scipy.sparse.csr_matrix((random.random((800, 1500)) < 8 / np.arange(10, 1510)) * 1.5)
    truth = 3 * random.normal(size=(1500, n_classes)) * (random.random((1500, 1)) < 0.1)
    return X, (X @ truth + random.gumbel(size=(800, n_classes))).argmax(axis=1)


def assert_is_optimal(model, X, y, l1, l2, tolerance):
    """The loss's slope cancels the penalty's, or at zero is too weak to overcome it."""
    errors = (model.predict_proba(X) - np.eye(len(model.classes_))[y])[:, -len(model.coef_) :]
    slopes, is_used = (X.T @ errors).T + l2 * model.coef_, model.coef_ != 0
    assert np.abs(slopes + l1 * np.sign(model.coef_))[is_used].max() < tolerance
    assert np.abs(slopes[~is_used]).max(initial=0) < l1 + tolerance


@pytest.mark.parametrize(
    ("n_classes", "l1_ratio", "solver"), [(2, 1, "auto"), (2, 0.5, "newton"), (2, 1, "lbfgs"), (3, 1, "auto")]
)
def test_a_lasso_on_working_sets_is_optimal_among_all_columns(n_classes, l1_ratio, solver):
    X, y = words(n_classes)
    model = cw.GLMClassifier(l1_ratio=l1_ratio, solver=solver, tol=1e-10).fit(X, y)
    assert model.converged_
    assert 128 < model.coef_.any(axis=0).sum() < 750
    assert_is_optimal(model, X, y, l1_ratio, 1 - l1_ratio, 2e-3)


@pytest.mark.parametrize("victim", [None, "narrow"])
def test_working_sets_on_a_cluster_outlive_a_worker(client, tmp_path, victim):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 300))
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    y = X[:, :5].sum(axis=1) + random.normal(size=400)
    fault = killing(client, tmp_path / "killed", victim) if victim else contextlib.nullcontext()
    with dask.config.set({"chunkwise.gather-below": 0}), fault:
        model = cw.GLMRegressor(alpha=0.05, l1_ratio=1).fit(X, y)
    np.testing.assert_allclose(model.coef_, Lasso(0.05, tol=1e-12).fit(X, y).coef_, atol=1e-6)


def test_a_penalty_that_lets_no_column_in_leaves_the_intercept():
    X, y = words(2)
    model = cw.GLMClassifier(alpha=10, l1_ratio=1).fit(X, y)
    assert not model.coef_.any()
    assert model.intercept_[0] == pytest.approx(scipy.special.logit(y.mean()))


def test_ridge_on_text_needs_few_passes():
    X, y = words(2)
    model = cw.GLMClassifier().fit(X, y)
    assert (model.solver_, model.converged_) == ("lbfgs", True)
    assert model.n_iter_ < 80
    assert_is_optimal(model, X, y, 0, 1, 0.05)


def test_classes_on_correlated_numbers_need_few_passes():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 150)).cumsum(axis=1)
    X = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0, ddof=1), np.zeros(3000)])
    y = (X @ random.normal(size=(151, 6)) / 4 + random.gumbel(size=(3000, 6))).argmax(axis=1)
    model, peer = cw.GLMClassifier().fit(X, y), LogisticRegression(solver="newton-cg", tol=1e-7).fit(X, y)
    ours, theirs = (
        log_loss(y, each.predict_proba(X), normalize=False) + np.square(each.coef_).sum() / 2 for each in (model, peer)
    )
    assert (model.solver_, model.n_iter_ < 80) == ("lbfgs", True)
    assert ours == pytest.approx(theirs, rel=1e-4)


def test_columns_of_any_scale_converge():
    X, y = words(2)
    X = X @ scipy.sparse.diags(10 ** np.random.default_rng(0).uniform(-4, 4, X.shape[1]))
    quick, exact = (cw.GLMClassifier(solver=solver, max_iter=1000).fit(X, y) for solver in ("auto", "newton"))
    assert (quick.solver_, quick.deviance_) == ("lbfgs", pytest.approx(exact.deviance_, rel=0.01))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_targets_unit_does_not_matter(unit):
    X = words(2)[0]
    y = np.exp(X @ np.random.default_rng(0).normal(size=X.shape[1]) / 20)
    usual, scaled = (cw.GLMRegressor(link="log", alpha=0.01 * k**2).fit(X, k * y).coef_ for k in (1, unit))
    np.testing.assert_allclose(scaled, usual, atol=1e-3)


def test_a_fit_that_is_jammed_against_impossible_means_says_so():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    with pytest.warns(ConvergenceWarning, match="without converging"):
        cw.GLMRegressor(family="poisson", link="identity", alpha=0, solver="lbfgs").fit(
            X, random.poisson(np.exp(X[:, 0]))
        )
