"""What a network is trained to make small."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..design import Design, to_dense
from ..linear.families import Derivatives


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


class Reconstruction(NamedTuple):
    """The squared error of the outputs from the inputs. Its mean is reported, and half its sum is descended."""

    mean_weight: float = 1.0

    def __call__(self, outputs: np.ndarray, design: Design, batch: np.ndarray) -> tuple[float, np.ndarray]:
        errors = outputs - to_dense([part := design[batch]], np.float32)
        return weigh(np.einsum("ij,ij->i", errors, errors) / errors.shape[1], errors, part.weights, self.mean_weight)


class Residuals(NamedTuple):
    """A family whose output is the standardised target."""

    loss: str
    mean: float
    deviation: float
    delta: float = 1.0  # In standard deviations.
    quantile: float = 0.5

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return self.mean + self.deviation * outputs[:, 0]

    def half_deviance(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The loss in the target's own units."""
        losses = self.derivatives((predicted[:, None] - self.mean) / self.deviation, y).loss
        return losses * self.deviation ** (2 if self.loss in ("squared", "huber") else 1)

    def derivatives(self, outputs: np.ndarray, y: np.ndarray) -> Derivatives:
        errors = outputs[:, 0] - (y - self.mean) / self.deviation
        if self.loss in ("squared", "huber"):
            slopes = errors if self.loss == "squared" else np.clip(errors, -self.delta, self.delta)
            return Derivatives(slopes * (errors - slopes / 2), slopes[:, None])
        slopes = np.sign(errors) if self.loss == "absolute" else (errors > 0) - self.quantile
        return Derivatives(slopes * errors, slopes[:, None])
