"""Every example in the manual runs, on small files with the names that it uses."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib import pyplot

from chunkwise.workflows.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```" in page.read_text("utf-8")]
WORDS = ["king", "queen", "man", "woman", "paris", "france", *(f"word{i}" for i in range(20))]


@pytest.fixture
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, n = np.random.default_rng(0), 300
    table = pd.DataFrame(
        {
            "name": [f"p{i}" for i in range(n)],
            "text": [" ".join(random.choice(WORDS, 12)) for _ in range(n)],
            "zip": random.choice([1000, 2000], n),
            "log_years": random.random(n),
            "claims": random.poisson(2, n),
            "label": random.choice(["good", "bad"], n),
        }
    )
    for name in ("reviews", "new", "train", "test", "claims"):
        table.to_csv(f"{name}.csv", index=False)
    table["text"].to_csv("corpus.txt.gz", index=False, header=False)
    Path("questions-words.txt").write_text(": family\nman woman king queen\n")
    Path("wordsim353.tsv").write_text("king\tqueen\t8\nman\twoman\t7\nking\tparis\t2\n")
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, request):
    text, names = page.read_text("utf-8"), {}
    if "scheduler.json" in text:
        address = request.getfixturevalue("shared_client").scheduler.address
        Path("scheduler.json").write_text(f'{{"address": "{address}"}}')
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("job.toml").write_text(code)
        for command in re.findall(r"^chunkwise (.*)", code, re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(command, comments=True))
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert [
        link for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")) if not (page.parent / link).exists()
    ] == []
