import csv
import json
import os

import arff
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.io
from faults import killing
from hypothesis import given, settings
from sklearn.datasets import load_svmlight_file
from tables import cut, dense, partitionings, shop

import chunkwise as cw

AWKWARD = ["a,b", 'say "hi"', "two\nlines", "it's", "back\\slash", "100%", "{x}", "?", " é 日本 ", "\t\u2028", "=1+1"]


def read_libsvm(path, width):
    return load_svmlight_file(path, n_features=width, zero_based=False)


def read_arff(path, width):
    found = arff.loads(path.read_text(), encode_nominal=True)
    rows = np.array(found["data"], float)
    return rows[:, :width], rows[:, width]


def read_matrixmarket(path, width):
    return scipy.io.mmread(path, spmatrix=False), scipy.io.mmread(f"{path}.target.mtx", spmatrix=False)[:, 0]


def read_frame(path, width):
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    return frame.iloc[:, :width].to_numpy(float), frame.iloc[:, width]


READERS = {"libsvm": read_libsvm, "arff": read_arff, "mtx": read_matrixmarket, "csv": read_frame, "parquet": read_frame}


def read_json(result):
    data, meta = (path.read_text(encoding="utf-8") for path in result.files)
    return [json.loads(line) for line in data.splitlines()], json.loads(meta)


def assert_reads_back(result, table, target):
    kept = table[table[target].notna()]
    matrix, response = READERS[result.files[0].suffix[1:]](result.files[0], result.encoder.info_.n_columns)
    meta = json.loads(result.files[1].read_text(encoding="utf-8"))
    np.testing.assert_array_equal(dense(matrix), dense(result.encoder.transform(kept)))
    labels = response if meta["labels"] is None else np.array(meta["labels"])[np.array(response, int)]
    assert list(labels) == kept[target].tolist()
    assert meta["columns"] == result.encoder.get_feature_names_out().tolist()
    assert (result.n_rows, result.n_skipped) == (len(kept), len(table) - len(kept))


@pytest.mark.parametrize("target", ["label", "price"])
@pytest.mark.parametrize("suffix", READERS)
def test_independent_readers_get_the_matrix_back(tmp_path, any_scheduler, suffix, target):
    table = shop(66).assign(label=AWKWARD * 6, odd=AWKWARD[::-1] * 6)
    result = cw.export(cut(table, [0, 1, 20, 20, 45]), tmp_path / "out" / f"train.{suffix}", target)
    assert_reads_back(result, table, target)
    assert sorted((tmp_path / "out").iterdir()) == sorted(result.files)


@pytest.mark.parametrize("suffix", READERS)
def test_flights_read_back(shared_data, tmp_path, suffix):
    table = pd.read_parquet(shared_data / "flights.parquet")[:30_000].drop(columns=["tailnum", "dest"])
    assert_reads_back(cw.export(table, tmp_path / f"flights.{suffix}", "arr_delay"), table, "arr_delay")


def test_text_stays_text(tmp_path):
    table = pd.DataFrame({"=cmd()": 1.0, "-x": np.arange(11), "c": AWKWARD, "@y": AWKWARD})
    result = cw.export(table, tmp_path / "a.csv", "@y")
    with result.files[0].open(encoding="utf-8", newline="") as file:
        header = next(csv.reader(file))
    assert header == ["'=cmd()", "'-x", *(f"c={level}" for level in sorted(AWKWARD)), "'@y"]
    attributes = arff.loads(cw.export(table, tmp_path / "a.arff", "@y").files[0].read_text())["attributes"]
    assert attributes[-1] == ("@y", sorted(AWKWARD))
    lines, _ = read_json(cw.export(table, tmp_path / "a.json", "@y"))
    assert [(values[2], label) for values, label in lines] == list(zip(AWKWARD, AWKWARD, strict=True))


def test_rows_without_a_target_or_entries_and_with_weights(tmp_path):
    table, features = pd.DataFrame({"x": [0, 2.5], "w": [1, 3]}), [cw.Numeric("x", scaling="none")]

    def lines(name, **options):
        return cw.export(table, tmp_path / name, features=features, **options).files[0].read_text().splitlines()[-2:]

    assert lines("a.libsvm") == ["0", "0 1:2.5"]
    assert lines("a.csv") == ["0", "2.5"]
    assert lines("a.csv", sample_weight="w") == ["0,1", "2.5,3"]
    assert lines("a.arff", sample_weight="w") == ["{},{1}", "{0 2.5},{3}"]


def test_a_suffix_compresses(tmp_path):
    result = cw.export(shop(), tmp_path / "a.csv.gz", "size", features=["price"])
    assert pd.read_csv(result.files[0])["size"].tolist() == shop()["size"].tolist()


def test_a_test_set_uses_the_training_sets_encoder(tmp_path):
    encoder = cw.export(shop(), tmp_path / "train.libsvm", "label").encoder
    test = shop(20, seed=1).assign(label="yes", city="Bern")
    assert_reads_back(cw.export(test, tmp_path / "test.libsvm", "label", encoder=encoder), test, "label")
    with pytest.raises(ValueError, match="label 'maybe' was not in the training set"):
        cw.export(test.assign(label="maybe"), tmp_path / "test.libsvm", "label", encoder=encoder)


