"""MurmurHash3 (32 bits, seed 0) of strings, the hash that scikit-learn's hashing trick uses."""

import numpy as np
import pyarrow as pa

from ..arrow import string_buffers
from ..jit import kernel, step

_WORD = 0xFFFFFFFF


def murmur(strings: pa.Array) -> np.ndarray:
    """As signed integers."""
    hashes = np.empty(len(strings), np.int32)
    _hash_each(*string_buffers(strings), hashes)
    return hashes


@kernel
def _hash_each(data: np.ndarray, bounds: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(hashes)):
        state = block = 0
        size = bounds[i + 1] - bounds[i]
        for k in range(size):
            block |= int(data[bounds[i] + k]) << 8 * (k & 3)
            if k & 3 == 3:
                state, block = _rotate(state ^ _scramble(block), 13) * 5 + 0xE6546B64 & _WORD, 0
        state ^= _scramble(block) ^ size & _WORD
        state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
        state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
        hashes[i] = state ^ state >> 16


@step
def _scramble(block: int) -> int:
    return _rotate(block * 0xCC9E2D51 & _WORD, 15) * 0x1B873593 & _WORD


@step
def _rotate(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _WORD
