"""Writing a model's predictions for a table to one file, whole or not at all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from ...ops.export.parts import Part, open_part
from ...ops.export.predictions import column_names, delimiter_for, holds_predictions, join_rows, write_rows
from ...ops.formats.files import check_writable, through_codec, writing
from ...ops.tables.customs import Customs
from ...topology.blas import single_threaded_blas
from ...topology.schedulers import open_scheduler
from ..inputs.customs import customs_of, needed_columns
from .outputs import check_replaceable
from .shared_folder import shared_folder


def check_predictions_path(path: Path) -> None:
    delimiter_for(path)
    check_replaceable(path, "a file of predictions", holds_predictions)


def customs_for_copying(model: Any, path: Path, keep: Iterable[str]) -> Customs:
    """How to read a table for `write_predictions`. What only goes from one text file to another stays text."""
    copied = set(keep).difference(needed_columns(model)) if delimiter_for(path) else ()
    return customs_of(model)._replace(copied=tuple(sorted(copied)))


def write_predictions(model: Any, table: Any, path: Path, keep: Sequence[str] = ()) -> int:
    """Return the number of rows."""
    keep, classes = list(dict.fromkeys(keep)), model.classes_ if is_classifier(model) else None
    if taken := set(keep).intersection(column_names([] if classes is None else classes.tolist())):
        raise ValueError(f"The column {min(taken)!r} cannot be kept, since the predictions have one of that name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    target, delimiter = check_writable(path), delimiter_for(path)
    source, info = model._table(table), model.encoder_.info_
    with open_scheduler() as scheduler, shared_folder(target.parent, scheduler) as folder:
        (shared,) = scheduler.put([(info, model._predictor(), classes)])
        frames = source.pin(info.recipe, scheduler, also=keep)
        parts = frames.map_with(_write, range(len(frames)), shared, keep, delimiter, folder).compute()
        with writing(target) as raw, through_codec(raw, path, "wb") as file:
            join_rows(parts, delimiter, file)
    return sum(part.n_rows for part in parts)


def _write(frame: pd.DataFrame, number: int, shared: Any, keep: list[str], delimiter: str | None, folder: Path) -> Part:
    rows = pd.concat([frame[keep], _predict(frame, *shared)], axis=1)
    with open_part(folder, 1) as (paths, files):
        write_rows(rows, delimiter, not number, files[0])
    return Part(paths, len(frame), 0, None)


def _predict(frame: pd.DataFrame, info: Any, predictor: Any, classes: Any) -> pd.DataFrame:
    with single_threaded_blas():
        predicted = predictor(info.encode_frame(frame))
    if classes is None:
        return pd.DataFrame(predicted, frame.index, pd.Index(column_names([])))
    columns = [pd.Series(classes).array.take(predicted.argmax(axis=1)), *predicted.T]
    return pd.DataFrame(dict(zip(column_names(classes.tolist()), columns, strict=True)), frame.index)
