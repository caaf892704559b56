"""What a command reads: its files, the options for them, and saved models."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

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


class Input(NamedTuple):
    """The files that a command was given, and how to read them."""

    paths: Sequence[str]
    options: dict[str, Any]

    def read_table(self, like: Any = None) -> Any:
        from ..files.reading_tables import read_table

        self.check_visible()
        options = dict(self.options)
        options["format"] = options.pop("input_format", None)
        if "names" in options:
            options["names"] = [name.strip() for name in options["names"].split(",")]
        if "types" in options:
            options["types"] = dict(pair.rpartition("=")[::2] for pair in options["types"])
        try:
            return read_table(self.paths, like=like, **options)
        except ValueError as error:
            raise ValueError(_OPTION.sub(_as_flag, str(error))) from error

    def check_visible(self) -> None:
        from ...ops.formats.extents import find_files
        from ..files.visibility import check_visible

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


def load_as(path: str, ability: str, wanted: str) -> Any:
    from ..files.loading import load

    if not hasattr(type(model := load(path)), ability):
        raise TypeError(f"{path} holds a {type(model).__name__}, not {wanted}.")
    return model
