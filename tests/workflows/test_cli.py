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
