"""The options that name columns, and the features that they declare."""

from collections.abc import Collection, Sequence
from typing import Any

import click

ROLES = {"text": "Read as free text.", "categorical": "Read as categories.", "ignore": "Leave out."}


def columns_option(name: str, purpose: str) -> Any:
    return click.option(f"--{name}", metavar="COLUMN", multiple=True, help=f"{purpose} Repeat it, or use commas.")


def split_names(values: Sequence[str], columns: Collection[str] = ()) -> list[str]:
    """The names in such an option's values. That of one of ``columns`` may hold commas itself."""
    return [name for value in values for name in ([value] if value in columns else map(str.strip, value.split(",")))]


def possible_names(values: Sequence[str]) -> set[str]:
    """All that `split_names` could give, whatever the columns."""
    return {*values, *split_names(values)}


def role_options(command: Any) -> Any:
    for role, purpose in reversed(ROLES.items()):
        columns_option(role, purpose)(command)
    return command


def declare(table: Any, text: Sequence[str], categorical: Sequence[str], ignore: Sequence[str]) -> list[Any] | None:
    """The features for the role options, or None to infer all. Columns of nested values are left out."""
    from ...ops.features.values import kind_of
    from ..features import Categorical, Ignore, Ngrams

    roles = [(Ngrams, text), (Categorical, categorical), (Ignore, ignore)]
    declared = [kind(name) for kind, values in roles for name in split_names(values, table.columns)]
    named = {feature.column for feature in declared}
    declared += [Ignore(name) for name in table.columns if name not in named and kind_of(table._meta[name]) == "other"]
    return [..., *declared] if declared else None


def report_left_out(encoder: Any, ignored: Sequence[str]) -> None:
    """Say which columns did not become features, though nobody asked for that."""
    asked = possible_names(ignored)
    for name, role in encoder.describe()["role"].items():
        if role in ("identifier", "ignored") and name not in asked:
            click.echo(f"Left out the column {name!r}, of {'identifiers' if role == 'identifier' else 'nested values'}")
