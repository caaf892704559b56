"""Taking a replica's changes out of its working copy."""

import numpy as np

from ..topology.deltas import MAX_CHANGE
from .jit import kernel


@kernel
def collect_changes(
    trained: np.ndarray, base: np.ndarray, touched: np.ndarray, scale: np.float32, sums: np.ndarray
) -> None:
    """Add the touched rows' changes to ``sums`` in fixed point, and undo them."""
    limit = np.float32(MAX_CHANGE)
    for matrix in range(len(sums)):
        for row in range(sums.shape[1]):
            if touched[matrix, row]:
                after, before, total = trained[matrix, row], base[matrix, row], sums[matrix, row]
                for column in range(len(total)):
                    change = max(-limit, min(limit, after[column] - before[column]))
                    total[column] += np.int32(np.rint(change * scale))
                    after[column] = before[column]
