"""The command line. Each command imports the library when it runs, so that ``--help`` is quick."""

import gc

import click

from .jobs import run
from .models import predict, train
from .shared import check_model_path, running, scheduler_option
from .tables import describe, export
from .words import embed, similar


@click.group(
    commands=[describe, export, train, predict, embed, similar, run],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="chunkwise")
def main() -> None:
    """Fast machine learning on text, categories and numbers."""


def start() -> None:
    """As a program. The libraries' many objects last to the end, and searching them for cycles takes half a second."""
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()


@main.command()
@click.option("-o", "--output", default="demo.cw", show_default=True, metavar="MODEL", help="The model file to write.")
@scheduler_option
def demo(output: str, scheduler: str | None) -> None:
    """Go from a table of installed docstrings to statistics, word vectors, a classifier and a saved model."""
    from .demo import run_demo

    with running(scheduler):
        check_model_path(output)
        run_demo(output)
