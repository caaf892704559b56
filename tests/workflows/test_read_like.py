"""New rows are read as the training set was, whatever other rows their file has."""

from pathlib import Path

import pandas as pd
import pytest

import chunkwise as cw

EUROPEAN = "c;x\n1.200,5;0,5\n2.400;1,5\n900;2\n"
STORED = Path(__file__).with_name("stored")


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.csv", **options):
        (tmp_path / name).write_text(text)
        return cw.read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("training", "options", "new", "expected"),
    [
        ("c\n1\n2\n3+\nNone\n", {"header": True}, "c\n1\nNone\n", ["1", "None"]),
        ("c,x\n03/25/2024,1\nunknown,2\n", {}, "c\n03/25/2024\n", ["03/25/2024"]),
        ("c\n1.50\n", {"types": {"c": "text"}}, "c\n1.50\n", ["1.50"]),
        ("c\n1\n2\n", {}, "c\nNA\n", [None]),
        ("c\n1\n-999\n", {"missing": "-999"}, "c\n-999\n2\n", [None, 2]),
        ("c\n25/03/2024\n", {}, "c\n03/04/2024\n", [pd.Timestamp("2024-04-03")]),
        ("c\n25/03/2024\n", {}, "c\n03/25/2024\n", [pd.Timestamp("2024-03-25")]),
        ("c\n1\n", {}, "c,unused\n1,03/04/2024\n", [1]),
        (EUROPEAN, {}, "c\n2.400\n", [2400]),
        (EUROPEAN, {}, "c;x\n2.400;\n", [2400]),
        (EUROPEAN, {}, "c\tfee\n2.125\t0.5\n", [2.125]),
        ("c;x\n900;0,5\n", {}, "c\n2.400\n", [2400]),
        (EUROPEAN, {}, "c;x\n2.400;0.5\n", [2.4]),
        (EUROPEAN, {}, "c,x\n2.400,2\n", [2.4]),
    ],
)
def test_a_saved_encoder_knows_how_its_table_was_read(read, tmp_path, training, options, new, expected):
    cw.FeatureEncoder().fit(read(training, **options)).save(tmp_path / "e.cw")
    found = read(new, "new.csv", header=True, like=cw.load(tmp_path / "e.cw"))["c"].compute()
    assert [None if pd.isna(value) else value for value in found] == expected


def test_options_win_and_other_formats_take_only_what_they_can_use(read, tmp_path):
    like = read("c;t\n1.200,5;a\n", missing="-9")
    found = read("c;t\n2.400;7\n", "b.csv", like=like, decimal=".", types={"t": "integer"})
    assert found.compute().to_dict("records") == [{"c": 2.4, "t": 7}]
    found = read('{"c": 2.125, "t": 7}\n{"c": "NA", "t": 8}\n', "b.jsonl", like=like).compute()
    assert found.iloc[0].tolist() == [2.125, "7"]
    pd.DataFrame({"c": [-9]}).to_parquet(tmp_path / "b.parquet")
    assert cw.read_table(tmp_path / "b.parquet", like=like)["c"].compute().tolist() == [-9]


@pytest.mark.parametrize(
    "change",
    [lambda table: table[table["x"] > 0].assign(z=1).drop(columns="x").persist(), lambda table: table.compute()],
)
def test_the_customs_outlast_work_on_the_frame(read, change):
    encoder = cw.FeatureEncoder().fit(change(read(EUROPEAN)))
    assert read("c\n2.400\n", "b.csv", like=encoder)["c"].compute().tolist() == [2400]


def test_a_file_that_speaks_against_the_training_sets_mark_is_in_doubt(read):
    with pytest.raises(ValueError, match="decimal="):
        read("c;version\n2.400;1.10\n", "b.csv", like=read(EUROPEAN))


def test_a_column_that_the_user_converted_is_no_longer_text(read):
    table = read("area,x\n500 m2,1\n70 m2,2\n", header=True).compute()
    encoder = cw.FeatureEncoder().fit(table.assign(area=table["area"].str.removesuffix(" m2").astype(float)))
    assert read("area;x\n2.400;1,5\n", "b.csv", like=encoder)["area"].compute().tolist() == [2400]


def test_only_the_models_columns_inherit_its_markers(read):
    found = read("c,id\n0,0\n1,999\n", "b.csv", like=read("c\n0\n5\n", missing=["0", "999"])).compute()
    assert (found["c"].isna().tolist(), found["id"].tolist()) == ([True, False], [0, 999])


def test_files_written_from_the_frame_tell_nothing_of_dropped_columns(read, tmp_path):
    read("x,diagnosis\n1,a\n2,SECRET\n", missing="SECRET")[["x"]].compute().to_parquet(tmp_path / "x.parquet")
    assert not any(word in (tmp_path / "x.parquet").read_bytes() for word in (b"diagnosis", b"SECRET"))


def test_any_frame_shows_which_columns_are_text(read):
    table = pd.DataFrame({"c": ["1", "3+"], "day": ["2024-03-14", "2024-03-15"]})
    found = read("c,day\n1,14 Mar 2024\n", like=cw.FeatureEncoder().fit(table)).compute()
    assert found.iloc[0].tolist() == ["1", pd.Timestamp("2024-03-14")]


def test_doubt_in_a_column_that_is_used_is_still_an_error(read):
    with pytest.raises(ValueError, match="day_first"):
        read("c\n03/04/2024\n", "b.csv", like=read("c\n2024-03-14\n"))
    with pytest.raises(TypeError, match="like must be"):
        read("c\n1\n", like="model.cw")


def test_a_file_of_format_2_still_opens_with_its_customs(read):
    model = cw.load(STORED / "format2.glm")
    assert model.predict(read("c\n2.400\n", like=model)).compute().tolist() == pytest.approx([24])


def test_an_older_model_still_tells_which_columns_it_needs(read):
    found = read("unused,n\n03/04/2024,1\n", like=cw.load(STORED / "format1.glm")).compute()
    assert found.iloc[0].tolist() == ["03/04/2024", 1]
