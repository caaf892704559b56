"""The commands. Each imports the library when it runs, so that ``--help`` is quick."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import click

_scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, not on threads.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="chunkwise")
def main() -> None:
    """Fast machine learning on text, categories and numbers."""


@main.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--encoding", default="utf-8", help="Of the input files.  [default: utf-8]")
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
@_scheduler_option
def embed(inputs: tuple[str, ...], output: str, encoding: str, scheduler: str | None, **parameters: Any) -> None:
    """Learn word vectors from text files: paths, globs or URLs, with a sentence or paragraph on each line."""
    from ...ops.formats.files import check_writable
    from ...ops.formats.model_file import is_model_file
    from ...topology.schedulers import connect
    from ..reading import read_text
    from ..word2vec import Word2Vec

    began = time.monotonic()
    with _plain_errors():
        # A slip such as "-o *.txt" must not cost the user a corpus.
        if (target := check_writable(output)).exists() and target.stat().st_size and not is_model_file(target):
            raise FileExistsError(f"{output} exists and is not a model file. Remove it, or choose another name.")
        model = Word2Vec(layout="texts", **{name: value for name, value in parameters.items() if value is not None})
        with connect(scheduler):
            model.fit(read_text(inputs, encoding=encoding))
        model.save(output)
    click.echo(
        f"Saved {output}: {len(model.vectors_):,} words from {model.counts_.sum():,} tokens, "
        f"loss {model.history_['loss'].iloc[-1]:.4f}, {time.monotonic() - began:.1f} s"
    )


@main.command()
@click.argument("model")
@click.argument("word")
@click.option("-n", "--topn", default=10, show_default=True, type=click.IntRange(1))
def similar(model: str, word: str, topn: int) -> None:
    """List the words nearest to WORD, with their cosines."""
    from ..loading import load

    with _plain_errors():
        fitted = load(model, mmap=True)
        neighbours = fitted.vectors_.most_similar(fitted._spelling(word), topn)
    for neighbour, cosine in neighbours.items():
        click.echo(f"{cosine:.3f}\t{neighbour}")


@main.command()
@_scheduler_option
def demo(scheduler: str | None) -> None:
    """Learn word vectors from the installed libraries' docstrings, and show some."""
    from ...topology.schedulers import connect
    from .demo import run_demo

    with _plain_errors(), connect(scheduler):
        run_demo()


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """Bad input ends the command with one line, not a traceback."""
    try:
        yield
    except KeyError as error:
        raise click.ClickException(error.args[0]) from error
    except (ValueError, TypeError, OSError, ImportError) as error:
        raise click.ClickException(str(error)) from error
