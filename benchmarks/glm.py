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
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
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


def objective(model: Any, table: pd.DataFrame) -> float:
    if isinstance(model, cw.GLMClassifier):
        chances, coefficients = model.predict_proba(table), model.coef_ / model.encoder_.info_.units()[1]
    elif hasattr(model, "steps"):
        chances, coefficients = model.predict_proba(table), model[-1].coef_
    else:
        chances, coefficients = model.predict(for_glum(table)), model.coef_
    return log_loss(table["late"], chances) + np.square(coefficients).sum() / (2 * len(table))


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
                ratio_row(name, peer, theirs, ours, *(f"{objective(each, table):.8f}" for each in (other, model)))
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
        rows.append(ratio_row(f"{len(table):,} rows", "scikit-learn pipeline", theirs, ours))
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


SECTIONS = [ridge, path, prediction, text, extremes]
