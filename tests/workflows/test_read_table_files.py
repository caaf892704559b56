"""Formats, folders, compression and partitions."""

import datetime
import decimal
import gzip
import json

import dask
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import chunkwise as cw
from chunkwise.ops.tables import blocks, text_pieces

ROWS = 3000
TABLE = pd.DataFrame(
    {
        "n": np.arange(ROWS),
        "late": [*range(ROWS - 1), 0.5],
        "text": [f'line {i}\n"and", more\n' for i in range(ROWS)],
    }
)


def save(path):
    if ".parquet" in path.name:
        TABLE.to_parquet(path, row_group_size=200)
    elif ".jsonl" in path.name:
        TABLE.to_json(path, orient="records", lines=True)
    else:
        TABLE.to_csv(path, index=False, float_format="%g")
    return path


def save_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.csv.zip", "a.jsonl", "a.jsonl.bz2", "a.parquet"])
def test_a_large_file_is_read_in_partitions_of_like_dtypes(any_scheduler, tmp_path, name):
    table = cw.read_table(save(tmp_path / name), blocksize=15_000)
    assert table.npartitions > 4
    assert_frame_equal(table.compute(), TABLE)
    assert_frame_equal(table.partitions[0].compute().iloc[:1], TABLE.iloc[:1])
    assert_frame_equal(table[["text", "n"]].compute(), TABLE[["text", "n"]])
    assert table.loc[2500, "n"].compute().item() == 2500
    assert len(table) == ROWS


def test_a_compressed_file_is_unpacked_once(tmp_path, monkeypatch):
    opened, reading = [], blocks.reading
    monkeypatch.setattr(blocks, "reading", lambda source: opened.append(source) or reading(source))
    table = cw.read_table(save(tmp_path / "a.csv.gz"), blocksize=5000)
    assert len(table.compute()) == ROWS
    assert table.npartitions > 10
    assert len(opened) == 2  # Once for the sample, and once in full.


def test_only_the_selected_columns_are_parsed(tmp_path, monkeypatch):
    table, parsed, parse = cw.read_table(save(tmp_path / "a.csv")), [], text_pieces.parse
    monkeypatch.setattr(text_pieces, "parse", lambda cells, how: parsed.append(how.kind) or parse(cells, how))
    assert table["n"].sum().compute() == ROWS * (ROWS - 1) // 2
    assert parsed == ["integer"]


def test_partitions_shrink_for_more_cores_and_for_a_small_budget(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n" + "1,some words\n" * 300_000)
    with dask.config.set(num_workers=4):
        assert cw.read_table(path).npartitions == 4
        with dask.config.set({"chunkwise.memory-budget": "8MB"}):
            assert cw.read_table(path).memory_usage_per_partition(deep=True).max().compute() < 8e6 / 4 / 4


def test_a_folder_of_dialects_is_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,day\n1,2024-01-02\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"day;x\n13.01.2024;2,5\n"))
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "c.csv").write_text("x;day\n1.200;03.01.2024\n")
    for name, text in {"_SUCCESS": "done", ".a.csv.crc": "x", "empty.csv": "", "header.csv": "x,day\n"}.items():
        (tmp_path / name).write_text(text)
    days = np.array(["2024-01-02", "2024-01-13", "2024-01-03"], "datetime64[us]")
    for paths in (tmp_path, tmp_path / "*"):
        assert_frame_equal(cw.read_table(paths).compute(), pd.DataFrame({"x": [1, 2.5, 1200], "day": days}))


@pytest.mark.parametrize(("name", "message"), [("b.csv", r"b.csv and .*a.csv.*\['y', 'z'\]"), ("b.jsonl", "in format")])
def test_files_that_differ_are_named(tmp_path, name, message):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / name).write_text("x,z\n1,2\n")
    with pytest.raises(ValueError, match=message):
        cw.read_table(tmp_path)


def test_a_url_is_read_through_fsspec():
    with fsspec.open("memory://tables/a.tsv.gz", "wt", compression="gzip") as file:
        file.write("a\tb\n1\tx\n")
    assert cw.read_table("memory://tables").compute().to_dict("list") == {"a": [1], "b": ["x"]}


def test_a_header_alone_gives_no_rows(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n")
    assert cw.read_table(path).compute().to_dict("list") == {"a": [], "b": []}


def test_a_file_that_changes_after_the_check_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n1,2\n3,4\n")
    table = cw.read_table(path)
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="has changed"):
        table.compute()


