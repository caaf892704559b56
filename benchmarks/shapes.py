"""Shapes that nothing was tuned on, and the unglamorous calls, each beside its natural peer."""

import functools
import os
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import arff
import dask
import dask.bag
import dask.dataframe as dd
import flights
import numpy as np
import pandas as pd
import peers
import scipy.io
from gensim.models import KeyedVectors, Word2Vec
from measure import HEADER, Section, Table, race, ratio_row, two_workers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import chunkwise as cw

Case = tuple[str, str, Callable[[], Any], Callable[[], Any]]  # The task, the peer, its call, and ours.


def _row(task: str, peer: str, *calls: Callable[[], Any]) -> list[str]:
    (theirs, _), (ours, _) = race(*calls)
    return ratio_row(task, peer, theirs, ours)


def table_of(cases: Callable[[Path, Path], Iterator[Case]]) -> Section:
    @functools.wraps(cases)
    def section(data: Path, scratch: Path) -> Iterator[Table]:
        yield Table(HEADER, (_row(*case) for case in cases(data, scratch)))

    return section


@table_of
def partitions(data: Path, scratch: Path) -> Iterator[Case]:
    """Ridge logistic regression on flights without tailnum. The peer gathers the frame into pandas."""
    train = flights.split(data)[0].drop(columns="tailnum")

    def fit_peer(table: dd.DataFrame) -> Any:
        encoder, rows = flights.column_transformer(flights.CATEGORICAL[:-1]), table.compute()
        return make_pipeline(encoder, LogisticRegression(solver="newton-cholesky")).fit(rows, rows["late"])

    def cases(place: str) -> Iterator[Case]:
        for name, table, n in [
            ("one huge partition", flights.repeated(train, 10), 1),
            ("2,000 partitions", train, 2000),
        ]:
            held = dd.from_pandas(table, npartitions=n).persist()
            ours = partial(cw.GLMClassifier().fit, held, "late")
            yield f"{name}, {len(table):,} rows, {place}", "scikit-learn", partial(fit_peer, held), ours

    yield from cases("threads")
    with two_workers(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        yield from cases("two workers")


def encodes(name: str, peer: Any, X: Any, features: Any = None) -> Case:
    ours = partial(cw.FeatureEncoder(features).fit_transform, X)
    return name, f"`{type(peer).__name__}`", partial(peer.fit_transform, X), ours


@table_of
def columns(data: Path, scratch: Path) -> Iterator[Case]:
    """Many columns, many levels, and other text"""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(10_000, 2000))).add_prefix("x")
    y = X.iloc[:, :20].sum(axis=1).to_numpy() + random.normal(size=len(X))
    yield encodes("2,000 numbers: encode", StandardScaler(), X)
    for name, peer, options in [("ridge", Ridge(), {}), ("lasso", Lasso(0.03), {"alpha": 0.03, "l1_ratio": 1})]:
        models = make_pipeline(StandardScaler(), peer), cw.GLMRegressor(**options)
        yield f"2,000 numbers: {name}", f"`{type(peer).__name__}`", *(partial(each.fit, X, y) for each in models)
    yield "2,000 numbers: predict a row", "`Lasso`", *(partial(each.predict, X[:1]) for each in models)
    bases = pd.DataFrame(random.choice(list("acgt"), (3000, 2000))).add_prefix("x").astype("str")
    yield encodes("2,000 categories: encode", OneHotEncoder(), bases)
    levels = pd.DataFrame({"c": pd.Series(random.integers(0, 10**6, 3 * 10**6)).astype("str") + "x"})
    yield encodes("a million levels: encode", OneHotEncoder(), levels)
    news = pd.read_parquet(data / "reuters.parquet")["text"]
    cyrillic = news.str.lower().str.translate({97 + i: 0x430 + i for i in range(26)})
    yield encodes("Cyrillic text: TF-IDF", TfidfVectorizer(), cyrillic, [cw.Ngrams("text")])
    unspaced = news.str.lower().str.translate({32: None} | {97 + i: 0x4E00 + 77 * i for i in range(26)})
    pairs = {"analyzer": "char", "ngram_range": (1, 2)}
    yield encodes("Han characters and pairs: TF-IDF", TfidfVectorizer(**pairs), unspaced, [cw.Ngrams("text", **pairs)])
    words = news.str.split().explode().to_numpy()[:900_000].reshape(-1, 3)
    short = pd.Series(map(" ".join, words), dtype="str", name="text")
    yield encodes("rows of three words: TF-IDF", TfidfVectorizer(), short, [cw.Ngrams("text")])
    ours = partial(cw.Word2Vec(epochs=1).fit, cyrillic)
    yield "Cyrillic text: word vectors", "gensim", partial(peers.word2vec, cyrillic), ours


