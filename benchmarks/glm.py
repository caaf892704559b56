"""Generalised linear models from a raw frame, beside glum and scikit-learn."""

import functools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import flights
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from measure import HEADER, Table, isolated, peak_bytes, race, ratio_row
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import chunkwise as cw


def for_glum(table: pd.DataFrame) -> pd.DataFrame:
    """With its own categorical matrices, which are its fastest input."""
    numbers = table[flights.NUMERIC]
    categories = table.filter(flights.CATEGORICAL).astype("category")
    return pd.concat([(numbers - numbers.mean()) / numbers.std(), categories], axis=1)


def fit_glum(table: pd.DataFrame, **options: Any) -> Any:
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(family="binomial", **options).fit(for_glum(table), table["late"])


def fit_scikit_learn(table: pd.DataFrame, **options: Any) -> Any:
    encoder = flights.column_transformer(table.filter(flights.CATEGORICAL).columns)
    return make_pipeline(encoder, LogisticRegression(**options)).fit(table, table["late"])


def mean_objective(model: Any, table: pd.DataFrame) -> float:
    if isinstance(model, cw.GLMClassifier) or hasattr(model, "steps"):
        return _objective(model, table, table["late"]) / len(table)
    return log_loss(table["late"], model.predict(for_glum(table))) + np.square(model.coef_).sum() / (2 * len(table))


def ridge(data: Path, scratch: Path) -> Iterator[Table]:
    """Ridge logistic regression"""
    train, rows = flights.split(data)[0], []
    narrow = train.drop(columns="tailnum")
    glum = {"glum": lambda table: fit_glum(table, alpha=1 / len(table), l1_ratio=0)}
    scikit_learn = {"scikit-learn": functools.partial(fit_scikit_learn, solver="newton-cholesky")}
    for name, table, peers in [
        ("flights", train, glum),
        ("flights x 10", flights.repeated(train, 10), glum),
        ("without tailnum", narrow, glum | scikit_learn),
    ]:
        fits = [lambda table: cw.GLMClassifier().fit(table, "late"), *peers.values()]
        (ours, model), *others = race(*(functools.partial(fit, table) for fit in fits))
        for peer, (theirs, other) in zip(peers, others, strict=True):
            rows.append(
                ratio_row(name, peer, theirs, ours, *(f"{mean_objective(each, table):.8f}" for each in (other, model)))
            )
    yield Table([*HEADER, "peer's objective", "ours"], rows)


def path(data: Path, scratch: Path) -> Iterator[Table]:
    """A lasso path of 50 penalties"""
    train, rows = flights.split(data)[0], []
    for name, table, last in [("without tailnum", train.drop(columns="tailnum"), 1e-6), ("flights", train, 1e-5)]:
        alphas = np.geomspace(0.1, last, 50)
        # Ours walks the path on four fifths of the rows, scores it on the rest, and fits all. glum only walks it.
        (theirs, other), (ours, model) = race(
            lambda table=table, alphas=alphas: fit_glum(
                table[table.index % 5 > 0], l1_ratio=1, alpha_search=True, alphas=alphas
            ),
            lambda table=table, alphas=alphas: cw.GLMClassifier(alpha=alphas, l1_ratio=1).fit(table, "late"),
        )
        counts = np.count_nonzero(other.coef_path_[-1]), model.path_["n_nonzero"].iloc[-1]
        rows.append(ratio_row(name, "glum", theirs, ours, *map(str, counts)))
    yield Table([*HEADER, "peer's nonzero at the end", "ours"], rows)


def prediction(data: Path, scratch: Path) -> Iterator[Table]:
    """Probabilities from a raw frame"""
    (train, test), rows = flights.split(data), []
    model, pipeline = cw.GLMClassifier().fit(train, "late"), fit_scikit_learn(train, tol=1e-2)
    for table, repeats in [(test[:1], 101), (test, 11), (flights.repeated(train, 10), 3)]:
        (theirs, _), (ours, _) = race(
            *(functools.partial(each.predict_proba, table) for each in (pipeline, model)), repeats=repeats
        )
        rows.append(ratio_row(f"{len(table):,} row{'s' * (len(table) > 1)}", "scikit-learn pipeline", theirs, ours))
    yield Table(HEADER, rows)


def text(data: Path, scratch: Path) -> Iterator[Table]:
    """Reuters topics"""
    news, rows = pd.read_parquet(data / "reuters.parquet"), []
    train, test = (news.loc[news["split"] == split, ["text", "label"]] for split in ("train", "test"))
    for name, lengths in {"words": (1, 1), "word 1- and 2-grams": (1, 2)}.items():
        peer = make_pipeline(TfidfVectorizer(ngram_range=lengths, sublinear_tf=True), LinearSVC())
        model = cw.GLMClassifier([cw.Ngrams("text", lengths)])
        (theirs, _), (ours, _) = race(
            functools.partial(peer.fit, train["text"], train["label"]), functools.partial(model.fit, train, "label")
        )
        accuracies = peer.score(test["text"], test["label"]), model.score(test, "label")
        rows.append(ratio_row(name, "TF-IDF + `LinearSVC`", theirs, ours, *(f"{each:.4f}" for each in accuracies)))
    yield Table([*HEADER, "peer's accuracy", "ours"], rows)


