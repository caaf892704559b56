"""Writing a model's predictions for a table to one file, whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from ..ops.export.parts import Part, open_part
from ..ops.export.predictions import join_rows, write_rows
from ..ops.formats.files import check_writable, through_codec, writing
from ..topology.blas import single_threaded_blas
from ..topology.schedulers import open_scheduler
from .exporting import shared_folder


def write_predictions(model: Any, table: Any, path: str | os.PathLike[str], keep: Sequence[str] = ()) -> int:
    """Return the number of rows."""
    Path(path).expanduser().parent.mkdir(parents=True, exist_ok=True)
    target, source, info = check_writable(path), model._table(table), model.encoder_.info_
    is_csv = target.suffix.lower() not in (".parquet", ".parq", ".pq")
    with open_scheduler() as scheduler, shared_folder(target.parent, scheduler) as folder:
        (shared,) = scheduler.put([(info, model._predictor(), model.classes_ if is_classifier(model) else None)])
        frames = source.pin(info.recipe, scheduler, also=keep)
        parts = frames.map_with(_write, range(len(frames)), shared, list(keep), is_csv, folder).compute()
        with writing(target) as raw, through_codec(raw, target, "wb") as file:
            join_rows(parts, is_csv, file)
    return sum(part.n_rows for part in parts)


def _write(frame: pd.DataFrame, number: int, shared: Any, keep: list[str], is_csv: bool, folder: Path) -> Part:
    info, predictor, classes = shared
    with single_threaded_blas():
        predicted = predictor(info.encode_frame(frame))
    columns = {"prediction": predicted}
    if classes is not None:
        columns = {"prediction": pd.Series(classes).array.take(predicted.argmax(axis=1))}
        columns |= {
            f"probability={label}": chances for label, chances in zip(classes.tolist(), predicted.T, strict=True)
        }
    with open_part(folder, 1) as (paths, files):
        write_rows(pd.concat([frame[keep], pd.DataFrame(columns, frame.index)], axis=1), is_csv, not number, files[0])
    return Part(paths, len(frame), 0, None)