def test_dense_json_has_raw_values_and_statistics(tmp_path):
    table = pd.DataFrame({"x": [1.5, None, 3.5], "c": ["a", None, "a"], "b": [True, False, True], "y": list("pqp")})
    table["t"] = ["One two three", None, "one"]
    result = cw.export(table, tmp_path / "set", "y", "json", [..., cw.Ngrams("t", (2, 2))])
    lines, meta = read_json(result)
    assert [path.name for path in result.files] == ["crvd.data.json", "crvd.meta.json"]
    assert lines == [
        [[1.5, "a", True, ["one two", "two three"]], "p"],
        [[0, "", False, []], "q"],
        [[3.5, "a", True, []], "p"],
    ]
    assert [(each["name"], each["kind"], each["datatype"]) for each in meta["features"]] == [
        *[("x", "A", "numeric"), ("c", "A", "nominal"), ("b", "A", "bool"), ("t", "N", "nominal")]
    ]
    numbers = {"isString": False, "stringCounts": {}, "min": 1.5, "max": 3.5, "mean": 2.5, "variance": 2, "n": 2}
    assert meta["featureStats"]["x"] == numbers
    assert meta["targetStats"]["stringCounts"] == {"p": 2, "q": 1}
    assert (meta["linesWritten"], meta["isSequence"], meta["dataFile"]) == (3, False, "crvd.data.json")


def assert_sequences(result, table, group, column, target):
    lines, meta = read_json(result)
    expected = []
    for _, rows in table.groupby(group, sort=False):
        padded = ["", *rows[column].fillna(""), ""]
        expected.append([[padded[i : i + 3] for i in range(len(rows))], rows[target].tolist()])
    assert lines == expected
    lengths = table.groupby(group).size()
    found = [meta[f"sequLengths.{key}"] for key in ("mean", "min", "max", "variance")]
    assert found == pytest.approx([lengths.mean(), lengths.min(), lengths.max(), lengths.var()])
    (window,) = meta["featureInfo"]["attributes"]
    assert (meta["linesWritten"], window["code"], window["from"], window["to"]) == (len(expected), "L", -1, 1)


@settings(max_examples=15)
@given(edges=partitionings(60))
def test_sequences_are_whole_however_they_are_partitioned(tmp_path_factory, edges):
    features, path = [cw.Window("city", -1, 1, within="order")], tmp_path_factory.mktemp("sequences")
    result = cw.export(cut(shop(), edges), path, "label", "json", features, sequence="order")
    assert_sequences(result, shop(), "order", "city", "label")


def test_conll_exports_as_sequences_with_windows(shared_data, tmp_path, client):
    table, features = pd.read_parquet(shared_data / "conll2000.parquet"), [cw.Window("token", -1, 1, within="sentence")]
    result = cw.export(dd.from_pandas(table, npartitions=7), tmp_path, "tag", "json", features, sequence="sentence")
    assert_sequences(result, table, "sentence", "token", "tag")


def test_a_failed_export_leaves_the_old_files(tmp_path):
    result = cw.export(shop(), tmp_path / "a.libsvm", "label")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    broken = shop().assign(price=[1.0] * 59 + [np.inf])
    with pytest.raises(ValueError, match="infinity"):
        cw.export(cut(broken, [20, 40]), tmp_path / "a.libsvm", "label", encoder=result.encoder)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("moment", [("write_part", 3, "FeatureStore"), ("try_to_touch",)])
def test_a_killed_worker_neither_loses_nor_repeats_rows(client, tmp_path, moment):
    table = shop(200)
    with killing(client, tmp_path / "killed", *moment):
        result = cw.export(cut(table, range(20, 200, 20)), tmp_path / "out" / "a.libsvm", "label")
    assert_reads_back(result, table, "label")
    assert sorted((tmp_path / "out").iterdir()) == sorted(result.files)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.txt", {}, "format must be"),
        ("a.libsvm", {"sample_weight": "weight"}, "no place for sample_weight"),
        ("a.csv", {"sequence": "order"}, "no sequences"),
        ("a.csv", {"features": []}, "nothing to export"),
        ("memory://a.csv", {}, "all workers share"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        cw.export(shop(), name, "label", **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_a_worker_cannot_see_is_refused_before_any_work(client, tmp_path, monkeypatch):
    # The workers have another working folder, so for them this relative path leads nowhere.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("chunkwise.workflows.files.exporting.check_writable", lambda path: path)
    monkeypatch.setattr("os.path.abspath", os.path.normpath)
    unreadable = dd.from_map(lambda _: 1 / 0, [0], meta=shop()[["price", "label"]][:0])
    with pytest.raises(ValueError, match="cannot write to"):
        cw.export(unreadable, "out/a.csv", "label")


def test_a_sequence_keeps_its_unlabelled_rows(tmp_path):
    table = pd.DataFrame({"w": list("abc"), "y": ["p", None, "q"], "s": [0, 1, 0]})
    lines, _ = read_json(cw.export(table, tmp_path / "a.jsonl", "y", "json", sequence="s"))
    assert lines == [[[["a"]], ["p"]], [[["b"]], [""]], [[["c"]], ["q"]]]


def test_a_numeric_target_can_be_nominal_and_the_encoders_is_the_default(tmp_path):
    encoder = cw.export(shop(), tmp_path / "a.arff", "size", features=["price", cw.Categorical("size")]).encoder
    found = arff.loads(cw.export(shop()[:1], tmp_path / "b.arff", encoder=encoder).files[0].read_text())
    assert (found["attributes"][-1], found["data"][0][-1]) == (("size", list("12345")), str(shop()["size"][0]))
