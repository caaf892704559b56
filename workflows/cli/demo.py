"""The demo: which library's documentation is a paragraph from?"""

import time

import click
import pandas as pd

from ..encoder import FeatureEncoder
from ..examples import example_table
from ..features import Embedding, Ngrams
from ..files.loading import load
from ..folds import fit_and_measure_fifth
from ..glm import GLMClassifier
from ..inputs.table import Table
from ..word2vec import Word2Vec
from .tables import format_description

QUERIES = ["mean", "matrix", "classifier", "timezone", "fourier", "csv"]
SENTENCES = [
    "Group the rows by the index labels.",
    "Fit the estimator on the training samples.",
    "Design a lowpass filter.",
]


def run_demo(output: str) -> None:
    began = time.monotonic()
    table = example_table().persist()
    click.echo("1. Paragraphs from the docstrings of four installed libraries\n")
    click.echo(format_description(FeatureEncoder().fit(table, "library").describe()))

    words = Word2Vec(50, epochs=15, token_pattern=r"[a-z]{2,}", random_state=0).fit(table["text"])
    click.echo(f"\n2. Vectors for {len(words.vectors_):,} words, from {words.counts_.sum():,} tokens\n")
    for word in QUERIES:
        click.echo(f"{word:>12}: {', '.join(words.vectors_.most_similar(word, topn=7).index)}")

    model = GLMClassifier(
        [Ngrams("text", (1, 2)), Embedding("text", words.vectors_, token_pattern=words.token_pattern), ...]
    )
    scores = fit_and_measure_fifth(model, Table.of(table, "library"))
    click.echo(f"\n3. A classifier of the library, on {model.encoder_.info_.n_columns:,} columns from text and table\n")
    click.echo(f"{scores.confusion_matrix.astype(int)}\n\nAccuracy on a held-out fifth: {scores['accuracy']:.3f}")

    model.save(output)
    new = pd.DataFrame({"text": SENTENCES, "owner": "function", "position": 0, "lines": 1})
    click.echo(f"\n4. Saved {output}, and loaded it again to predict from raw columns\n")
    for sentence, library in zip(SENTENCES, load(output).predict(new), strict=True):
        click.echo(f"{library:>12}: {sentence}")
    click.echo(f"\nAll in {time.monotonic() - began:.1f} s")
