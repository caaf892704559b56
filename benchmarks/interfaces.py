"""Every feature through every interface, on a tiny input, a usual one, and ten times that."""

import functools
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import pandas as pd
import peers
from measure import Table, ratio, seconds, timed, two_workers
from peers import TARGET

import chunkwise as cw

ROWS = {"census": (1_000, 50_000, 500_000), "news": (100, 5_000, 50_000)}
PARTITIONS = 8
CHUNKWISE = Path(sys.executable).with_name("chunkwise")


class Task(NamedTuple):
    name: str
    source: str  # A key of ROWS.
    peer: str
    theirs: Callable[[Any], Any]
    ours: Callable[[Any], Any]


class Command(NamedTuple):
    line: str
    source: str
    peer: str
    script: Callable[[Path, Path], None]


COMMANDS = [
    Command("describe {source}", "census", "pandas", peers.describe_script),
    Command("export {source} --target rich -o out.libsvm", "census", "scikit-learn", peers.export_script),
    Command("train {source} --target rich -o out.cw", "census", "scikit-learn", peers.train_script),
    Command(
        "train {source} --target rich -o out.cw --model mlp --epochs 1", "census", "scikit-learn", peers.network_script
    ),
    Command("predict linear.cw {source} -o out.csv", "census", "scikit-learn", peers.predict_script),
    Command("run {source}.toml", "census", "scikit-learn", peers.train_script),
    Command("embed {source} --column text -o out.cw --epochs 1", "news", "gensim", peers.embed_script),
    Command("similar words.cw oil", "", "gensim", peers.similar_script),
]
JOB = 'folder = "{folder}"\n[read]\npaths = "{source}"\ntarget = "rich"\n[train]\nmodel = "GLMClassifier"\n[evaluate]\n'


class Gram(cw.FrameTask):
    def start_chunk(self, chunk: Any) -> Any:
        return 0

    def process_batch(self, state: Any, batch: Any) -> Any:
        return state + batch.sparse.T @ batch.sparse


@functools.cache
def sample(data: Path, source: str, n_rows: int) -> pd.DataFrame:
    """Rows drawn with replacement."""
    if source == "news":
        table = pd.read_parquet(data / "reuters.parquet")[["text"]]
    else:
        table = pd.read_csv(data / "adult.data", header=None, skipinitialspace=True).add_prefix("c")
        table[TARGET] = (table.pop("c14") == ">50K").astype(int)
    return table.sample(n_rows, replace=True, random_state=0, ignore_index=True)


@functools.cache
def fit_models(data: Path) -> tuple[Any, Any, Any, Any]:
    """Our linear model and the peer's, and our word vectors and the peer's."""
    census, texts = sample(data, "census", ROWS["census"][1]), sample(data, "news", ROWS["news"][1])["text"]
    linear = cw.GLMClassifier().fit(census, TARGET), peers.logistic(census).fit(census, census[TARGET])
    return *linear, cw.Word2Vec(epochs=1).fit(texts), peers.word2vec(texts).wv


def list_tasks(data: Path, scratch: Path) -> Iterator[Task]:
    linear, pipeline, words, keyed = fit_models(data)
    network = cw.MLPClassifier(epochs=1).fit(few := sample(data, "census", ROWS["census"][1]), TARGET)
    their_network, their_encoder = peers.network(few), peers.encoder(few, dense=True).fit(few)

    def census(name: str, theirs: Any, ours: Any, peer: str = "scikit-learn") -> Task:
        return Task(name, "census", peer, theirs, ours)

    def news(name: str, peer: str, theirs: Any, ours: Any) -> Task:
        return Task(name, "news", peer, lambda table: theirs(table["text"]), ours)

    yield census(
        "describe", lambda t: t.describe(include="all"), lambda t: cw.FeatureEncoder().fit(t).describe(), "pandas"
    )
    yield census(
        "encode", lambda t: peers.encoder(t).fit_transform(t), lambda t: cw.FeatureEncoder().fit_transform(t, TARGET)
    )
    yield census("export", lambda t: peers.libsvm(t, scratch / "a"), lambda t: cw.export(t, scratch / "b.svm", TARGET))
    yield census("a `FrameTask`'s Gram matrix", peers.gram, lambda t: Gram().run(t, TARGET))
    yield census("fit a linear model", peers.glum, lambda t: cw.GLMClassifier().fit(t, TARGET), "glum")
    yield census("predict with a linear model", pipeline.predict_proba, linear.predict_proba)
    yield census("`evaluate`", lambda t: peers.metrics(pipeline, t), lambda t: cw.evaluate(linear, t, TARGET))
    yield census("`cross_validate`", peers.cross_validate, lambda t: cw.cross_validate(cw.GLMClassifier(), t, TARGET))
    yield census(
        "`permutation_importance`",
        lambda t: peers.importance(pipeline, t),
        lambda t: cw.permutation_importance(linear, t, TARGET),
    )
    yield census("`predict_with`", pipeline.predict, lambda t: cw.predict_with(pipeline, t))
    yield census("fit a network", peers.network, lambda t: cw.MLPClassifier(epochs=1, batch_size=128).fit(t, TARGET))
    yield census("predict with a network", lambda t: their_network.predict(their_encoder.transform(t)), network.predict)
    yield census(
        "fit an autoencoder", peers.autoencoder, lambda t: cw.Autoencoder(epochs=1, batch_size=128).fit(t, TARGET)
    )
    yield news("TF-IDF", "scikit-learn", peers.tfidf, cw.FeatureEncoder([cw.Ngrams("text")]).fit_transform)
    yield news("fit word vectors", "gensim", peers.word2vec, lambda t: cw.Word2Vec(epochs=1).fit(t["text"]))
    yield news("mean vectors", "gensim", lambda t: peers.mean_vectors(keyed, t), lambda t: words.transform(t["text"]))


