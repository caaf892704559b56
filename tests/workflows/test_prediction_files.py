"""What ``chunkwise predict`` reads, writes and refuses to write."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import chunkwise as cw
from chunkwise.workflows.cli.main import main


@pytest.fixture(scope="module")
def model():
    return cw.GLMClassifier().fit(pd.DataFrame({"x": [1, 9] * 5, "y": ["a", "b"] * 5}), "y")


@pytest.fixture(autouse=True)
def files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.cw")
    Path("n.csv").write_text("x,prediction,z\n1,a,1\n9,a,1\n")


def run(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def kept(path="p.csv"):
    return [line.rsplit(",", 3)[0] for line in Path(path).read_text().splitlines()]


def numbers_in(path):
    return [float(cell) for cell in Path(path).read_text().removeprefix("prediction").replace(":", " ").split()]


def test_a_rows_prediction_and_encoding_do_not_depend_on_the_others():
    rows = ["1;1.200,5;1.50;0,5", "3+;900;bad staff;10,5", "None;2.400;1.50;20,5", "1;-999;good food;7,5"]
    Path("all.csv").write_text("\n".join(["c;n;t;y", *rows * 10]))
    Path("some.csv").write_text("\n".join(["c;n;t;y", "None;2.400;1.50;20,5", "1;-999;1.50;7,5"]))
    Path("more.csv").write_text("\n".join([Path("some.csv").read_text(), *rows]))
    options = "all.csv --target y --missing -999 --text t"
    run(f"train {options} -o m.cw")
    run(f"export {options} -o all.libsvm --save-encoder e.cw")
    for command, output in [("predict m.cw", "p.csv"), ("export --encoder e.cw", "o.libsvm")]:
        run(f"{command} more.csv --missing -999 -o {output}")
        expected = numbers_in(output)
        assert run(f"{command} some.csv -o {output}").exit_code == 0
        assert (found := numbers_in(output))
        assert found == pytest.approx(expected[: len(found)], rel=1e-12)


def test_kept_cells_are_neither_blanked_nor_formulas():
    Path("t.csv").write_text("x,y\n1,a\n9,b\n0,a\n")
    Path("n.csv").write_text("x,id\n1,0\n1,-E5\n1,+4930123456\n")
    run("train t.csv --target y --missing 0 -o m.cw")
    run("predict m.cw n.csv --keep id -o p.csv")
    assert kept() == ["id", "0", "'-E5", "'+4930123456"]


def test_kept_columns_are_copied_as_they_stand():
    lines = ["id,v,day,n,note", "12345678901,1.10,03/04/2024,-5,'=1", ',NA,05/06/2024,-0.50,"a, ""b"""']
    Path("n.csv").write_text("\n".join(f"{x},{line}" for x, line in zip("x19", lines, strict=True)).replace("'", ""))
    run("predict m.cw n.csv --keep id,v --keep day,n,note --keep id -o p.csv")
    assert kept() == lines


def test_kept_values_with_types_are_spelled_plainly():
    days = pd.to_datetime(["2024-03-14 00:00", "2024-03-14 10:30"])
    pd.DataFrame({"x": 1, "id": [12345678901, 0.5], "day": days, "tags": [["a"], None]}).to_parquet("n.parquet")
    run("predict m.cw n.parquet --keep id,day,tags -o p.csv")
    assert kept()[1:] == ['12345678901,2024-03-14,"[""a""]"', "0.5,2024-03-14 10:30:00,"]


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.tsv.gz", "p.parquet"])
def test_the_suffix_gives_the_format_and_earlier_predictions_are_replaced(name):
    assert [run(f"predict m.cw n.csv --keep x -o {name}").exit_code for _ in range(2)] == [0, 0]
    found = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, sep="\t" if "tsv" in name else ",")
    assert found[["x", "prediction"]].to_dict("list") == {"x": [1, 9], "prediction": ["a", "b"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o other.csv", "is not a file of predictions"),
        ("-o other", "is not a file of predictions"),
        ("-o other.cw", "cannot be written as .cw"),
        ("-o p.jsonl", "cannot be written as .jsonl"),
        ("-o p.parquet.gz", "Parquet compresses itself"),
        ("-o memory://bucket/p.csv", "Cannot write to the URL"),
        ("-o p.csv --keep prediction", "'prediction' cannot be kept"),
    ],
)
def test_a_refused_output_changes_no_file(model, options, message):
    model.save("other.cw")
    model.save("other")
    Path("other.csv").write_text(Path("n.csv").read_text())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(f"predict m.cw {options} n.csv").stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
