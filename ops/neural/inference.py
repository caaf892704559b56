"""A trained network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...topology.blas import single_threaded_blas
from ..design import Design, to_dense
from ..memory import aligned_zeros, read_only
from .network import Network, count_entries
from .passes import Dropout, forward

_BATCH_ROWS = 256


class Trained:
    def __init__(self, network: Network, weights: np.ndarray) -> None:
        self.network, self.weights = network, weights

    @classmethod
    def of(cls, network: Network, matrices: Sequence[np.ndarray]) -> Trained:
        inputs = [network.n_columns, *network.sizes[:-1]]
        if [matrix.shape for matrix in matrices] != [
            (n + 1, size) for n, size in zip(inputs, network.sizes, strict=True)
        ]:
            raise ValueError("the weights do not match the layers")
        network.pack(matrices, weights := aligned_zeros(*network.shape))
        return cls(network, weights)

    def outputs(self, design: Design, layer: int = -1) -> np.ndarray:
        """Of a hidden layer after its activation, or of the last."""
        found = np.empty((len(design), self.network.sizes[layer]), np.float32)
        for batch, outputs in self._batches(design, layer):
            found[batch] = outputs
        return found

    def predict(self, family: Any, design: Design) -> np.ndarray:
        return family.predict(self.outputs(design).astype(np.float64))

    def reconstruction_errors(self, design: Design) -> np.ndarray:
        errors = np.empty(len(design))
        for batch, outputs in self._batches(design):
            errors[batch] = np.square(outputs - to_dense([design[batch]])).mean(axis=1)
        return errors

    def total_loss(self, criterion: Any, design: Design) -> float:
        return sum(criterion(outputs, design, batch)[0] for batch, outputs in self._batches(design))

    def _batches(self, design: Design, layer: int = -1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        size = min(len(design), _BATCH_ROWS) or 1
        layers, rows = self.network.layers(), design.rows()
        scratch = self.network.scratch(size, count_entries(design, size))
        with single_threaded_blas():
            for start in range(0, len(design), size):
                batch = read_only(np.arange(start, min(start + size, len(design))))
                forward(layers, read_only(self.weights), rows, batch, Dropout(), 0, scratch)
                yield batch, scratch.activations[layer, : len(batch), : self.network.sizes[layer]]


def add_losses(designs: Sequence[Design], weights: np.ndarray, network: Network, criterion: Any) -> tuple[float, int]:
    with np.errstate(all="ignore"):
        total = sum(Trained(network, weights).total_loss(criterion, design) for design in designs)
    return total, sum(map(len, designs))


def random_matrices(network: Network, n_active: float, output_bias: np.ndarray, seed: int) -> list[np.ndarray]:
    """Each weight has the variance 1 / (2 * fan-in). The first layer's fan-in is the inputs that a row really has."""
    random, matrices = np.random.default_rng(seed), []
    for n_inputs, fan_in, size in zip(
        [network.n_columns, *network.sizes], [n_active, *network.sizes], network.sizes, strict=False
    ):
        matrices.append(
            (random.random((n_inputs + 1, size), np.float32) - 0.5) * np.float32((6 / max(fan_in, 1)) ** 0.5)
        )
        matrices[-1][-1] = 0
    matrices[0][network.row_of >= network.n_dense] *= 0.1  # A rare level would keep most of its first noise.
    matrices[-1][-1] = output_bias
    return matrices
