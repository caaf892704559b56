"""The commands that describe and export tables."""

from typing import Any

import click

from .columns import ROLES, declare, report_left_out, role_options
from .inputs import Input, load_as, reads_files
from .shared import check_model_path, running, scheduler_option


@click.command()
@reads_files("TABLE...")
@click.option("--target", metavar="COLUMN", help="Describe the rows in which this column is known.")
@role_options
@scheduler_option
def describe(source: Input, target: str | None, scheduler: str | None, **roles: Any) -> None:
    """Show each column's role and statistics. For text and lists, those are of the lengths."""
    from ..encoder import FeatureEncoder

    with running(scheduler):
        table = source.read_table()
        encoder = FeatureEncoder(declare(table, **roles)).fit(table, target)
    click.echo(format_description(encoder.describe()))


def format_description(description: Any) -> str:
    import pandas as pd

    from ...ops.formats.html import spell_cell

    def spell(value: Any, statistic: str, role: str) -> str:
        if role == "date" and statistic in ("mean", "min", "max") and pd.notna(value):
            return str(pd.Timestamp(round(value * 86400), unit="s")).removesuffix(" 00:00:00")
        return _printable(spell_cell(value))

    rows = [
        {key: spell(value, key, row["role"]) for key, value in row.items()} for row in description.to_dict("records")
    ]
    return pd.DataFrame(rows, pd.Index(map(_printable, description.index))).to_string()


def _printable(text: str) -> str:
    """A terminal would obey control characters."""
    return text if text.isprintable() else repr(text)[1:-1]


@click.command()
@reads_files("TABLE...")
@click.option("-o", "--output", required=True, metavar="PATH", help="The file to write.")
@click.option("--target", metavar="COLUMN")
@click.option(
    "--format", metavar="NAME", help="libsvm, arff, matrixmarket, csv, parquet or json.  [default: by suffix]"
)
@click.option("--sample-weight", metavar="COLUMN")
@click.option("--sequence", metavar="COLUMN", help="For json: runs of equal values here are sequences.")
@click.option("--save-encoder", metavar="FILE", help="Keep the encoder, for a test set.")
@click.option("--encoder", metavar="FILE", help="Use a saved encoder.")
@role_options
@scheduler_option
def export(
    source: Input, output: str, save_encoder: str | None, encoder: str | None, scheduler: str | None, **options: Any
) -> None:
    """Write a table as a training set for other tools."""
    from ..files import exporting

    roles = {role: options.pop(role) for role in ROLES}
    with running(scheduler):
        source.check_apart_from(output, encoder, save_encoder)
        _check_export_path(output, **options)
        if save_encoder:
            check_model_path(save_encoder)
        fitted = load_as(encoder, "describe", "an encoder") if encoder else None
        table = source.read_table(like=fitted)
        features = declare(table, **roles) if fitted is None or any(roles.values()) else None
        result = exporting.export(table, output, features=features, encoder=fitted, **options)
        if save_encoder:
            result.encoder.save(save_encoder)
    if fitted is None:
        report_left_out(result.encoder, roles["ignore"])
    click.echo(f"Wrote {result.n_rows:,} rows to {', '.join(map(str, result.files))}")
    if result.n_skipped:
        click.echo(f"Left out {result.n_skipped:,} rows with a missing target or zero weight")


def _check_export_path(
    output: str, format: str | None, target: str | None, sample_weight: str | None, sequence: str | None
) -> None:
    from ..files.exporting import choose_format
    from ..files.outputs import check_export_paths, local_path

    path = local_path(output)
    check_export_paths(choose_format(format, path, target, bool(sample_weight), sequence).paths(path))
