"""Reading, encoding and exporting tables, beside Dask and scikit-learn."""

import time
from collections.abc import Iterator
from pathlib import Path

import dask
import dask.dataframe as dd
import flights
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from measure import HEADER, Table, isolated, peak_bytes, race, ratio_row
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

import chunkwise as cw

BUDGET = 2**28


def encoding(data: Path, scratch: Path) -> Iterator[Table]:
    """Fit and transform"""
    yield Table(HEADER, [*_encode_flights(data), *_encode_texts(data)])


def _encode_flights(data: Path) -> Iterator[list[str]]:
    train = flights.split(data)[0].drop(columns="late")
    for name, table in {"flights": train, "flights x 10": flights.repeated(train, 10)}.items():
        (theirs, expected), (ours, matrix) = race(
            lambda table=table: flights.column_transformer().fit_transform(table),
            lambda table=table: cw.FeatureEncoder().fit_transform(table),
        )
        assert matrix.shape == expected.shape
        yield ratio_row(name, "`ColumnTransformer`", theirs, ours)


def _encode_texts(data: Path) -> Iterator[list[str]]:
    news = pd.read_parquet(data / "reuters.parquet")
    words = {"token_pattern": TfidfVectorizer().token_pattern}
    for name, options in {
        "words": words,
        "word 1- and 2-grams": words | {"ngram_range": (1, 2)},
        "character 3-grams": {"analyzer": "char", "ngram_range": (3, 3)},
    }.items():
        (theirs, expected), (ours, matrix) = race(
            lambda options=options: TfidfVectorizer(**options).fit_transform(news["text"]),
            lambda options=options: cw.FeatureEncoder([cw.Ngrams("text", **options)], sparse=True).fit_transform(news),
        )
        assert abs(matrix - expected).max() < 1e-12
        yield ratio_row(f"Reuters TF-IDF, {name}", "`TfidfVectorizer`", theirs, ours)


def exporting(data: Path, scratch: Path) -> Iterator[Table]:
    """Export"""
    train = flights.split(data)[0]
    matrix = flights.column_transformer().fit_transform(train)
    (theirs, _), (ours, _) = race(
        lambda: dump_svmlight_file(matrix, train["late"], str(scratch / "theirs.libsvm")),
        lambda: cw.export(train, scratch / "ours.libsvm", "late"),
    )
    yield Table(HEADER, [ratio_row("flights as libsvm", "`dump_svmlight_file`", theirs, ours)])


def reading(data: Path, scratch: Path) -> Iterator[Table]:
    """Read a CSV file"""
    rows = []
    for times in (1, 10):
        path = _flights_csv(data, scratch, times)
        (theirs, expected), (ours, table) = race(
            lambda path=path: dd.read_csv(path, assume_missing=True).compute(),
            lambda path=path: cw.read_table(path).compute(),
        )
        assert table.shape == expected.shape
        rows.append(
            ratio_row(f"all of flights x {times}, {path.stat().st_size / 1e6:.0f} MB", "`dd.read_csv`", theirs, ours)
        )
    yield Table(HEADER, rows)


def memory(data: Path, scratch: Path) -> Iterator[Table]:
    """A table four times the memory budget"""
    small, large = (_flights_csv(data, scratch, times) for times in (1, 36))
    header = ["task", "file, MB", "budget, MB", "peak above an idle process, MB", "s"]
    rows = []
    for task in ("describe", "export"):
        growth, seconds = isolated(_within_budget, task, small, large)
        rows.append([task, *(f"{size / 1e6:.0f}" for size in (large.stat().st_size, BUDGET, growth)), f"{seconds:.1f}"])
    yield Table(header, rows)


def _within_budget(task: str, small: Path, large: Path) -> tuple[int, float]:
    def run(path: Path) -> None:
        table = cw.read_table(path)
        if task == "describe":
            cw.FeatureEncoder().fit(table).describe()
        else:
            cw.export(table, path.with_suffix(".libsvm"), "arr_delay").files[0].unlink()

    with dask.config.set({"chunkwise.memory-budget": BUDGET}):
        pd.read_csv(small, nrows=100).to_csv(tiny := small.with_name("tiny.csv"), index=False)
        run(tiny)  # Loads the libraries and kernels.
        idle, began = peak_bytes(), time.perf_counter()
        run(large)
    return peak_bytes() - idle, time.perf_counter() - began


def _flights_csv(data: Path, scratch: Path, times: int) -> Path:
    if not (path := scratch / f"flights{times}.csv").exists():
        table = pa.Table.from_pandas(pd.read_parquet(data / "flights.parquet"))
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.concat_tables([table] * times), path, options)
    return path


SECTIONS = [encoding, exporting, reading, memory]
