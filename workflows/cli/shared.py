"""What several commands have in common: options, and errors of one line."""

import contextlib
import functools
import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

scheduler_option = click.option(
    "--scheduler",
    "--scheduler-file",
    metavar="ADDRESS|FILE",
    help="Run on this Dask scheduler.  [default: that of Dask's configuration, or threads]",
)

_READING = {
    "input_format": {"type": click.Choice(["csv", "tsv", "jsonl", "parquet"]), "help": "[default: by the suffix]"},
    "encoding": {"help": "Of the input files.  [default: utf-8]"},
    "delimiter": {"help": "Between fields."},
    "quote": {"help": "Around fields; empty for none."},
    "skip_rows": {"type": int, "help": "Lines above the header."},
    "names": {"metavar": "A,B,...", "help": "Names for all the columns."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "missing": {"metavar": "CELL", "multiple": True, "help": "A cell that stands for a missing value."},
    "types": {"metavar": "COLUMN=TYPE", "multiple": True, "help": "text, integer, float, boolean or date."},
}
_READING_FLAGS = {
    "header": ("--header/--no-header", "Whether the first row names the columns."),
    "day_first": ("--day-first/--month-first", "The order in dates such as 03/04/2024."),
}
_OPTION = re.compile(rf"\b({'|'.join([*_READING, *_READING_FLAGS])})=(\w+|'[^']*')")
_ROLES = {"text": "Read as free text.", "categorical": "Read as categories.", "ignore": "Leave out."}


class Input(NamedTuple):
    """The files that a command was given, and how to read them."""

    paths: Sequence[str]
    options: dict[str, Any]

    def read_table(self) -> Any:
        from ..reading_tables import read_table

        self.check_visible()
        options = dict(self.options)
        options["format"] = options.pop("input_format", None)
        if "names" in options:
            options["names"] = [name.strip() for name in options["names"].split(",")]
        if "types" in options:
            options["types"] = dict(pair.rpartition("=")[::2] for pair in options["types"])
        try:
            return read_table(self.paths, **options)
        except ValueError as error:
            raise ValueError(_OPTION.sub(_as_flag, str(error))) from error

    def check_visible(self) -> None:
        from ...ops.formats.extents import find_files
        from ..reading import check_visible

        check_visible(find_files(self.paths, None, folders=True))

    def check_apart_from(self, output: str, *others: str | None) -> None:
        from ...ops.formats.extents import find_files

        target = Path(output).expanduser()
        if any(Path(other).expanduser().resolve() == target.resolve() for other in others if other):
            raise FileExistsError(f"{output} is named for two things. Choose another name for the output.")
        files = find_files(self.paths, None, folders=True) if target.exists() else []
        if any(Path(file.path).resolve() == target.resolve() for file in files):
            raise FileExistsError(f"{output} is an input. Choose another name for the output.")


def _as_flag(match: re.Match[str]) -> str:
    """An option of ``read_table`` that a message names, as it is typed here."""
    name, value = match.groups()
    if name in _READING_FLAGS:
        return _READING_FLAGS[name][0].split("/")[value == "False"]
    return f"--{name.replace('_', '-')} {value}"


def reads_files(metavar: str) -> Callable[[Any], Any]:
    """Add the input files and the options for reading them. The command gets them all as ``source``."""

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def wrapper(paths: Sequence[str], **values: Any) -> None:
            options = {name: values.pop(name) for name in (*_READING, *_READING_FLAGS)}
            command(Input(paths, {name: value for name, value in options.items() if value not in (None, ())}), **values)

        for flags, purpose in _READING_FLAGS.values():
            click.option(flags, default=None, help=purpose)(wrapper)
        for name, settings in reversed(_READING.items()):
            click.option(f"--{name.replace('_', '-')}", **settings)(wrapper)
        return click.argument("paths", nargs=-1, required=True, metavar=metavar)(wrapper)

    return decorate


def role_options(command: Any) -> Any:
    for role, purpose in reversed(_ROLES.items()):
        click.option(f"--{role}", metavar="COLUMN", multiple=True, help=f"{purpose} Repeat it, or use commas.")(command)
    return command


def declare(table: Any, text: Sequence[str], categorical: Sequence[str], ignore: Sequence[str]) -> list[Any] | None:
    """The features for the role options, or None to infer all. Columns of nested values are left out."""
    from ...ops.features.values import kind_of
    from ..features import Categorical, Ignore, Ngrams

    declared = [
        kind(name)
        for kind, values in [(Ngrams, text), (Categorical, categorical), (Ignore, ignore)]
        for value in values
        for name in ([value] if value in table.columns else map(str.strip, value.split(",")))
    ]
    named = {feature.column for feature in declared}
    declared += [Ignore(name) for name in table.columns if name not in named and kind_of(table._meta[name]) == "other"]
    return [..., *declared] if declared else None


def report_left_out(encoder: Any, ignored: Sequence[str]) -> None:
    """Say which columns did not become features, though nobody asked for that."""
    asked = {name.strip() for value in ignored for name in (value, *value.split(","))}
    for name, role in encoder.describe()["role"].items():
        if role in ("identifier", "ignored") and name not in asked:
            click.echo(f"Left out the column {name!r}, of {'identifiers' if role == 'identifier' else 'nested values'}")


def check_model_path(output: str) -> None:
    """A slip such as ``-o *.txt`` must not cost the user a file."""
    from ...ops.formats.files import check_writable
    from ...ops.formats.model_file import is_model_file

    if (target := check_writable(output)).exists() and target.stat().st_size and not is_model_file(target):
        raise FileExistsError(f"{output} exists and is not a model file. Remove it, or choose another name.")


def load_as(path: str, ability: str, wanted: str, **options: Any) -> Any:
    from ..loading import load

    if not hasattr(type(model := load(path, **options)), ability):
        raise TypeError(f"{path} holds a {type(model).__name__}, not {wanted}.")
    return model


@contextlib.contextmanager
def running(scheduler: str | None = None, connected: bool = True) -> Iterator[None]:
    """On a scheduler, if there is one. A failure ends the command with one line, not a traceback."""
    from ...topology.connecting import connect
    from ...topology.termination import Terminated, raising_on_sigterm

    try:
        with raising_on_sigterm(), connect(scheduler) if connected else contextlib.nullcontext():
            yield
    except Terminated as error:
        click.echo(error, err=True)
        sys.exit(128 + signal.SIGTERM)
    except Exception as error:
        is_plain = isinstance(error, ValueError | TypeError | OSError | ImportError)
        message = error.args[0] if isinstance(error, KeyError) else error if is_plain else repr(error)
        raise click.ClickException(" ".join(str(message).splitlines())) from error
