"""Delimited text as people save it."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import chunkwise as cw

CLEAN = "id,country,price,day\n007,NA,1234.5,2024-03-14\n008,DE,-2.25,2024-04-03\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008"],
        "country": ["NA", "DE"],
        "price": [1234.5, -2.25],
        "day": np.array(["2024-03-14", "2024-04-03"], "datetime64[us]"),
    }
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        table = cw.read_table(path, **options)
        frame = table.compute()
        assert table.dtypes.equals(frame.dtypes)
        return frame

    return read


def dated(first, second):
    return CLEAN.replace("2024-03-14", first).replace("2024-04-03", second)


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("2.25", "2,25"),
    "accounting": CLEAN.replace("1234.5", '"1,234.50"').replace("-2.25", "(2.25)"),
    "title": "Sales, by country\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n008", "\n\n  \n,,,\n008") + "\n\n",
    "spaces": CLEAN.replace(",", ", ").replace("DE", '"DE"'),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": CLEAN.replace("\n", ",\n").replace("day,", "day"),
    "day first": dated("14.03.2024", "03.04.2024"),
    "month first": dated("3/14/24", "4/3/24"),
    "month names": dated("14 Mar 2024", '"April 3, 2024"'),
}


@pytest.mark.parametrize("blocksize", [None, 7])
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_an_untidy_file_reads_as_the_clean_one(read, text, blocksize):
    assert_frame_equal(read(text, blocksize=blocksize), EXPECTED)


@pytest.mark.parametrize(
    ("cells", "values", "dtype"),
    [
        (["1", "2", "1.5"], [1, 2, 1.5], "float64"),
        (["1", "2.50", "x"], ["1", "2.50", "x"], "str"),
        (["1", "NA", "007"], ["1", "NA", "007"], "str"),
        (["1", "NA", "?", "null", ""], [1, None, None, None, None], "float64"),
        (["NA", "NA", ""], ["NA", "NA", None], "str"),
        (["", ""], [None, None], "float64"),
        (["+1", "-1", " 2"], [1, -1, 2], "int64"),
        (["1", "0x1F"], ["1", "0x1F"], "str"),
        (["+4930123456"], ["+4930123456"], "str"),
        (["9007199254740993", ""], [9007199254740993, None], "Int64"),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"], "str"),
        (["1", "123456789012345678901"], ["1", "123456789012345678901"], "str"),
        (["1e300", "-inf", "1.200"], [1e300, -np.inf, 1.2], "float64"),
        (["TRUE", "false"], [True, False], "bool"),
        (["true", "NA"], [True, None], "boolean"),
        (["192.168.100.200"], ["192.168.100.200"], "str"),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], "str"),
        (["2024-02-28", "2024-02-31"], ["2024-02-28", "2024-02-31"], "str"),
        (["2024-01-02", "?"], ["2024-01-02", None], "datetime64[us]"),
        (["1/13/2024 12:05 AM", "1/2/2024 1:05:07 pm"], ["2024-01-13 00:05", "2024-01-02 13:05:07"], "datetime64[us]"),
        (["2024-01-02T10:00+05:30", "2024/01/02 4:30 UTC"], ["2024-01-02 04:30"] * 2, "datetime64[us, UTC]"),
    ],
)
@pytest.mark.parametrize("blocksize", [None, 1])
def test_a_column_takes_the_type_that_fits_every_cell(read, cells, values, dtype, blocksize):
    frame = read("n,x\n" + "".join(f"1,{cell}\n" for cell in cells), header=True, blocksize=blocksize)
    pd.testing.assert_series_equal(frame["x"], pd.Series(values, dtype=dtype, name="x"))


@pytest.mark.parametrize(
    ("text", "message", "options", "last"),
    [
        ("n,d\n1,03/04/2024\n", "column 'd': '03/04/2024'.*day_first", {"day_first": True}, pd.Timestamp("2024-04-03")),
        ("n,d\n1,13/04/24\n", "'13/04/24'.*day_first", {"day_first": True}, pd.Timestamp("2024-04-13")),
        ("n;x\n1;1.200\n", "column 'x': '1.200'.*decimal", {"decimal": ","}, 1200),
        ('n,x\n1,"1,200"\n', "column 'x': '1,200'.*decimal", {"decimal": "."}, 1200),
        ("1,5;2,5\n3,5;4,5\n", "could be split.*delimiter", {"delimiter": ";"}, 4.5),
        ("x\n1,5\n2,5\n", "line 1.*delimiter", {"delimiter": ";"}, 2.5),
        ("land,2019,2020\nDE,1,2\n", "line 1.*header=True", {"header": True}, 2),
        ("x,,\ny,1,2\nz,3,4\n", "line 1.*header=False", {"header": False}, 4),
        ("a,x\nb,x\n", "line 1.*header=False", {"header": False}, "x"),
        ("a,b\n1,2,3\n4,5,6\n", "line 1.*skip_rows=1", {"skip_rows": 1}, 6),
        ("a,b\n1,2\nx,y,z\n1,2,3\n4,5,6\n", "line 1.*skip_rows=2", {"skip_rows": 2}, 6),
        ("a,b\nkg,m\n1,2\n", "line 2.*second header", {"skip_rows": 2, "names": ["a", "b"]}, 2),
        ("a,a\n1,2\n", "two columns 'a'.*names", {"names": ["a", "b"]}, 2),
        ('a,b\n1,"x\n2,"y"\n', "line 2.*quote=''", {"quote": ""}, '"y"'),
        ("a,b\n1,café\n".encode("cp1252"), "not utf-8 text.*encoding", {"encoding": "cp1252"}, "café"),
        ("a,b\n1,café\n".encode("utf-16"), "not utf-8 text.*encoding", {"encoding": "utf-16", "blocksize": 3}, "café"),
    ],
)
def test_doubt_names_the_option_that_settles_it(read, text, message, options, last):
    with pytest.raises(ValueError, match=f"a.csv.*{message}"):
        read(text)
    assert read(text, **options).iloc[-1, -1] == last


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.200;2,5\n").iloc[0].tolist() == [1200, 2.5]
    assert read("a;b\n1.200;2.5\n").iloc[0].tolist() == [1.2, 2.5]


@pytest.mark.parametrize("row", ["1,2,3", "1", '1,"open'])
@pytest.mark.parametrize("before", [3, 20_000])
def test_a_ragged_row_is_an_error_that_names_its_line(read, row, before):
    with pytest.raises(ValueError, match=f"a.csv, line {before + 2}: '{row}'"):
        read("a,b\n" + "1,2\n" * before + f"{row}\n", blocksize=30_000)


def test_a_late_byte_in_another_encoding_is_found(read):
    with pytest.raises(ValueError, match=r"a\.csv is not utf-8 text"):
        read(b"a,b\n" + b"1,x\n" * 20_000 + b"1,caf\xe9\n")


def test_quotes_need_not_be_standard(read):
    assert read('a,b\n1,"x\\"y"\n2,"z"\n')["b"].tolist() == ['x"y', "z"]
    assert read('a\tb\n1\t"Hi" he said\n2\tz\n')["b"].tolist() == ['"Hi" he said', "z"]
    assert read('a,b\n1,5" disk\n2,"x\ny"\n', blocksize=2)["b"].tolist() == ['5" disk', "x\ny"]
    assert read("a,b\n'tis,1\ndogs',2\n")["a"].tolist() == ["'tis", "dogs'"]


def test_without_a_header_every_row_is_data(read):
    assert read("x,1\ny,NA\n").columns.tolist() == ["column0", "column1"]
    assert read("x,y\nz,w\n", names=["a", "b"])["a"].tolist() == ["x", "z"]


def test_one_column_may_hold_other_delimiters(read):
    assert read("text\none\ntwo\nthree\na|b|c\n")["text"].tolist() == ["one", "two", "three", "a|b|c"]


def test_types_and_markers_can_be_given(read):
    frame = read("a,b,c\n007,1,?\n8,-999,x\n", types={"a": "integer", "b": "text"}, missing=["-999", "?"])
    assert_frame_equal(frame, pd.DataFrame({"a": [7, 8], "b": ["1", None], "c": [None, "x"]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"price": "integer"}}, "column 'price': '1234.5' is not of the type integer"),
        ({"types": {"cost": "float"}}, "types names.*cost"),
        ({"types": {"price": "double"}}, "Choose from"),
        ({"decimal": ","}, "column 'price': '1234.5'.*decimal=','"),
        ({"header": 0}, "header must be"),
        ({"names": ["a"]}, "4 fields, but names has 1"),
        ({"format": "xlsx"}, "format must be"),
        ({"skip_rows": 9}, "empty below skip_rows"),
    ],
)
def test_options_that_do_not_fit_are_refused(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **options)


@given(
    st.lists(
        st.tuples(st.integers(-(2**63), 2**63 - 1), st.text('aé ,;\t"\n\r\\', min_size=1), st.floats(allow_nan=False)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.integers(5, 200),
)
def test_what_python_writes_comes_back_for_any_block_size(tmp_path_factory, rows, delimiter, quoting, blocksize):
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([("n", "text", "x"), *rows])
    (path := tmp_path_factory.mktemp("table") / "a.csv").write_bytes(text.getvalue().encode())
    frame = cw.read_table(path, decimal=".", blocksize=blocksize).compute()
    assert list(frame.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(("name", "skip"), [("adult.data", 0), ("adult.test", 1)])
def test_adult_equals_pandas_told_its_dialect(shared_data, name, skip):
    names = [f"column{i}" for i in range(15)]
    expected = pd.read_csv(shared_data / name, names=names, skiprows=skip, skipinitialspace=True)
    assert_frame_equal(cw.read_table(shared_data / name).compute(), expected)


def test_h2o_tables_equal_pandas(shared_data):
    for path in shared_data.glob("h2o/*.csv"):
        assert_frame_equal(cw.read_table(path).compute(), pd.read_csv(path))