def library(data: Path, scratch: Path) -> Iterator[Table]:
    """From Python"""
    cases = [(task, sample(data, task.source, n)) for task in list_tasks(data, scratch) for n in ROWS[task.source]]
    peer_times = [seconds(task.theirs, table) for task, table in cases]

    def column(hold: Callable[[pd.DataFrame], Any]) -> list[str]:
        held = {key: hold(table) for key, table in {id(table): table for _, table in cases}.items()}
        pairs = zip(cases, peer_times, strict=True)
        return [_ratio(theirs, seconds(_computed, task.ours, held[id(table)])) for (task, table), theirs in pairs]

    columns = [column(pd.DataFrame), column(_partitioned)]
    with two_workers(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        columns.append(column(_partitioned))
    rows = (
        [task.name, f"{len(table):,}", task.peer, f"{theirs:.3g}", *ours]
        for (task, table), theirs, *ours in zip(cases, peer_times, *columns, strict=True)
    )
    yield Table(["task", "rows", "peer", "peer, s", "pandas", "Dask threads", "two workers"], rows)


def _partitioned(table: pd.DataFrame) -> Any:
    return dd.from_pandas(table, npartitions=PARTITIONS).persist()


def _computed(call: Callable[[Any], Any], table: Any) -> Any:
    return result.compute() if dask.is_dask_collection(result := call(table)) else result


def _ratio(theirs: float, ours: float) -> str:
    return f"**{ratio(theirs, ours)}** ({ours:.3g} s)"


def commands(data: Path, scratch: Path) -> Iterator[Table]:
    """From the command line"""
    _write_inputs(data, scratch)

    def row(command: Command, n_rows: int) -> list[str]:
        source = scratch / f"{command.source}{n_rows}.csv"
        theirs = seconds(_run, scratch, sys.executable, peers.__file__, command.script.__name__, source, "peer.out")
        ours = seconds(_run_ours, scratch, command, source)
        return [_label(command), f"{n_rows:,}" if n_rows else "", command.peer, f"{theirs:.3g}", _ratio(theirs, ours)]

    rows = (row(command, n_rows) for command in COMMANDS for n_rows in ROWS.get(command.source, [0]))
    yield Table(["command", "rows", "peer", "its script, s", "chunkwise"], rows)


def first_use(data: Path, scratch: Path) -> Iterator[Table]:
    """The first run of each command, which compiles its kernels"""
    _write_inputs(data, scratch)

    def row(command: Command) -> list[str]:
        source = scratch / f"{command.source}{ROWS.get(command.source, [0])[0]}.csv"
        with tempfile.TemporaryDirectory() as cache:
            runs = [timed(_run_ours, scratch, command, source, NUMBA_CACHE_DIR=cache)[0] for _ in range(2)]
        return [_label(command), *(f"{each:.1f}" for each in runs)]

    help_ = ["`--help`", *(f"{seconds(_run, scratch, CHUNKWISE, '--help'):.2f}" for _ in range(2))]
    yield Table(["command", "with an empty cache, s", "again, s"], [*map(row, COMMANDS), help_])


def _label(command: Command) -> str:
    return f"`{command.line.split()[0]}{' --model mlp' * ('mlp' in command.line)}`"


def _write_inputs(data: Path, scratch: Path) -> None:
    linear, pipeline, words, keyed = fit_models(data)
    linear.save(scratch / "linear.cw")
    (scratch / "linear.pickle").write_bytes(pickle.dumps(pipeline))
    words.save(scratch / "words.cw")
    keyed.save(str(scratch / "words.gensim"))
    for source, sizes in ROWS.items():
        for n_rows in sizes:
            sample(data, source, n_rows).to_csv(scratch / f"{source}{n_rows}.csv", index=False)


def _run_ours(scratch: Path, command: Command, source: Path, **environment: str) -> None:
    with tempfile.TemporaryDirectory() as folder:  # A job that finds its earlier results would do nothing.
        source.with_suffix(".csv.toml").write_text(JOB.format(folder=folder, source=source.name))
        _run(scratch, CHUNKWISE, *command.line.format(source=source.name).split(), **environment)


def _run(folder: Path, *arguments: Any, **environment: str) -> None:
    subprocess.run(arguments, cwd=folder, env=os.environ | environment, check=True, capture_output=True)


SECTIONS = [library, commands, first_use]
