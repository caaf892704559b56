"""What every command runs within: a scheduler, a safe place for its model, and errors of one line."""

import contextlib
import signal
import sys
from collections.abc import Iterator

import click

scheduler_option = click.option(
    "--scheduler",
    "--scheduler-file",
    metavar="ADDRESS|FILE",
    help="Run on this Dask scheduler.  [default: that of Dask's configuration, or threads]",
)


def check_model_path(output: str) -> None:
    from ...ops.formats.files import check_writable
    from ...ops.formats.model_file import is_model_file
    from ..files.outputs import check_replaceable, local_path

    check_writable(path := local_path(output))
    check_replaceable(path, "a model file", is_model_file)


def _connect(scheduler: str | None) -> contextlib.AbstractContextManager[None]:
    from ...topology.connecting import connect

    return connect(scheduler)


@contextlib.contextmanager
def running(scheduler: str | None = None, connected: bool = True) -> Iterator[None]:
    """On a scheduler, if there is one. A failure ends the command with one line, not a traceback."""
    from ...topology.termination import Terminated, raising_on_sigterm

    try:
        with raising_on_sigterm(), _connect(scheduler) if connected else contextlib.nullcontext():
            yield
    except Terminated as error:
        click.echo(error, err=True)
        sys.exit(128 + signal.SIGTERM)
    except Exception as error:
        is_plain = isinstance(error, ValueError | TypeError | OSError | ImportError)
        message = error.args[0] if isinstance(error, KeyError) else error if is_plain else repr(error)
        raise click.ClickException(" ".join(str(message).splitlines())) from error