@table_of
def files(data: Path, scratch: Path) -> Iterator[Case]:
    """Reading and exporting"""
    digits = pd.read_parquet(data / "mnist.parquet")
    digits[:20_000].to_csv(scratch / "mnist.csv", index=False)
    pd.read_parquet(data / "reuters.parquet").to_csv(scratch / "reuters.csv", index=False)
    train = flights.split(data)[0].drop(columns="tailnum")
    train.to_json(scratch / "flights.jsonl", orient="records", lines=True)
    for name, path, peer, options in [
        ("Adult as CSV", data / "adult.data", dd.read_csv, {"header": None}),
        ("MNIST as CSV", scratch / "mnist.csv", dd.read_csv, {}),
        ("Reuters as CSV", scratch / "reuters.csv", dd.read_csv, {}),
        ("flights as JSON Lines", scratch / "flights.jsonl", dd.read_json, {"lines": True}),
        ("flights as Parquet", data / "flights.parquet", dd.read_parquet, {}),
        ("MNIST as Parquet", data / "mnist.parquet", dd.read_parquet, {}),
    ]:
        calls = partial(_read, peer, path, **options), partial(_read, cw.read_table, path)
        yield f"read {name}", f"`dd.{peer.__name__}`", *calls
    calls = (partial(_read, read, data / "corpus.txt.gz") for read in (dask.bag.read_text, cw.read_text))
    yield "read the corpus, gzipped", "`dask.bag.read_text`", *calls

    def export_peer(table: pd.DataFrame, write: Callable[[Any, Path], Any]) -> None:
        write(flights.column_transformer(flights.CATEGORICAL[:-1]).fit_transform(table), scratch / "theirs")

    def as_frame(matrix: Any) -> pd.DataFrame:
        return pd.DataFrame(matrix.toarray()).add_prefix("x")

    def write_arff(matrix: Any, path: Path) -> None:
        attributes = [(f"x{j}", "NUMERIC") for j in range(matrix.shape[1])]
        path.write_text(arff.dumps({"relation": "flights", "attributes": attributes, "data": matrix.tocoo()}))

    for suffix, peer, table, write in [
        ("mtx", "`scipy.io.mmwrite`", train, lambda matrix, path: scipy.io.mmwrite(path, matrix)),
        ("arff", "liac-arff", train[:30_000], write_arff),
        ("csv", "`to_csv`", train[:30_000], lambda matrix, path: as_frame(matrix).to_csv(path)),
        ("parquet", "`to_parquet`", train, lambda matrix, path: as_frame(matrix).to_parquet(path)),
    ]:
        ours = partial(cw.export, table, scratch / f"ours.{suffix}", "late")
        yield f"export as {suffix}", peer, partial(export_peer, table, write), ours
    theirs = partial(train.to_json, scratch / "theirs", orient="values")
    yield "export as json", "`to_json`", theirs, partial(cw.export, train, scratch / "ours.json", "late")


def _read(read: Callable[..., Any], path: Path, **options: Any) -> Any:
    return read(str(path), **options).compute(scheduler="threads")


@table_of
def everyday(data: Path, scratch: Path) -> Iterator[Case]:
    """One row or one model at a time"""
    train, test = flights.split(data)
    model, path = cw.GLMClassifier().fit(train, "late"), scratch / "pickle"
    pipeline = make_pipeline(flights.column_transformer(), LogisticRegression(tol=1e-2)).fit(train, train["late"])
    ours = partial(model.save, scratch / "model")
    yield "save a linear model", "pickle", lambda: path.write_bytes(pickle.dumps(pipeline)), ours
    yield "load it", "pickle", lambda: pickle.loads(path.read_bytes()), partial(cw.load, scratch / "model")
    network, peer = cw.MLPClassifier(epochs=0.1).fit(train, "late"), MLPClassifier((200, 200))
    peer.partial_fit(pipeline[0].transform(test[:500]), test["late"][:500], classes=[0, 1])
    models = make_pipeline(pipeline[0], peer), network
    yield "a network predicts a row", "scikit-learn", *(partial(each.predict, test[:1]) for each in models)
    news = pd.read_parquet(data / "reuters.parquet")["text"]
    models = TfidfVectorizer().fit(news), cw.FeatureEncoder([cw.Ngrams("text")]).fit(news)
    yield "TF-IDF of one text", "`TfidfVectorizer`", *(partial(each.transform, news[:1]) for each in models)
    theirs = partial(peers.mean_vectors, peers.word2vec(news[:1000]).wv, news[:1])
    yield "the mean vector of one text", "gensim", theirs, partial(cw.Word2Vec().fit(news[:1000]).transform, news[:1])


def vocabulary(data: Path, scratch: Path) -> Iterator[Table]:
    """A million words, with 100 dimensions"""
    random = np.random.default_rng(0)
    ids = random.permutation(np.append(random.zipf(1.1, 4 * 10**6) % 10**6, np.arange(10**6)))
    (text := scratch / "text").write_text(
        "\n".join(" ".join(f"w{i}" for i in row) for row in ids.reshape(-1, 20).tolist())
    )
    (their_time, theirs), (our_time, ours) = race(
        lambda: Word2Vec(corpus_file=str(text), sg=1, epochs=1, min_count=1, workers=os.cpu_count()),
        lambda: cw.Word2Vec(epochs=1, min_count=1).fit(cw.read_text(text)),
        repeats=1,
    )
    keyed, vectors, paths = theirs.wv, ours.vectors_, [str(scratch / name) for name in ("theirs", "ours", "v.bin")]
    tasks = {
        "save the model": (partial(theirs.save, paths[0]), partial(ours.save, paths[1])),
        "load it": (partial(Word2Vec.load, paths[0]), partial(cw.load, paths[1])),
        "`most_similar`": (partial(keyed.most_similar, "w7"), partial(vectors.most_similar, "w7")),
        "save in word2vec's format": (
            partial(keyed.save_word2vec_format, paths[2], binary=True),
            partial(vectors.save_word2vec, paths[2]),
        ),
        "load that": (
            partial(KeyedVectors.load_word2vec_format, paths[2], binary=True),
            partial(cw.WordVectors.load_word2vec, paths[2]),
        ),
    }
    first = ratio_row("an epoch of 5 million tokens", "gensim", their_time, our_time)
    yield Table(HEADER, [first, *(_row(task, "gensim", *calls) for task, calls in tasks.items())])


SECTIONS = [partitions, columns, files, everyday, vocabulary]
