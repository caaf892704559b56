"""Shapes that nothing was tuned on, and the unglamorous calls, each beside its natural peer."""

import functools
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import flights
import numpy as np
import pandas as pd
import scipy.io
from gensim.models import KeyedVectors
from measure import HEADER, Section, Table, race, ratio_row, two_workers
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import chunkwise as cw

Case = tuple[str, str, Callable[[], Any], Callable[[], Any]]  # The task, the peer, its call, and ours.


def table_of(cases: Callable[[Path, Path], Iterator[Case]]) -> Section:
    @functools.wraps(cases)
    def section(data: Path, scratch: Path) -> Iterator[Table]:
        def row(task: str, peer: str, *calls: Callable[[], Any]) -> list[str]:
            (theirs, _), (ours, _) = race(*calls)
            return ratio_row(task, peer, theirs, ours)

        yield Table(HEADER, (row(*case) for case in cases(data, scratch)))

    return section


@table_of
def partitions(data: Path, scratch: Path) -> Iterator[Case]:
    """Flights without tailnum through each interface. The peer gathers the frame, and fits a scikit-learn pipeline."""
    train = flights.split(data)[0].drop(columns="tailnum")

    def fits(name: str, table: Any) -> Case:
        def theirs() -> Any:
            rows = table.compute() if isinstance(table, dd.DataFrame) else table
            encoder = flights.column_transformer(flights.CATEGORICAL[:-1])
            return make_pipeline(encoder, LogisticRegression(solver="newton-cholesky")).fit(rows, rows["late"])

        return name, "scikit-learn", theirs, lambda: cw.GLMClassifier().fit(table, "late")

    yield fits("pandas, 1,000 rows", train[:1000])
    for n in (1, 16, 2000):
        yield fits(f"Dask threads, {n:,} partitions", dd.from_pandas(train, npartitions=n).persist())
    with two_workers(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        for name, table in {"": train, ", ten times the rows": flights.repeated(train, 10)}.items():
            yield fits(f"two workers, 16 partitions{name}", dd.from_pandas(table, npartitions=16).persist())


@table_of
def wide(data: Path, scratch: Path) -> Iterator[Case]:
    """Many columns, many levels, and other text"""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(10_000, 2000))).add_prefix("x")
    y = X.iloc[:, :20].sum(axis=1).to_numpy() + random.normal(size=len(X))
    yield (
        "2,000 columns: encode",
        "`StandardScaler`",
        lambda: StandardScaler().fit_transform(X),
        lambda: cw.FeatureEncoder().fit_transform(X),
    )
    for name, peer, options in [("ridge", Ridge(), {}), ("lasso", Lasso(0.03), {"alpha": 0.03, "l1_ratio": 1})]:
        pipeline, model = make_pipeline(StandardScaler(), peer), cw.GLMRegressor(**options)
        yield (
            f"2,000 columns: {name}",
            f"`{type(peer).__name__}`",
            functools.partial(pipeline.fit, X, y),
            functools.partial(model.fit, X, y),
        )
    levels = pd.DataFrame({"c": pd.Series(random.integers(0, 10**6, 3 * 10**6)).astype("str") + "x"})
    yield (
        "a million levels: encode",
        "`OneHotEncoder`",
        lambda: OneHotEncoder().fit_transform(levels),
        lambda: cw.FeatureEncoder().fit_transform(levels),
    )
    news = pd.read_parquet(data / "reuters.parquet")["text"]
    cyrillic = news.str.lower().str.translate({97 + i: 0x430 + i for i in range(26)})
    words = news.str.split().explode().to_numpy()[:900_000].reshape(-1, 3)
    for name, texts in {
        "Cyrillic text": cyrillic,
        "rows of three words": pd.Series(map(" ".join, words), dtype="str"),
    }.items():
        encoder, frame = cw.FeatureEncoder([cw.Ngrams("t")]), texts.to_frame("t")
        yield (
            f"{name}: TF-IDF",
            "`TfidfVectorizer`",
            functools.partial(TfidfVectorizer().fit_transform, texts),
            functools.partial(encoder.fit_transform, frame),
        )


