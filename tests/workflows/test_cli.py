import re

import numpy as np
import pandas as pd
import pytest
import topics
from click.testing import CliRunner

import chunkwise as cw
from chunkwise.workflows.cli.main import main


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_text("\n".join(topics.texts()))


def run(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_embed_then_similar():
    assert "96 words" in run("embed corpus.txt -o m.cw --epochs 1").stdout
    assert run("embed corpus.txt -o m.cw --vector-size 16 --sample 0").exit_code == 0
    assert cw.load("m.cw").vectors_.vector_size == 16
    assert [line.split("\t")[1][:2] for line in run("similar m.cw T3w0 -n 4").stdout.splitlines()] == ["t3"] * 4
    assert run("similar m.cw king").stderr == "Error: 'king' is not in the vocabulary.\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("embed absent.txt -o m.cw", "No file matches absent.txt"),
        ("embed corpus.txt -o absent/m.cw", "no local folder"),
        ("embed corpus.txt -o corpus.txt", "not a model file"),
        ("embed corpus.txt -o m.cw --window 0", "window must be"),
        ("similar corpus.txt king", "not a chunkwise model file"),
        ("similar absent.cw king", "No such file"),
    ],
)
def test_a_mistake_gets_one_line(command, message):
    result = run(command)
    assert result.exit_code == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_the_demo_finds_related_words():
    assert "regressor" in next(line for line in run("demo").stdout.splitlines() if "classifier:" in line)


@pytest.fixture
def shop(tmp_path):
    rows = [
        f"{i},5;0{i % 3};{text};03.04.2024;{'yes' if i % 2 else 'no'}" for i, text in enumerate(topics.texts()[:400])
    ]
    (tmp_path / "shop.csv").write_text("\n".join(["Sales", "price;zip;note;day;label", *rows]))


def test_describe_shows_roles_and_names_the_flag_that_it_needs(shop):
    assert "--day-first or --month-first" in run("describe shop.csv").stderr
    lines = [
        line.split() for line in run("describe shop.csv --day-first --ignore label --text zip").stdout.splitlines()
    ]
    assert [line[:2] for line in lines[1:]] == [
        *[["price", "numeric"], ["zip", "text"], ["note", "text"], ["day", "date"], ["label", "ignored"]]
    ]
    assert (lines[1][4], lines[4][4]) == ("200", "2024-04-03")


def test_export_with_a_saved_encoder(shop, tmp_path):
    options = "--day-first --target label"
    result = run(f"export shop.csv {options} --ignore note,day --categorical zip -o a.csv --save-encoder e.cw")
    assert "Wrote 400 rows" in result.stdout
    assert run(f"export shop.csv {options} --format csv -o b.txt --encoder e.cw").exit_code == 0
    assert (tmp_path / "a.csv").read_text().startswith("price,zip=00,zip=01,zip=02,label\n")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.txt").read_text()
    assert "is an input" in run(f"export *.csv {options} -o shop.csv").stderr
    assert "not word vectors" in run("similar e.cw king").stderr


def test_embed_reads_a_column(shop):
    assert run("embed shop.csv --column note --day-first -o m.cw --sample 0").exit_code == 0
    assert "t3w0" in cw.load("m.cw").vectors_


@pytest.mark.parametrize(
    ("options", "said", "columns"),
    [
        ("--target label", "Classification of 'label'", ["prediction", "probability==1+1", "probability=no"]),
        (
            "--target rooms",
            "Classification of 'rooms': it holds 3",
            ["prediction", *(f"probability={i}" for i in range(3))],
        ),
        (
            "--target price --model mlp --hidden-layer-sizes 16,8 --loss huber --random-state 0",
            "Regression",
            ["prediction"],
        ),
        ("--target rooms --family poisson --alpha search", "Regression", ["prediction"]),
        ("--target price --alpha 0", "Regression of 'price'", ["prediction"]),
    ],
)
def test_train_then_predict(options, said, columns):
    rooms = np.arange(200) % 3
    table = pd.DataFrame({"id": np.arange(200), "rooms": rooms, "price": rooms + np.arange(200) / 1000})
    table.assign(label=np.where(rooms, "=1+1", "no")).to_csv("homes.csv", index=False)
    output = run(f"train homes.csv {options} -o m.cw").stdout
    assert output.startswith(said)
    assert "Left out the column 'id'" in output
    assert float(re.search(r"held-out fifth: .*?(accuracy|r2) ([\d.]+)", output)[2]) > 0.9
    assert [run(f"predict m.cw homes.csv --keep id -o {name}").exit_code for name in ("p.csv", "p.parquet")] == [0, 0]
    expected = cw.load("m.cw").predict(pd.read_csv("homes.csv"))
    assert pd.read_parquet("p.parquet")["prediction"].tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    found = pd.read_csv("p.csv")
    assert found.columns.tolist() == ["id", *columns]
    assert found["prediction"].tolist() == pytest.approx(
        ["'=1+1" if value == "=1+1" else value for value in expected], abs=1e-5
    )


def test_embed_refuses_a_column_of_numbers(shop):
    assert "'price' holds float64, not text" in run("embed shop.csv --column price -o m.cw").stderr


def test_export_replaces_only_an_earlier_export(shop, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    assert "is not an export" in run("export --day-first -o other.csv shop.csv").stderr
    assert (tmp_path / "other.csv").read_text() == "a\n1\n"
    assert [run("export shop.csv --day-first --ignore note -o out.csv").exit_code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("negative", ["({})", "{}-"])
def test_accountants_whole_negatives_do_not_pass_for_categories(tmp_path, negative):
    cells = [negative.format(-n) if n < 0 else str(n) for n in range(-20, 40)]
    (tmp_path / "a.csv").write_text("\n".join(["n", *cells * 5]))
    assert "nearly all of it looks like numbers" in run("describe a.csv --header").stderr
    (tmp_path / "a.csv").write_text("\n".join(["n", *[*map(str, range(60)), "V45"] * 5]))
    assert "categorical" in run("describe a.csv --header").stdout
