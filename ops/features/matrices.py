"""A sparse matrix as a frame of one column, and the term that takes it as it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from ..arrow import concatenate
from .terms import Description, MainEffects, SparseCoder, Term

MATRIX = "(matrix)"


def as_frame(matrix: Any) -> pd.DataFrame:
    """A CSR matrix has the layout of an Arrow array of lists, so nothing is copied."""
    matrix = scipy.sparse.csr_matrix(matrix, dtype=np.float64)
    entries = pa.StructArray.from_arrays(
        [matrix.indices.astype(np.int32, copy=False), matrix.data], ["column", "value"]
    )
    return pd.DataFrame({MATRIX: pd.arrays.ArrowExtensionArray(pa.LargeListArray.from_arrays(matrix.indptr, entries))})


@dataclass(frozen=True)
class Density:
    n_rows: int
    n_entries: int

    def merge(self, other: Density) -> Density:
        return Density(self.n_rows + other.n_rows, self.n_entries + other.n_entries)


@dataclass(frozen=True)
class Matrix(Term):
    n_columns: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (MATRIX,)

    def read(self, frame: pd.DataFrame) -> Any:
        rows = pa.chunked_array(pa.array(frame[MATRIX])).combine_chunks()
        starts, (indices, values) = rows.offsets.to_numpy(), (part.to_numpy() for part in rows.flatten().flatten())
        if not np.isfinite(values).all():
            raise ValueError("The sparse matrix holds NaN or infinity.")
        matrix: Any = scipy.sparse.csr_matrix(
            (values, indices, starts - starts[0]), shape=(len(rows), self.n_columns), copy=True
        )
        matrix.check_format()
        matrix.sum_duplicates()
        return matrix

    def summarise(self, raw: Any, weights: np.ndarray | None) -> Density:
        return Density(raw.shape[0], raw.nnz)

    def freeze(self, summary: Density, alphabet: None, mains: MainEffects | None) -> MatrixCoder:
        return MatrixCoder(self.n_columns, summary.n_entries / summary.n_rows)

    def describe(self, summary: Density, alphabet: None) -> Description:
        return {MATRIX: {"role": "sparse", "count": summary.n_rows}}


@dataclass(frozen=True)
class MatrixCoder(SparseCoder):
    width: int
    entries_per_row: float

    def names(self) -> pa.Array:
        return concatenate("x", pa.array(np.arange(self.width)))

    def encode(self, raw: Any) -> Any:
        return raw