@table_of
def everyday(data: Path, scratch: Path) -> Iterator[Case]:
    """Everyday calls"""
    train, test = flights.split(data)
    narrow, model = train.drop(columns="tailnum"), cw.GLMClassifier().fit(train, "late")
    pipeline = make_pipeline(flights.column_transformer(), LogisticRegression(tol=1e-2)).fit(train, train["late"])

    def score() -> Any:
        chances = pipeline.predict_proba(train)[:, 1]
        return [metric(train["late"], chances) for metric in (metrics.roc_auc_score, metrics.log_loss)]

    yield "metrics of flights", "scikit-learn", score, lambda: cw.evaluate(model, train, "late")
    yield (
        "save a linear model",
        "pickle",
        lambda: (scratch / "p").write_bytes(pickle.dumps(pipeline)),
        lambda: model.save(scratch / "m"),
    )
    yield "load it", "pickle", lambda: pickle.loads((scratch / "p").read_bytes()), lambda: cw.load(scratch / "m")
    network, peer = cw.MLPClassifier(epochs=0.1).fit(train, "late"), MLPClassifier((200, 200))
    peer.partial_fit(pipeline[0].transform(test[:500]), test["late"][:500], classes=[0, 1])
    for rows in (test[:1], test):
        yield (
            f"a network predicts {len(rows):,} rows",
            "scikit-learn",
            lambda rows=rows: peer.predict(pipeline[0].transform(rows)),
            functools.partial(network.predict, rows),
        )

    def encoded(table: pd.DataFrame) -> Any:
        return flights.column_transformer(flights.CATEGORICAL[:-1]).fit_transform(table)

    for suffix, peer_name, table, write in [
        ("mtx", "`scipy.io.mmwrite`", narrow, lambda matrix, path: scipy.io.mmwrite(path, matrix)),
        ("csv", "`to_csv`", narrow[:30_000], lambda matrix, path: pd.DataFrame(matrix.toarray()).to_csv(path)),
        (
            "parquet",
            "`to_parquet`",
            narrow,
            lambda matrix, path: pd.DataFrame(matrix.toarray()).add_prefix("x").to_parquet(path),
        ),
    ]:
        ours = functools.partial(cw.export, table, scratch / f"ours.{suffix}", "late")
        yield (
            f"export as {suffix}",
            peer_name,
            lambda table=table, write=write, suffix=suffix: write(encoded(table), scratch / f"a.{suffix}"),
            ours,
        )
    yield (
        "export as json",
        "`to_json`",
        lambda: train.to_json(scratch / "a.json", orient="values"),
        lambda: cw.export(train, scratch / "b.json", "late"),
    )
    for name, path, options in [("Adult", data / "adult.data", {"header": None}), ("MNIST", scratch / "mnist.csv", {})]:
        if not path.exists():
            pd.read_parquet(data / "mnist.parquet")[:20_000].to_csv(path, index=False)
        yield (
            f"read {name} as CSV",
            "`dd.read_csv`",
            lambda path=path, options=options: dd.read_csv(path, **options).compute(),
            lambda path=path: cw.read_table(path).compute(),
        )
    script = f"import pandas; print(pandas.read_csv({str(data / 'adult.data')!r}).describe())"
    commands = (
        [sys.executable, "-c", script],
        [Path(sys.executable).with_name("chunkwise"), "describe", data / "adult.data"],
    )
    theirs, ours = (functools.partial(subprocess.run, each, check=True, capture_output=True) for each in commands)
    yield "`chunkwise describe` of Adult, with start-up", "a pandas script", theirs, ours


@table_of
def vectors(data: Path, scratch: Path) -> Iterator[Case]:
    """A million word vectors of 100 dimensions"""
    words, matrix = [f"w{i}" for i in range(10**6)], np.random.default_rng(0).random((10**6, 100), np.float32)
    ours, theirs, path = cw.WordVectors(words, matrix), KeyedVectors(100), scratch / "v.bin"
    theirs.add_vectors(words, matrix)
    yield "`most_similar`", "gensim", lambda: theirs.most_similar("w7"), lambda: ours.most_similar("w7")
    yield (
        "save as binary",
        "gensim",
        lambda: theirs.save_word2vec_format(str(path), binary=True),
        lambda: ours.save_word2vec(path),
    )
    yield (
        "load",
        "gensim",
        lambda: KeyedVectors.load_word2vec_format(path, binary=True),
        lambda: cw.WordVectors.load_word2vec(path),
    )


SECTIONS = [partitions, wide, everyday, vectors]
