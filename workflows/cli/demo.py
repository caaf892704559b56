"""The demo: word vectors from the docstrings of libraries that are installed anyway."""

import importlib.util
import re
import time
from pathlib import Path

import click
import dask.dataframe as dd
import pandas as pd

from ..word2vec import Word2Vec

LIBRARIES = ["numpy", "scipy", "pandas", "sklearn"]
QUERIES = ["mean", "matrix", "classifier", "timezone", "fourier", "csv"]
_DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)


def run_demo() -> None:
    frame = dd.from_map(
        read_docstrings, LIBRARIES, meta=pd.DataFrame({"library": [], "text": []}, dtype="str")
    ).persist()
    sizes = frame["library"].value_counts().compute()
    click.echo("Paragraphs of docstrings: " + ", ".join(f"{name} {sizes[name]:,}" for name in LIBRARIES))
    began = time.monotonic()
    model = Word2Vec(epochs=15, token_pattern=r"[a-z]{2,}", random_state=0).fit(frame["text"])
    seconds = time.monotonic() - began
    click.echo(f"Learned {len(model.vectors_):,} words from {model.counts_.sum():,} tokens in {seconds:.1f} s\n")
    for word in QUERIES:
        click.echo(f"{word:>12}: {', '.join(model.vectors_.most_similar(word, topn=7).index)}")


def read_docstrings(library: str) -> pd.DataFrame:
    """The distinct paragraphs of prose, read from the source so that nothing need be imported."""
    spec = importlib.util.find_spec(library)
    assert spec is not None and spec.origin is not None  # noqa: PT018
    root = Path(spec.origin).parent
    sources = (path for path in sorted(root.rglob("*.py")) if "tests" not in path.relative_to(root).parts)
    docstrings = (text for path in sources for text in _DOCSTRING.findall(path.read_text("utf-8")))
    paragraphs = (paragraph for text in docstrings for paragraph in text.split("\n\n") if ">>>" not in paragraph)
    return pd.DataFrame({"library": library, "text": list(dict.fromkeys(paragraphs))})
