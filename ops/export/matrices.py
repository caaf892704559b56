"""The formats that hold the encoded matrix: libsvm, ARFF, MatrixMarket, CSV and Parquet."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from fsspec.utils import infer_compression

from ..arrow import concatenate
from ..design import Design, to_sparse
from ..features.data_info import DataInfo, distinguish
from ..features.fitted import Fitted
from ..formats.model_file import plain
from .lines import Punctuation, write_lines
from .parts import Files, Format, Part, copy_streams, open_stream
from .spelling import as_inert_cells, number_strings, write_strings

MAX_DENSE_COLUMNS = 100_000
_BATCH_BYTES = 2**24  # Roughly, of all the working memory for a batch of rows.
_ARFF_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ARFF_NAME = str.maketrans(_ARFF_ESCAPES | {"'": "\\'"})
# Some readers take a name to end at the line's last apostrophe, so labels have none.
_ARFF_LABEL = str.maketrans(_ARFF_ESCAPES | {'"': '\\"', "'": "\\047"})


class _Matrix(Format):
    """Beside the data goes ``NAME.meta.json``, with the names of the columns, and the labels by id."""

    is_dense = False

    def check(self, info: DataInfo) -> None:
        if self.is_dense and info.n_columns > MAX_DENSE_COLUMNS:
            raise ValueError(
                f"The matrix has {info.n_columns:,} columns, and this format writes every cell of at most "
                f"{MAX_DENSE_COLUMNS:,}. Use libsvm, arff or matrixmarket, or set max_levels."
            )

    def paths(self, path: Path) -> list[Path]:
        return [path, path.with_name(f"{path.name}.meta.json")]

    def write(self, frame: pd.DataFrame, info: DataInfo, first_row: int, files: Files) -> tuple[int, Any]:
        design = info.encode(info.recipe.read(frame))
        return len(design), self.write_design(design, info, first_row, files)

    def write_design(self, design: Design, info: DataInfo, first_row: int, files: Files) -> int:
        """Return the number of nonzero entries."""
        n_entries, labels = 0, self.label_columns(info.n_columns)
        size = 1 + int(_BATCH_BYTES / (100 * info.entries_per_row + 2 * self.is_dense * info.n_columns + 1))
        for start in range(0, len(design), size):
            matrix = to_sparse([batch := design[start : start + size]])
            write_lines(matrix, self.punctuate(batch, labels, first_row + start, info), files[0])
            n_entries += matrix.nnz
        return n_entries

    def join(self, parts: Sequence[Part], fitted: Fitted, paths: Sequence[Path], files: Files) -> None:
        info = fitted.info
        self.join_data(parts, info, files)
        labels = None if info.classes is None else info.classes.tolist()
        meta = {"columns": info.names.tolist(), "target": self.target, "labels": labels}
        files[1].write(json.dumps(meta, ensure_ascii=False, default=plain).encode())

    def join_data(self, parts: Sequence[Part], info: DataInfo, files: Files) -> None:
        files[0].write(self.header(parts, info).encode())
        for part in parts:
            part.move_to(files[0])

    def header(self, parts: Sequence[Part], info: DataInfo) -> str:
        return ""

    def label_columns(self, n_columns: int) -> pa.Array:
        return pa.repeat("", n_columns)

    def punctuate(self, batch: Design, labels: pa.Array, first_row: int, info: DataInfo) -> Punctuation:
        raise NotImplementedError

    def all_names(self, info: DataInfo) -> list[str]:
        """The columns', then the target's and the weights'."""
        return distinguish([*info.names, *filter(None, [self.target, self.weight])]).tolist()


class Libsvm(_Matrix):
    """Columns count from 1. Without a target, every label is 0."""

    def label_columns(self, n_columns: int) -> pa.Array:
        return concatenate(" ", pa.array(np.arange(1, n_columns + 1)), ":")

    def punctuate(self, batch: Design, labels: pa.Array, first_row: int, info: DataInfo) -> Punctuation:
        return Punctuation(labels, "0" if batch.response is None else number_strings(batch.response), tails="\n")


class Arff(_Matrix):
    """Sparse. The last attribute is the target, which is nominal if it has labels."""

    holds_weights = True

    def header(self, parts: Sequence[Part], info: DataInfo) -> str:
        kinds = ["numeric"] * (info.n_columns + bool(self.target))
        if self.target and info.labels is not None:
            kinds[-1] = "{" + ",".join(_arff_labels(info)) + "}"
        attributes = (
            f"@attribute '{name.translate(_ARFF_NAME)}' {kind}\n"
            for name, kind in zip(self.all_names(info), kinds, strict=False)
        )
        return f"@relation chunkwise\n\n{''.join(attributes)}\n@data\n"

    def label_columns(self, n_columns: int) -> pa.Array:
        return concatenate(pa.array(np.arange(n_columns)), " ")

    def punctuate(self, batch: Design, labels: pa.Array, first_row: int, info: DataInfo) -> Punctuation:
        end = ["}\n"] if batch.weights is None else ["},{", number_strings(batch.weights), "}\n"]
        if batch.response is None:
            return Punctuation(labels, "{", tails=_joined(end), after_value=",", trim=True)
        values = (
            number_strings(batch.response) if info.labels is None else pa.array(_arff_labels(info)).take(batch.response)
        )
        return Punctuation(labels, "{", tails=concatenate(f"{info.n_columns} ", values, *end), after_value=",")


