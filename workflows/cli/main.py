"""The command line. Each command imports the library when it runs, so that ``--help`` is quick."""

import click

from .models import predict, train
from .shared import running, scheduler_option
from .tables import describe, export
from .words import embed, similar


@click.group(
    commands=[describe, export, train, predict, embed, similar],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="chunkwise")
def main() -> None:
    """Fast machine learning on text, categories and numbers."""


@main.command()
@scheduler_option
def demo(scheduler: str | None) -> None:
    """Learn word vectors from the installed libraries' docstrings, and show some."""
    from .demo import run_demo

    with running(scheduler):
        run_demo()