@pytest.mark.parametrize("blocksize", [None, 1])
@pytest.mark.parametrize(
    ("values", "expected", "dtype"),
    [
        ([1, 2.5, "NA", None], [1, 2.5, None, None], "float64"),
        ([1, 1.0, True, "x"], ["1", "1.0", "true", "x"], "str"),
        (["1", "2"], ["1", "2"], "str"),
        ([1, "2"], [1, 2], "int64"),
        ([True, None], [True, None], "boolean"),
        ([2**53 + 1, None], [2**53 + 1, None], "Int64"),
        ([1, 2**64 + 1], ["1", "18446744073709551617"], "str"),
        (["2024-01-02", None], ["2024-01-02", None], "datetime64[us]"),
        (["2024-01-02", "soon"], ["2024-01-02", "soon"], "str"),
        ([[], None, ["2024-01-02"]], [[], None, ["2024-01-02"]], pd.ArrowDtype(pa.list_(pa.string()))),
        ([[None, 1], [0.5]], [[None, 1], [0.5]], pd.ArrowDtype(pa.list_(pa.float64()))),
        ([[1], ["a"], 2], ["[1]", '["a"]', "2"], "str"),
        ([{"a": 1}, {"b": 2}], [{"a": 1}, {"b": 2}], pd.ArrowDtype(pa.struct({"a": pa.int64(), "b": pa.int64()}))),
    ],
)
def test_a_json_key_takes_the_type_that_fits_every_value(tmp_path, values, expected, dtype, blocksize):
    path = save_records(tmp_path / "a.jsonl", [{"x": value} for value in values])
    assert_frame_equal(
        cw.read_table(path, blocksize=blocksize).compute(), pd.DataFrame({"x": pd.array(expected, dtype)})
    )


def test_a_json_key_may_first_appear_late(tmp_path):
    path = save_records(tmp_path / "a.jsonl", [{"a": 1}, {}, {"b": "x", "a": 3}])
    expected = pd.DataFrame({"a": [1, None, 3], "b": [None, None, "x"]})
    assert_frame_equal(cw.read_table(path, blocksize=1).compute(), expected)


@pytest.mark.parametrize("line", ['{"a": ', "[1]", "null"])
@pytest.mark.parametrize("blocksize", [None, 1])
def test_a_line_that_is_no_json_object_is_named(tmp_path, line, blocksize):
    (path := tmp_path / "a.jsonl").write_text(f'{{"a": 1}}\n\n{line}\n')
    with pytest.raises(ValueError, match=r"a\.jsonl, line 3: .* is not a JSON object"):
        cw.read_table(path, blocksize=blocksize)


@pytest.mark.parametrize("statistics", [True, False])
def test_parquet_types_are_the_same_in_every_row_group(tmp_path, statistics):
    columns = {
        "small": pa.array([1, None], pa.int32()),
        "long": [2**53 + 1, None],
        "flag": [True, None],
        "level": pa.array(["a", "b"]).dictionary_encode(),
        "day": [datetime.date(2024, 1, 2), None],
        "cost": [decimal.Decimal("1.50"), None],
        "tokens": [["a", "b"], []],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=1, write_statistics=statistics)
    table = cw.read_table(tmp_path, blocksize=1)
    dtypes = ["float64", "Int64", "boolean", "str", "datetime64[us]", "float64", "list<element: string>[pyarrow]"]
    assert table.dtypes.astype(str).tolist() == (first := table.partitions[0].compute()).dtypes.astype(str).tolist()
    assert first.dtypes.astype(str).tolist() == dtypes
    assert first.iloc[0].tolist() == [1, 2**53 + 1, True, "a", pd.Timestamp("2024-01-02"), 1.5, ["a", "b"]]


def test_parquet_folders_named_by_a_column_give_it_back(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5], "year": [2013, 2014], "code": ["007", "a b"]})
    frame.set_axis([5, 3]).to_parquet(tmp_path, partition_cols=["year", "code"])
    assert_frame_equal(cw.read_table(tmp_path).compute(), frame)
    assert cw.read_table(tmp_path)["year"].compute().tolist() == [2013, 2014]


def test_one_huge_row_group_is_sliced(tmp_path):
    pq.write_table(pa.table({"n": range(50_001), "pair": [[i, i] for i in range(50_001)]}), tmp_path / "a.parquet")
    table = cw.read_table(tmp_path, blocksize="100kB")
    assert table.npartitions > 2
    assert table["n"].compute().tolist() == table["pair"].compute().list[1].tolist() == list(range(50_001))


def test_parquet_refuses_options_for_text(tmp_path):
    with pytest.raises(ValueError, match="no use for delimiter"):
        cw.read_table(save(tmp_path / "a.parquet"), delimiter=";")


def test_narrow_numbers_need_fewer_partitions(tmp_path):
    for dtype in ("uint8", "int64"):
        pd.DataFrame(np.zeros((50_000, 2), dtype), columns=["a", "b"]).to_parquet(tmp_path / f"{dtype}.parquet")
    narrow, wide = (cw.read_table(tmp_path / f"{dtype}.parquet", blocksize="100kB") for dtype in ("uint8", "int64"))
    assert narrow.npartitions == 1 < wide.npartitions
