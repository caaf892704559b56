"""The command that runs a job file."""

import logging
from pathlib import Path

import click

from .shared import running, scheduler_option


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


@click.command()
@click.argument("job", metavar="JOB.toml", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Only check the file.")
@scheduler_option
def run(job: Path, check: bool, scheduler: str | None) -> None:
    """Run a declared job. Run it again, and it goes on from where it stopped."""
    from ..jobs.journal import log
    from ..jobs.runner import Runner
    from ..jobs.schema import read_job

    handler = _Echo()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.handlers[:], log.propagate = [handler], False
    log.setLevel(logging.INFO)
    with running(connected=False):
        if check:
            read_job(job)
            click.echo(f"{job} is a valid job")
            return
        runner = Runner(job)
        runner.run(scheduler)
    click.echo(f"Finished: see {runner.journal.path}")
