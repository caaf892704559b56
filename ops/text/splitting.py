"""Splitting texts at ASCII white space and numbering the pieces, in one pass over the bytes.

Arrow's own split and dictionary encoding copy every token in between, and take several times as long.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import string_buffers, strings_between
from ..jit import kernel, step
from ..memory import empty_ids
from .hashing import same_bytes
from .tokens import Tokens

_SPACE = 32  # This byte and all below it separate.
_SHORT = 8  # Up to this many bytes, a word is its own hash.
_MAX_FIRST_SLOTS = 2**19


class _Table(NamedTuple):
    """An open-addressing table, at most half full."""

    slots: np.ndarray  # (hash, 1 + code), or zeros
    extents: np.ndarray  # Where each word first starts and stops.


def split_at_spaces(texts: pa.Array) -> Tokens:
    """The pieces of each text in an array of ``large_string`` that has no missing values."""
    data, bounds = string_buffers(texts)
    n_bytes = int(bounds[-1] - bounds[0])
    codes = empty_ids((n_bytes + len(texts)) // 2 + 1)  # Only the part that is written takes memory.
    offsets = np.zeros(len(texts) + 1, np.int64)
    n_slots = min(2 ** (n_bytes + 4).bit_length(), _MAX_FIRST_SLOTS)
    while True:
        table = _Table(np.zeros((n_slots, 2), np.int64), np.empty((n_slots // 2, 2), np.int64))
        if (n_words := _split(data, bounds, table, codes, offsets)) >= 0:
            break
        n_slots *= 4
    # Laid end to end, the extents are the offsets of the words and of the gaps between them.
    spaced = strings_between(data, np.append(table.extents[:n_words], bounds[-1]))
    return Tokens(spaced.take(np.arange(0, 2 * n_words, 2)), codes[: offsets[-1]], offsets)


@kernel
def _split(data: np.ndarray, bounds: np.ndarray, table: _Table, codes: np.ndarray, offsets: np.ndarray) -> int:
    """Return the number of distinct words, or -1 if the table is too small."""
    n_tokens = n_words = 0
    for row in range(len(bounds) - 1):
        start, end = bounds[row], bounds[row + 1]
        while start < end:
            stop, digest = _scan_word(data, start, end)
            if stop > start:
                slot = _find_slot(data, start, stop, digest, table)
                if not table.slots[slot, 1]:
                    if n_words == len(table.extents):
                        return -1
                    table.extents[n_words, 0], table.extents[n_words, 1] = start, stop
                    n_words += 1
                    table.slots[slot, 0], table.slots[slot, 1] = digest, n_words
                codes[n_tokens] = table.slots[slot, 1] - 1
                n_tokens += 1
            start = stop + 1
        offsets[row + 1] = n_tokens
    return n_words


@step
def _scan_word(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Where the word stops, and its hash. A long word's hash ends in a zero byte, which a short one's cannot."""
    stop, digest = start, 0
    while stop < end and data[np.uint64(stop)] > _SPACE:
        if stop - start < _SHORT:
            digest = digest << 8 | np.int64(data[np.uint64(stop)])
        else:
            digest = (digest ^ digest >> 29) * 0x2545F4914F6CDD1D + np.int64(data[np.uint64(stop)]) << 8
        stop += 1
    return stop, digest  # pyright: ignore[reportReturnType]


@step
def _find_slot(data: np.ndarray, start: int, stop: int, digest: int, table: _Table) -> np.uint64:
    """The word's slot, or the empty one where it belongs."""
    probe = (digest ^ digest >> 32) * 0x2545F4914F6CDD1D >> 32
    while True:
        slot = np.uint64(probe & len(table.slots) - 1)
        if not table.slots[slot, 1]:
            return slot
        if table.slots[slot, 0] == digest:
            first, last = table.extents[table.slots[slot, 1] - 1, 0], table.extents[table.slots[slot, 1] - 1, 1]
            if stop - start <= _SHORT or same_bytes(data[start:stop], data[first:last]):
                return slot
        probe += 1
