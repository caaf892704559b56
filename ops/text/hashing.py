"""Hashes of strings, and a table that finds strings by them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import string_buffers
from ..jit import kernel, step

_WORD = 0xFFFFFFFF


def murmur(strings: pa.Array) -> np.ndarray:
    """MurmurHash3 with 32 bits, signed, and seed 0: the hash of scikit-learn's hashing trick."""
    hashes = np.empty(len(strings), np.int32)
    _hash_each(*string_buffers(strings), hashes)
    return hashes


class StringIndex(NamedTuple):
    """An open-addressing table of distinct strings, at most half full."""

    slots: np.ndarray  # (hash, 1 + position), or zeros
    data: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, strings: pa.Array) -> StringIndex:
        slots = np.zeros((2 << len(strings).bit_length(), 2), np.int32)
        _insert_each(murmur(strings), slots)
        return cls(slots, *string_buffers(strings))

    def get_indexer(self, strings: pa.Array) -> np.ndarray:
        """Each string's position, or -1."""
        _find_each(self, *string_buffers(strings), found := murmur(strings))
        return found


@kernel
def _insert_each(hashes: np.ndarray, slots: np.ndarray) -> None:
    for i in range(len(hashes)):
        slot = hashes[i] & len(slots) - 1
        while slots[slot, 1]:
            slot = slot + 1 & len(slots) - 1
        slots[slot, 0], slots[slot, 1] = hashes[i], i + 1


@kernel
def _find_each(index: StringIndex, data: np.ndarray, bounds: np.ndarray, hashes: np.ndarray) -> None:
    """Each hash gives way to its string's position."""
    for i in range(len(hashes)):
        slot, string = hashes[i] & len(index.slots) - 1, data[bounds[i] : bounds[i + 1]]
        while index.slots[slot, 1]:
            end = index.slots[slot, 1]
            if index.slots[slot, 0] == hashes[i] and same_bytes(
                string, index.data[index.bounds[end - 1] : index.bounds[end]]
            ):
                break
            slot = slot + 1 & len(index.slots) - 1
        hashes[i] = index.slots[slot, 1] - 1


@step
def same_bytes(left: np.ndarray, right: np.ndarray) -> bool:
    same = 0
    while same < min(len(left), len(right)) and left[same] == right[same]:
        same += 1
    return same == len(left) == len(right)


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
