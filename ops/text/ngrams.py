"""Runs of words or characters, as tokens of their own."""

import numpy as np
import pyarrow as pa

from ..arrow import concatenate, pc, string_buffers, strings_between
from ..jit import kernel
from .tokens import Tokens


def split_characters(texts: pa.Array) -> Tokens:
    """Each text's characters, with a run of white space as one space."""
    data, bounds = string_buffers(pc.replace_substring_regex(texts, r"[\s\pZ]{2,}", " "))
    starts = np.flatnonzero(data[: bounds[-1]] & 0xC0 != 0x80)  # UTF-8 marks the bytes that go on a character.
    return Tokens.from_flat(strings_between(data, np.append(starts, bounds[-1])), np.searchsorted(starts, bounds))


def ngrams(tokens: Tokens, shortest: int, longest: int, separator: str) -> Tokens:
    """In each row, all runs of the shortest length in order, then those of the next, and so on."""
    runs, found = tokens, [tokens]
    for _ in range(1, longest):
        runs = _lengthen(runs, tokens, separator)
        found.append(runs)
    found = found[shortest - 1 :]
    if len(found) == 1:
        return found[0]
    offsets = np.sum([each.offsets for each in found], axis=0)
    codes, cursors, first_code = np.empty(offsets[-1], np.int32), offsets[:-1].copy(), 0
    for each in found:
        _append(*each.arrays(), first_code, cursors, codes)
        first_code += len(each.words)
    return Tokens(pa.concat_arrays([each.words for each in found]), codes, offsets)


def _lengthen(runs: Tokens, tokens: Tokens, separator: str) -> Tokens:
    """Each run with the token that follows it. Only the distinct ones are spelled out."""
    offsets = np.append(0, np.cumsum(np.maximum(np.diff(runs.offsets) - 1, 0)))
    pairs = np.empty(offsets[-1], np.int64)
    _pair_up(*runs.arrays(), *tokens.arrays(), pairs)
    encoded = pa.array(pairs).dictionary_encode()
    distinct = encoded.dictionary.to_numpy()
    words = concatenate(runs.words.take(distinct >> 32), separator, tokens.words.take(distinct & 0xFFFFFFFF))
    return Tokens(words, encoded.indices.to_numpy(), offsets)


@kernel
def _pair_up(
    runs: np.ndarray, run_offsets: np.ndarray, codes: np.ndarray, offsets: np.ndarray, pairs: np.ndarray
) -> None:
    n = 0
    for row in range(len(offsets) - 1):
        n_runs = run_offsets[row + 1] - run_offsets[row]
        for i in range(n_runs - 1):
            pairs[n] = int(runs[run_offsets[row] + i]) << 32 | codes[offsets[row + 1] - n_runs + 1 + i]
            n += 1


@kernel
def _append(codes: np.ndarray, offsets: np.ndarray, first_code: int, cursors: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(cursors)):
        for code in codes[offsets[row] : offsets[row + 1]]:
            out[cursors[row]] = first_code + code
            cursors[row] += 1