def wide(data: Path, scratch: Path) -> Iterator[Table]:
    """Many columns, or many classes"""
    rows = []
    for name, table, y, features, options, peer in _wide_problems(data):
        model = cw.GLMClassifier(features, **options)
        (theirs, _), (ours, _) = race(*(functools.partial(each.fit, table, y) for each in (peer, model)), repeats=2)
        # The peer's tokens and scales differ a little from ours, so its gap is from its own exact optimum.
        gaps = (
            _objective(each, table, y) / _objective(_exact(each).fit(table, y), table, y) - 1 for each in (peer, model)
        )
        rows.append(ratio_row(name, f"`{peer[-1].solver}`", theirs, ours, *(f"{max(gap, 0):.0e}" for gap in gaps)))
    yield Table([*HEADER, "peer's objective above its optimum", "ours"], rows)


def _wide_problems(data: Path) -> Iterator[tuple[str, Any, Any, Any, dict[str, Any], Any]]:
    def logistic(encoder: Any, **options: Any) -> Any:
        return make_pipeline(encoder, LogisticRegression(max_iter=10_000, **options))

    news, random = pd.read_parquet(data / "reuters.parquet"), np.random.default_rng(0)
    words, is_earnings = TfidfVectorizer(sublinear_tf=True), (news["label"] == "earn").to_numpy()
    for name, l1_ratio, strength in [("ridge", 0, 100), ("lasso", 1, 10)]:  # Our rows of TF-IDF are ten times as long.
        peer = logistic(clone(words), C=strength, l1_ratio=l1_ratio, solver="liblinear")
        yield (
            f"Reuters, one topic: {name}",
            news["text"],
            is_earnings,
            [cw.Ngrams("text")],
            {"l1_ratio": l1_ratio},
            peer,
        )
    census = pd.read_csv(data / "adult.data", header=None).add_prefix("c")
    numbers = make_column_selector(dtype_include="number")
    encoder = make_column_transformer((StandardScaler(), numbers), remainder=OneHotEncoder())
    yield "Adult: 15 occupations", census.drop(columns="c6"), census["c6"].to_numpy(), None, {}, logistic(encoder)
    digits = pd.read_parquet(data / "mnist.parquet")[:8000].drop(columns="split")
    labels = digits.pop("label").to_numpy()
    yield "8,000 of MNIST: 10 digits", digits, labels, None, {}, logistic(StandardScaler())
    X = random.normal(size=(10_000, 2000))
    yield "2,000 numbers", X, X[:, :20].sum(axis=1) > random.normal(size=len(X)), None, {}, logistic(StandardScaler())
    ids = random.zipf(1.2, (2, 300_000)) % 50_000
    clicks = random.logistic(size=ids.shape[1]) < random.normal(size=50_000)[ids].sum(axis=0)
    pairs = pd.DataFrame(ids.T, columns=["user", "item"]).astype("str")
    yield "two categories of 25,000 levels", pairs, clicks, None, {}, logistic(OneHotEncoder())


def _exact(model: Any) -> Any:
    if isinstance(model, cw.GLMClassifier):
        return clone(model).set_params(tol=1e-9)
    return clone(model).set_params(logisticregression__tol=1e-7)


def _objective(model: Any, X: Any, y: Any) -> float:
    """The summed loss and the penalty, as scikit-learn has them."""
    if isinstance(model, cw.GLMClassifier):
        w, l1_ratio, strength = model.coef_ / model.encoder_.info_.units()[1], model.l1_ratio, 1
    else:
        w, l1_ratio, strength = model[-1].coef_, model[-1].l1_ratio, model[-1].C
    penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * np.square(w).sum() / 2
    return log_loss(y, model.predict_proba(X), normalize=False) + penalty / strength


def extremes(data: Path, scratch: Path) -> Iterator[Table]:
    """The smallest and the largest"""
    prostate = pd.read_csv(data / "h2o" / "prostate.csv")
    model = cw.GLMClassifier([cw.Categorical("RACE"), "AGE", "PSA", "GLEASON"], alpha=0)
    ((small, _),) = race(lambda: model.fit(prostate, "CAPSULE").summary(), repeats=21)
    table = pa.Table.from_pandas(flights.split(data)[0])
    pyarrow.parquet.write_table(pa.concat_tables([table] * 100), scratch / "flights.parquet")
    large, peak = isolated(_fit_file, scratch / "flights.parquet")
    rows = [["prostate, with a summary", "380", f"{small:.3f}", ""]]
    rows += [["flights x 100, from Parquet", f"{100 * len(table):,}", f"{large:.1f}", f"{peak / 1e9:.2f}"]]
    yield Table(["task", "rows", "s", "peak of the process, GB"], rows)


def _fit_file(path: Path) -> tuple[float, int]:
    began = time.perf_counter()
    cw.GLMClassifier().fit(cw.read_table(path), "late")
    return time.perf_counter() - began, peak_bytes()


SECTIONS = [ridge, path, prediction, text, wide, extremes]
