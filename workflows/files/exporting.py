"""Writing a table as a training set for other tools."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from fsspec.utils import infer_compression

from ...ops.export import matrices
from ...ops.export.gate import DenseJson
from ...ops.export.parts import Format, Part, write_part
from ...ops.features.fitted import Fitted
from ...ops.features.recipe import Recipe
from ...ops.features.values import WEIGHT
from ...ops.formats.files import check_writable, through_codec, writing
from ...topology.schedulers import open_scheduler
from .. import parameters as allowed
from ..encoded import choose_encoder, publish
from ..encoder import FeatureEncoder
from .outputs import local_path
from .shared_folder import shared_folder

FORMATS: dict[str, type[Format]] = {
    "libsvm": matrices.Libsvm,
    "arff": matrices.Arff,
    "matrixmarket": matrices.MatrixMarket,
    "csv": matrices.Csv,
    "parquet": matrices.Parquet,
    "json": DenseJson,
}
_SUFFIXES = {"svm": "libsvm", "svmlight": "libsvm", "mtx": "matrixmarket"}


class Export(NamedTuple):
    files: list[Path]  # The data's file comes first.
    n_rows: int
    n_skipped: int  # For a missing target, a missing value to skip, or zero weight.
    encoder: FeatureEncoder


def export(
    table: Any,
    path: str | os.PathLike[str],
    target: Any = None,
    format: str | None = None,
    features: Sequence[Any] | None = None,
    *,
    encoder: FeatureEncoder | None = None,
    sample_weight: Any = None,
    sequence: str | None = None,
) -> Export:
    """Write a table as a training set, in the order of its rows. The files appear whole, or not at all.

    Parameters
    ----------
    table : Dask or pandas dataframe, or array
    path : str or path
        On a disk that all workers share. A suffix such as ``.gz`` compresses a matrix. For ``"json"`` it may be a
        folder, which then gets GATE's ``crvd.data.json`` and ``crvd.meta.json``.
    target, sample_weight : a column's name, or a series or array with the same rows; optional
        A target of numbers is written as it is, and any other as ids of labels.
    format : {"libsvm", "arff", "matrixmarket", "csv", "parquet", "json"}, optional
        By default the path's suffix says.
    features : list, optional
        As for `FeatureEncoder`.
    encoder : FeatureEncoder, optional
        A fitted one, such as that of the training set, in place of ``features``. Its target is the default.
    sequence : str, optional
        For ``"json"``: a column whose runs of equal values are sequences. It is not inferred as a feature.

    Returns
    -------
    Export
        With ``files``, ``n_rows``, ``n_skipped`` and ``encoder``.
    """
    if target is None and (known := getattr(encoder, "_target_name", None)) in list(getattr(table, "columns", ())):
        target = known
    encoder, source = choose_encoder(features, encoder, table, target, sample_weight)
    source = source.without(sequence)
    format_ = choose_format(format, Path(path), source.target_name, WEIGHT in source.extras, sequence)
    paths = _prepare(path, format_)
    with open_scheduler() as scheduler, shared_folder(paths[0].parent, scheduler) as folder:
        if not encoder.__sklearn_is_fitted__():
            encoder._learn(source, scheduler)
        info = encoder.info_
        if not info.n_columns:
            raise ValueError("There is nothing to export: no column of the table became a feature.")
        format_.check(info)
        frames = source.pin(info.recipe, scheduler, also=[sequence] if sequence else [])
        sizes = frames.map(_count_rows, info.recipe).compute() if format_.numbers_rows else [0] * len(frames)
        first_rows = list(itertools.accumulate(sizes[:-1], initial=0))
        parts: list[Part] = publish(encoder, scheduler).run(
            "info", lambda entry: frames.map_with(write_part, first_rows, format_, entry, folder).compute()
        )
        _join(parts, format_, encoder._fitted, paths)
    return Export(paths, sum(part.n_rows for part in parts), sum(part.n_skipped for part in parts), encoder)


def choose_format(name: str | None, path: Path, target: str | None, has_weights: bool, sequence: str | None) -> Format:
    suffix = Path(path.stem if infer_compression(path.name) else path.name).suffix.lower().removeprefix(".")
    name = name or _SUFFIXES.get(suffix, suffix)
    allowed.check_parameters({"format": name}, {"format": allowed.one_of(*FORMATS)})
    kind, weight = FORMATS[name], "sample_weight" if has_weights else None
    if weight and not kind.holds_weights:
        raise ValueError(f"The format {name!r} has no place for sample_weight. Use arff, csv or parquet.")
    if sequence is not None and kind is not DenseJson:
        raise ValueError(f"The format {name!r} has no sequences. Use format='json'.")
    return DenseJson(target, None, sequence) if kind is DenseJson else kind(target, weight)


def _prepare(path: str | os.PathLike[str], format_: Format) -> list[Path]:
    paths = format_.paths(local_path(path))
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    return [check_writable(each) for each in paths]


def _count_rows(frame: pd.DataFrame, recipe: Recipe) -> int:
    return len(Recipe((), required=recipe.required).read(frame))


def _join(parts: list[Part], format_: Format, fitted: Fitted, paths: list[Path]) -> None:
    """No file takes its place until all are written, and the data's is the last to."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(writing(path)) for path in paths]
        with through_codec(files[0], paths[0], "wb") as data:
            format_.join(parts, fitted, paths, [data, *files[1:]])
        for file in files:
            file.flush()
