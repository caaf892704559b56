"""Random draws for training: which tokens to keep, and which words to use as negatives."""

import numpy as np

from ..jit import kernel, step

NOISE_POWER = 0.75
_ONE = 2**32  # A probability is compared with a 32-bit draw.


@step
def draw(seed: int, counter: int) -> tuple[int, int]:
    """Two independent 32-bit numbers: SplitMix64 at a position, so any draw can be replayed without state."""
    bits = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return np.int64(bits >> np.uint64(32)), np.int64(np.uint32(bits))  # pyright: ignore[reportReturnType]


@step
def draw_negative(aliases: np.ndarray, seed: int, counter: int) -> int:
    column, height = draw(seed, counter)
    word = column * len(aliases) >> 32
    return word if height <= aliases[word, 0] else np.int64(aliases[word, 1])  # pyright: ignore[reportReturnType]


def keep_probabilities(counts: np.ndarray, sample: float) -> np.ndarray:
    """A word of frequency f survives subsampling with probability ``(sqrt(f / t) + 1) * t / f``."""
    if not sample:
        return np.ones(len(counts))
    excess = np.maximum(counts, 1) / (sample * counts.sum())
    return np.minimum((np.sqrt(excess) + 1) / excess, 1.0)


def noise_probabilities(counts: np.ndarray) -> np.ndarray:
    weights = counts**NOISE_POWER
    return weights / weights.sum()


def thresholds(probabilities: np.ndarray) -> np.ndarray:
    """The largest 32-bit draw that counts as a success."""
    return np.minimum(probabilities * _ONE, _ONE - 1).astype(np.uint32)


def alias_table(probabilities: np.ndarray) -> np.ndarray:
    """Walker's table, a row per word: the threshold up to which the word itself is drawn, and its alias."""
    heights = probabilities * len(probabilities)
    aliases = np.arange(len(heights))
    _level(heights, aliases, np.argsort(heights, kind="stable"))
    return np.stack([thresholds(heights), aliases.astype(np.uint32)], axis=1)


@kernel
def _level(heights: np.ndarray, aliases: np.ndarray, rising: np.ndarray) -> None:
    """Fill each short column from the tallest that is left, which is filled in turn once it is short."""
    low, high = 0, len(rising) - 1
    while low < high:
        if heights[rising[high]] < 1:
            short = rising[high]
            high -= 1
        else:
            short = rising[low]
            low += 1
        aliases[short] = rising[high]
        heights[rising[high]] -= 1 - heights[short]
