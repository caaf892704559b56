"""What the training kernel works on: the shared model, and each thread's own memory."""

from typing import NamedTuple

import numpy as np

from ..jit import step
from ..memory import LINE, aligned_zeros, padded
from ..simd import LANES
from .block import MAX_INPUTS, PITCH

INPUT, OUTPUT = 0, 1
BATCH = 128  # Centre words whose outputs are planned at once.
# Fetching a negative's row costs more than the arithmetic on it. So a negative serves REUSE centre words, which
# are LAG apart: close enough for the row to stay in cache, and too far for usual windows to share a word.
REUSE, LAG = 4, 16


class Tables(NamedTuple):
    """What decides which rows meet."""

    cbow: bool
    window: int
    negative: int  # 0 for hierarchical softmax.
    max_outputs: int  # For one centre word.
    keep: np.ndarray  # Subsampling thresholds.
    aliases: np.ndarray
    path_starts: np.ndarray
    path_branches: np.ndarray


class Model(NamedTuple):
    """One thread's view of the weights.

    A row that every core writes all the time spends that time travelling between caches. So a thread trains its
    own copies of the first ``n_hot`` rows of each side, and now and then publishes its changes.
    """

    weights: np.ndarray  # (INPUT or OUTPUT, word or tree node, padded width)
    hot: np.ndarray  # (as it is now or as last published, INPUT or OUTPUT, row, padded width)
    n_hot: tuple[int, int]
    stiffness: np.ndarray  # (INPUT or OUTPUT, row): see `Usage`.
    crowd: int  # How many threads publish.
    touched: np.ndarray  # (INPUT or OUTPUT, row)


class Scratch(NamedTuple):
    words: np.ndarray  # The tokens that survive subsampling,
    rows: np.ndarray  # the addresses of their input rows,
    windows: np.ndarray  # and the (start, stop) of their windows.
    negatives: np.ndarray  # Addresses.
    output_starts: np.ndarray  # For a batch of centre words: where each one's outputs start,
    outputs: np.ndarray  # their addresses,
    signs: np.ndarray  # and their signs.
    pairs: np.ndarray
    hidden: np.ndarray  # CBOW's mean and its error,
    hidden_rows: np.ndarray  # and their addresses.
    loss: np.ndarray


def random_weights(n_words: int, n_columns: int, vector_size: int, seed: int) -> np.ndarray:
    """Some columns of an untrained model: inputs uniform within 1 / vector_size of zero, and outputs zero."""
    weights = aligned_zeros(2, n_words, padded(n_columns))
    inputs = weights[INPUT]
    np.random.default_rng(seed).random(dtype=np.float32, out=inputs)
    inputs -= 0.5
    inputs *= 2 / vector_size
    inputs[:, n_columns:] = 0
    return weights


def thread_view(weights: np.ndarray, n_hot: tuple[int, int], stiffness: np.ndarray, crowd: int) -> Model:
    hot = aligned_zeros(2, 2, max(n_hot), weights.shape[2])
    hot[0] = weights[:, : max(n_hot)]
    hot[1] = hot[0]  # Not from the weights again, which other threads are changing.
    return Model(weights, hot, n_hot, stiffness, crowd, np.zeros(weights.shape[:2], bool))


def allocate_scratch(tables: Tables, width: int, max_tokens: int) -> Scratch:
    max_outputs = tables.max_outputs
    hidden = aligned_zeros(2, width)
    # Indexes are unsigned, which spares the kernel a test for negative ones.
    return Scratch(
        words=np.zeros(max_tokens + 1, np.uint32),
        rows=np.zeros(max_tokens + 1, np.int64),
        windows=np.zeros((max_tokens + 1, 2), np.uint32),
        negatives=np.zeros((max_tokens // REUSE + 2 * LAG) * tables.negative, np.int64),
        output_starts=np.zeros(BATCH + 1, np.uint32),
        outputs=np.zeros(BATCH * max_outputs, np.int64),
        signs=aligned_zeros(BATCH * max_outputs + LINE),
        pairs=aligned_zeros(MAX_INPUTS * PITCH + LINE),
        hidden=hidden,
        hidden_rows=np.array([row.ctypes.data for row in hidden], np.int64),
        loss=aligned_zeros(LANES),
    )


@step
def address(model: Model, side: int, row: int) -> int:
    """Where this thread reads and writes a row, which counts as touched from now on."""
    model.touched[side, np.uint64(row)] = True
    own = np.int64(model.hot.ctypes.data) + side * model.hot.strides[1]
    shared = np.int64(model.weights.ctypes.data) + side * model.weights.strides[0]
    return (own if row < model.n_hot[side] else shared) + row * model.weights.strides[1]  # pyright: ignore[reportReturnType]
