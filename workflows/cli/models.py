"""The commands that train models on tables and apply them."""

import time
import warnings
from typing import Any

import click

from .columns import ROLES, columns_option, declare, possible_names, report_left_out, role_options, split_names
from .inputs import Input, load_as, reads_files
from .shared import check_model_path, running, scheduler_option

MAX_CLASSES = 20  # A target of whole numbers with no more values than this, each seen often, is taken for labels.


def _parse_alpha(value: str) -> float | str:
    return value if value == "search" else float(value)


def _parse_sizes(value: str) -> tuple[int, ...]:
    return tuple(map(int, value.split(",")))


@click.command()
@reads_files("TABLE...")
@click.option("--target", required=True, metavar="COLUMN")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--model", type=click.Choice(["glm", "mlp"]), default="glm", show_default=True)
@click.option("--task", type=click.Choice(["classification", "regression"]), help="[default: by the target]")
@click.option("--sample-weight", metavar="COLUMN")
@click.option("--offset", metavar="COLUMN")
@click.option("--family", type=click.Choice(["gaussian", "poisson", "gamma", "tweedie"]), help="For a regression.")
@click.option("--power", type=float, help="Of the Tweedie family.  [default: 1.5]")
@click.option("--link", help="[default: by the family]")
@click.option("--alpha", type=_parse_alpha, metavar="NUMBER|search", help="The penalty.  [default: 1 / rows]")
@click.option("--l1-ratio", type=float, help="[default: 0]")
@click.option("--class-weight", type=click.Choice(["balanced"]))
@click.option("--hidden-layer-sizes", type=_parse_sizes, metavar="N,N,...", help="For an MLP.  [default: 200,200]")
@click.option("--loss", type=click.Choice(["squared", "absolute", "huber", "quantile", "poisson"]), help="For an MLP.")
@click.option("--quantile", type=float, help="For that loss.  [default: 0.5]")
@click.option("--epochs", type=float, help="For an MLP.  [default: 10 or more, with early stopping]")
@click.option("--learning-rate", type=float, help="For an MLP.")
@click.option("--hidden-dropout", type=float, help="For an MLP.")
@click.option("--max-time", type=float, metavar="SECONDS", help="For an MLP.")
@click.option("--random-state", type=int, help="The seed.")
@role_options
@scheduler_option
def train(source: Input, target: str, output: str, task: str | None, scheduler: str | None, **options: Any) -> None:
    """Fit a model without a fifth of the rows and score it on those; then fit it on all rows, and save it."""
    from ..inputs.table import Table

    began = time.monotonic()
    roles = {role: options.pop(role) for role in ROLES}
    weight, offset = options.pop("sample_weight"), options.pop("offset")
    options = _with_implied(options)
    with running(scheduler), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        check_model_path(output)
        frame = source.read_table()
        table, features = Table.of(frame, target, weight, offset), declare(frame, **roles)
        task, reason = (task, "as asked") if task else _choose_task(frame, target, features, options, offset)
        click.echo(f"{task.capitalize()} of {target!r}: {reason}")
        model = _make_model(task, features, options, offset)
        held_out = _describe_held_out(model, table, options.get("random_state", 0))
        caught.clear()
        model.fit(table, None).save(output)
    report_left_out(model.encoder_, roles["ignore"])
    _report_fit(model, caught, held_out, output, time.monotonic() - began)


def _with_implied(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, and those that go without saying."""
    given = {name: value for name, value in options.items() if value is not None}
    implied = {"power": {"family": "tweedie"}, "quantile": {"loss": "quantile"}}
    return {name: value for cause in given for name, value in implied.get(cause, {}).items()} | given


def _describe_held_out(model: Any, table: Any, seed: int) -> str:
    from sklearn.base import clone

    from ..folds import fit_and_measure_fifth

    try:
        scores = fit_and_measure_fifth(clone(model), table, seed)
    except ValueError as error:  # Too few rows, perhaps. If it is the data's fault, the full fit will say so.
        return f"no scores. {error}"
    return ", ".join(f"{name} {value:.4g}" for name, value in scores.items())


def _report_fit(model: Any, caught: list[Any], held_out: str, output: str, seconds: float) -> None:
    statistics = model.encoder_._fitted.statistics
    if statistics.n_skipped:
        click.echo(f"Left out {statistics.n_skipped:,} rows with a missing target or zero weight")
    for warning in caught:
        click.echo(f"Warning: {warning.message}", err=True)
    click.echo(f"On a held-out fifth: {held_out}")
    click.echo(
        f"Saved {output}: {type(model).__name__} on {statistics.n_rows:,} rows and {model.encoder_.info_.n_columns:,} "
        f"columns, {seconds:.1f} s"
    )


def _choose_task(frame: Any, target: str, features: Any, options: dict[str, Any], offset: Any) -> tuple[str, str]:
    from ...ops.features.values import kind_of
    from ..features import Categorical

    if named := options.keys() & {"family", "loss"}:
        return "regression", f"a {min(named)} was named"
    if kind_of(frame._meta[target]) != "number" or Categorical(target) in (features or ()):
        return "classification", "it holds labels"
    # Each partition gives only enough values to tell whether there are many.
    counts = frame[target].map_partitions(lambda values: values.value_counts()[: MAX_CLASSES + 1]).compute()
    counts = counts.groupby(level=0).sum()
    may_be_many = not offset and "link" not in options
    is_few = len(counts) == 2 or (may_be_many and len(counts) <= MAX_CLASSES and counts.sum() >= 10 * len(counts))
    if is_few and (counts.index % 1 == 0).all():
        return "classification", f"it holds {len(counts)} distinct whole numbers. Otherwise, pass --task regression"
    return "regression", "it holds numbers"


def _make_model(task: str, features: Any, options: dict[str, Any], offset: Any) -> Any:
    from ..glm import GLMClassifier, GLMRegressor
    from ..mlp import MLPClassifier, MLPRegressor

    kinds = {"glm": (GLMClassifier, GLMRegressor), "mlp": (MLPClassifier, MLPRegressor)}
    classifier, regressor = kinds[options.pop("model")]
    model = (classifier if task == "classification" else regressor)(features)
    if unknown := options.keys() - model.get_params():
        raise ValueError(f"--{min(unknown).replace('_', '-')} does not apply to a {type(model).__name__}.")
    if offset and "link" not in model.get_params():
        raise ValueError("--offset needs --model glm.")
    return model.set_params(**options)


@click.command()
@click.argument("model")
@reads_files("TABLE...")
@click.option("-o", "--output", required=True, metavar="PATH", help="A CSV, TSV or Parquet file to write.")
@columns_option("keep", "Copy to the output.")
@scheduler_option
def predict(source: Input, model: str, output: str, keep: tuple[str, ...], scheduler: str | None) -> None:
    """Write a prediction for each row, in order. A classifier also gives the probability of each class."""
    from ..files.outputs import local_path
    from ..files.predictions import check_predictions_path, customs_for_copying, write_predictions

    with running(scheduler):
        source.check_apart_from(output, model)
        check_predictions_path(path := local_path(output))
        fitted = load_as(model, "predict", "a model that predicts")
        table = source.read_table(like=customs_for_copying(fitted, path, possible_names(keep)))
        n_rows = write_predictions(fitted, table, path, split_names(keep, table.columns))
    click.echo(f"Wrote {n_rows:,} predictions to {output}")
