"""Sparse rows as text. One kernel serves every format, given the strings to put around the numbers."""

from __future__ import annotations

from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import concatenate, string_buffers
from ..jit import kernel, step
from ..memory import read_only
from .spelling import spell_numbers

_Strings = tuple[np.ndarray, np.ndarray]


class Punctuation(NamedTuple):
    """A row is its head, its lead, a label and a value for each nonzero entry, and its tail."""

    labels: pa.Array
    heads: pa.Array | str = ""
    leads: pa.Array | str = ""
    tails: pa.Array | str = ""
    after_value: str = ""
    write_zeros: bool = False  # Each as "0,".
    trim: bool = False  # Drop the comma after a row's last entry.


class _Texts(NamedTuple):
    labels: _Strings
    heads: _Strings
    leads: _Strings
    tails: _Strings
    values: _Strings


def write_lines(matrix: Any, punctuation: Punctuation, file: IO[bytes]) -> None:
    (n_rows, n_columns), counts = matrix.shape, np.diff(matrix.indptr)
    spellings, codes = spell_numbers(matrix.data)
    by_row = (pa.repeat(each, n_rows) if isinstance(each, str) else each for each in punctuation[1:4])
    strings = punctuation.labels, *by_row, concatenate(spellings, punctuation.after_value)
    texts = _Texts(*(string_buffers(each.cast(pa.large_string())) for each in strings))
    labels, heads, leads, tails, values = (np.diff(bounds) for _, bounds in texts)
    most = heads.sum() + tails.sum() + leads @ counts + matrix.nnz * (labels.max(initial=0) + values.max(initial=0))
    out = np.empty(most + 2 * n_rows * n_columns * punctuation.write_zeros, np.uint8)
    entries = read_only(matrix.indptr), read_only(matrix.indices), read_only(codes)
    file.write(out[: _write(*entries, texts, n_columns * punctuation.write_zeros, punctuation.trim, out)].data)


@kernel
def _write(
    starts: np.ndarray, indices: np.ndarray, codes: np.ndarray, texts: _Texts, width: int, trim: bool, out: np.ndarray
) -> int:
    n = 0
    for row in range(len(starts) - 1):
        n, column = _copy(texts.heads, row, out, n), 0
        for k in range(starts[row], starts[row + 1]):
            if width:
                n, column = _zeros(indices[k] - column, out, n), indices[k] + 1
            n = _copy(texts.leads, row, out, n)
            n = _copy(texts.labels, indices[k], out, n)
            n = _copy(texts.values, codes[k], out, n)
        if width:
            n = _zeros(width - column, out, n)
        if trim and out[n - 1] == ord(","):
            n -= 1
        n = _copy(texts.tails, row, out, n)
    return n


@step
def _copy(strings: _Strings, i: int, out: np.ndarray, n: int) -> int:
    data, bounds = strings
    k, stop = bounds[np.uint64(i)], bounds[np.uint64(i + 1)]
    while k < stop:
        out[np.uint64(n)] = data[np.uint64(k)]
        n, k = n + 1, k + 1
    return n


@step
def _zeros(count: int, out: np.ndarray, n: int) -> int:
    cells = out[n : n + 2 * count]
    for i in range(count):
        cells[2 * i], cells[2 * i + 1] = ord("0"), ord(",")
    return n + 2 * count
