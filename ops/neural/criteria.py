"""What a network is trained to make small."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design import Design


@dataclass(frozen=True, eq=False)
class Supervised:
    """A family's loss, with weights that average 1."""

    family: Any
    mean_weight: float = 1.0
    class_weights: np.ndarray | None = None

    def __call__(self, outputs: np.ndarray, design: Design, batch: np.ndarray) -> tuple[float, np.ndarray]:
        assert design.response is not None
        y = design.response[batch]
        losses, slopes, _ = self.family.derivatives(
            outputs if design.offsets is None else outputs + design.offsets[batch, None], y
        )
        weights = None if design.weights is None else design.weights[batch]
        if self.class_weights is not None:
            weights = self.class_weights[y] * (1 if weights is None else weights)
        return weigh(losses, slopes, weights, self.mean_weight)


def weigh(
    losses: np.ndarray, slopes: np.ndarray, weights: np.ndarray | None, mean_weight: float
) -> tuple[float, np.ndarray]:
    if weights is None:
        return float(losses.sum()), slopes
    return float(losses @ weights) / mean_weight, slopes * (weights / mean_weight)[:, None]