def _joined(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else concatenate(*pieces)


def _arff_labels(info: DataInfo) -> list[str]:
    assert info.labels is not None
    return [f'"{label.translate(_ARFF_LABEL)}"' for label in info.labels.id_of]


class MatrixMarket(_Matrix):
    """The target is a matrix of one column, or of none, in ``NAME.target.mtx``."""

    n_streams = 2
    numbers_rows = True

    def write_design(self, design: Design, info: DataInfo, first_row: int, files: Files) -> int:
        if design.response is not None:
            write_strings(concatenate(number_strings(design.response), "\n"), files[1])
        return super().write_design(design, info, first_row, files)

    def join_data(self, parts: Sequence[Part], info: DataInfo, files: Files) -> None:
        super().join_data(parts, info, files)
        n_rows = sum(part.n_rows for part in parts)
        files[2].write(f"%%MatrixMarket matrix array real general\n{n_rows} {int(bool(self.target))}\n".encode())
        for part in parts:
            part.move_to(files[2], stream=1)

    def paths(self, path: Path) -> list[Path]:
        return [*super().paths(path), path.with_name(f"{path.name}.target.mtx")]

    def header(self, parts: Sequence[Part], info: DataInfo) -> str:
        n_rows, n_entries = sum(part.n_rows for part in parts), sum(part.notes for part in parts)
        return f"%%MatrixMarket matrix coordinate real general\n{n_rows} {info.n_columns} {n_entries}\n"

    def label_columns(self, n_columns: int) -> pa.Array:
        return concatenate(" ", pa.array(np.arange(1, n_columns + 1)), " ")

    def punctuate(self, batch: Design, labels: pa.Array, first_row: int, info: DataInfo) -> Punctuation:
        return Punctuation(labels, leads=pa.array(first_row + np.arange(1, len(batch) + 1)), after_value="\n")


class Csv(_Matrix):
    """The header is its only text."""

    holds_weights = is_dense = True

    def header(self, parts: Sequence[Part], info: DataInfo) -> str:
        csv.writer(line := io.StringIO()).writerow(as_inert_cells(pa.array(self.all_names(info))).to_pylist())
        return line.getvalue().removesuffix("\r\n") + "\n"

    def punctuate(self, batch: Design, labels: pa.Array, first_row: int, info: DataInfo) -> Punctuation:
        extras = [
            each
            for values in (batch.response, batch.weights)
            if values is not None
            for each in (",", number_strings(values))
        ]
        return Punctuation(labels, tails=_joined([*extras, "\n"]), after_value=",", write_zeros=True, trim=True)


class Parquet(_Matrix):
    """One-hot columns are bytes, and the rest floats."""

    holds_weights = is_dense = True

    def paths(self, path: Path) -> list[Path]:
        if infer_compression(path.name):
            raise ValueError(f"Parquet compresses itself. Take {path.suffix} off the name.")
        return super().paths(path)

    def write_design(self, design: Design, info: DataInfo, first_row: int, files: Files) -> int:
        schema, is_one_hot = self._schema(info), _mark_one_hot(info)
        size = max(_BATCH_BYTES // int(np.where(is_one_hot, 1, 8).sum()), 256)
        with open_stream(files[0], schema) as stream:
            for start in range(0, len(design), size):
                matrix: Any = to_sparse([batch := design[start : start + size]]).tocsc()
                ones = iter(matrix[:, is_one_hot].astype(np.uint8).T.toarray())
                numbers = iter(matrix[:, ~is_one_hot].T.toarray())
                columns = [next(ones if one_hot else numbers) for one_hot in is_one_hot]
                columns += [values for values in (batch.response, batch.weights) if values is not None]
                stream.write_batch(pa.record_batch(columns, schema))
        return 0

    def join_data(self, parts: Sequence[Part], info: DataInfo, files: Files) -> None:
        copy_streams(parts, files[0])

    def _schema(self, info: DataInfo) -> pa.Schema:
        kinds = [pa.uint8() if one_hot else pa.float64() for one_hot in _mark_one_hot(info)]
        kinds += [pa.float64() if info.labels is None else pa.int32()] if self.target else []
        kinds += [pa.float64()] if self.weight else []
        return pa.schema(zip(self.all_names(info), kinds, strict=True))


def _mark_one_hot(info: DataInfo) -> np.ndarray:
    marks = np.zeros(info.n_columns, bool)
    for columns in info.level_ranges:
        marks[columns.start : columns.stop] = True
    return marks
