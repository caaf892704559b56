"""A network's shape, and where its weights are in the one array that the round driver trains.

That array is (1 + optimiser's states, rows, columns). The first layer has a row for each *input*, so that a batch
touches only the rows of its levels: first the numbers, then the bias, then the one-hot and sparse columns. Each later
layer has a row for each *output*, with the bias after its weights. Without hidden layers it is a linear model.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..design import Design
from ..memory import aligned_zeros, padded, read_only
from .gemm import sgemm_address
from .thin import Thin


class Layers(NamedTuple):
    """A `Network` for a kernel."""

    sizes: np.ndarray  # The outputs of each layer.
    starts: np.ndarray  # The first row of each, and then the number of rows.
    row_of: np.ndarray  # For each column of the design matrix.
    tanh: bool  # Or else ReLU.
    linear: int
    sgemm: int


class Scratch(NamedTuple):
    """One thread's room for a batch. Each row of activations ends in a 1, for the next layer's bias."""

    inputs: np.ndarray  # The scaled numbers.
    entry_starts: np.ndarray  # The other inputs, as a CSR matrix over the first layer's rows.
    entry_rows: np.ndarray
    entry_values: np.ndarray
    activations: np.ndarray  # (layer, row, unit)
    deltas: np.ndarray
    gradient: np.ndarray  # Of a dense layer.
    sums: np.ndarray  # The gradient of each row that the entries touch.
    slot_of: np.ndarray  # A row's place in ``sums``, or -1.
    slot_rows: np.ndarray
    penalised: np.ndarray  # For each layer, a 1 for each weight in one of its rows.
    thin: Thin


@dataclass(frozen=True, eq=False)
class Network:
    n_columns: int
    numbers: np.ndarray  # The columns that hold numbers.
    sizes: tuple[int, ...]
    activation: str = "relu"
    linear: int = -1  # A hidden layer that has no activation or dropout.

    @property
    def n_dense(self) -> int:
        """The first layer's rows that every batch uses."""
        return len(self.numbers) + 1

    @functools.cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, self.n_columns + 1, *self.sizes[1:]])

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), max(self.sizes[:-1] or self.sizes) + 1

    @functools.cached_property
    def row_of(self) -> np.ndarray:
        """For each column, and last for the bias."""
        dense = np.append(self.numbers, self.n_columns)
        rows = np.full(self.n_columns + 1, -1, np.int32)
        rows[dense] = np.arange(len(dense))
        rows[rows < 0] = np.arange(len(dense), len(rows))
        return rows

    def layers(self) -> Layers:
        sizes, starts, row_of = map(read_only, (np.array(self.sizes, np.int64), self.starts, self.row_of))
        return Layers(sizes, starts, row_of, self.activation == "tanh", self.linear, sgemm_address())

    def matrices(self, weights: np.ndarray) -> list[np.ndarray]:
        """Each layer's weights, with a row for each input and a last one for the bias."""
        spans = zip(self.starts[1:], self.starts[2:], self.sizes, strict=False)
        return [
            weights[self.row_of, : self.sizes[0]],
            *(weights[start:stop, : size + 1].T for start, stop, size in spans),
        ]

    def pack(self, matrices: Sequence[np.ndarray], weights: np.ndarray) -> None:
        """The opposite of `matrices`."""
        weights[self.row_of, : self.sizes[0]] = matrices[0]
        for start, matrix in zip(self.starts[1:], matrices[1:], strict=False):
            weights[start : start + matrix.shape[1], : len(matrix)] = matrix.T

    def scratch(self, n_rows: int, n_entries: int, is_thin: bool = False) -> Scratch:
        """For batches of at most so many rows and sparse entries."""
        activations, deltas = aligned_zeros(2, len(self.sizes), n_rows, padded(max(self.sizes) + 1))
        for layer, size in enumerate(self.sizes):
            activations[layer, :, size] = 1
        inputs = aligned_zeros(n_rows, padded(self.n_dense))
        inputs[:, self.n_dense - 1] = 1
        n_slots, width = min(n_entries, self.n_columns), padded(self.shape[1])
        return Scratch(
            inputs,
            np.zeros(n_rows + 1, np.int64),
            np.empty(n_entries + 1, np.int32),
            np.empty(n_entries + 1, np.float32),
            activations,
            deltas,
            aligned_zeros(max([self.n_dense, *self.sizes[1:]]), width),
            aligned_zeros(n_slots, padded(self.sizes[0])),
            np.full(self.n_columns + 1, -1, np.int32),
            np.empty(n_slots, np.int32),
            (np.arange(width) < np.array([self.sizes[0], *self.sizes[:-1]])[:, None]).astype(np.float32),
            Thin.empty(n_rows * is_thin, len(self.numbers) * is_thin, self.sizes[0]),
        )


def count_entries(design: Design, n_rows: int) -> int:
    """The most one-hot and sparse entries that any so many rows have."""
    lengths = np.zeros(0) if design.sparse is None else np.sort(np.diff(design.sparse.indptr))
    return n_rows * design.levels.shape[1] + int(lengths[-n_rows:].sum())
