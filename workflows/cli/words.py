"""The commands that learn and query word vectors."""

import time
from typing import Any

import click

from .inputs import Input, reads_files
from .shared import check_model_path, running, scheduler_option


@click.command()
@reads_files("INPUT...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--column", metavar="NAME", help="Read the files as a table, and learn from this column.")
@click.option("--vector-size", type=int, help="[default: 100]")
@click.option("--window", type=int, help="The furthest context word.  [default: 5]")
@click.option("--min-count", type=int, help="Drop rarer words.  [default: 5]")
@click.option("--max-vocab-size", type=int, help="Keep only the most frequent words.")
@click.option("--sample", type=float, help="Thin out words more frequent than this.  [default: 0.001]")
@click.option("--epochs", type=int, help="[default: 5]")
@click.option("--architecture", type=click.Choice(["skipgram", "cbow"]), help="[default: skipgram]")
@click.option("--objective", type=click.Choice(["negative", "hierarchical"]), help="[default: negative]")
@click.option("--negative", type=int, help="Noise words for each word.  [default: 5]")
@click.option("--learning-rate", type=float, help="The first rate.")
@click.option("--lowercase/--keep-case", default=True, help="[default: lowercase]")
@click.option("--token-pattern", metavar="REGEX", help="What counts as a word.")
@click.option("--max-time", type=float, metavar="SECONDS", help="Stop training after this long.")
@click.option("--replicas", type=int, help="Copies of the model.  [default: one for each worker]")
@click.option("--shards", type=int, help="Split the model's columns over so many workers.")
@click.option("--deterministic", is_flag=True, help="Depend only on the data, the seed and the replica count.")
@click.option("--checkpoint", metavar="PATH", help="Keep progress in this file, and go on from it.")
@click.option("--n-jobs", type=int, help="Training threads.  [default: all]")
@click.option("--random-state", type=int, help="The seed.")
@scheduler_option
def embed(source: Input, output: str, column: str | None, scheduler: str | None, **parameters: Any) -> None:
    """Learn word vectors from text files: paths, globs or URLs, with a sentence or paragraph on each line."""
    from ..files.reading import read_text
    from ..word2vec import Word2Vec

    if column is None and (unused := source.options.keys() - {"encoding"}):
        raise click.UsageError(f"--{min(unused).replace('_', '-')} is for tables. Name the text with --column.")
    began = time.monotonic()
    with running(scheduler):
        check_model_path(output)
        model = Word2Vec(layout="texts", **{name: value for name, value in parameters.items() if value is not None})
        if column is None:
            source.check_visible()
            model.fit(read_text(source.paths, **source.options))
        else:
            model.fit(_read_column(source, column))
        model.save(output)
    click.echo(
        f"Saved {output}: {len(model.vectors_):,} words from {model.counts_.sum():,} tokens, "
        f"loss {model.history_['loss'].iloc[-1]:.4f}, {time.monotonic() - began:.1f} s"
    )


def _read_column(source: Input, column: str) -> Any:
    from ...ops.features.values import kind_of
    from ...ops.tables.customs import Customs
    from ..inputs.table import Table

    Table.of(table := source.read_table(Customs({column: None}))).require([column])
    if (dtype := table[column].dtype).kind in "fbM" or kind_of(table._meta[column]) == "other":
        raise ValueError(
            f"The column {column!r} holds {dtype}, not text. To take it for text, pass --types {column}=text."
        )
    return table[column]


@click.command()
@click.argument("model")
@click.argument("word")
@click.option("-n", "--topn", default=10, show_default=True, type=click.IntRange(1))
def similar(model: str, word: str, topn: int) -> None:
    """List the words nearest to WORD, with their cosines."""
    with running(connected=False):
        vectors, tokeniser = _open_vectors(model)
        neighbours = vectors.most_similar(next((form for form in tokeniser.forms(word) if form in vectors), word), topn)
    for neighbour, cosine in neighbours.items():
        click.echo(f"{cosine:.3f}\t{neighbour}")


def _open_vectors(path: str) -> tuple[Any, Any]:
    """Without the estimator, whose libraries would triple the time that the command takes."""
    from ...ops.embedding.vectors import WordVectors
    from ...ops.formats.model_file import blaming, read_model
    from ...ops.text.tokeniser import Tokeniser

    kind, fields, arrays = read_model(path, mmap=True)
    if kind != "Word2Vec":
        raise TypeError(f"{path} holds a {kind}, not word vectors.")
    with blaming(path):
        return WordVectors(fields["words"], arrays["input_vectors"]), Tokeniser(bool(fields["parameters"]["lowercase"]))
