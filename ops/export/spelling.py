"""Numbers and text as they are written to a file."""

from __future__ import annotations

from typing import IO

import numpy as np
import pyarrow as pa

from ..arrow import pc, string_buffers


def as_inert_cells(texts: pa.Array) -> pa.Array:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    return pc.replace_substring_regex(texts, r"^ *[-=+@\t\r\n]", r"'\0")


def write_strings(strings: pa.Array, file: IO[bytes]) -> None:
    data, bounds = string_buffers(strings)
    file.write(data[bounds[0] : bounds[-1]].data)


def spell_numbers(numbers: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The shortest spellings that read back exactly, and each number's place among them."""
    encoded = pa.array(numbers).dictionary_encode()
    return encoded.dictionary.cast(pa.large_string()), encoded.indices.to_numpy()


def number_strings(numbers: np.ndarray) -> pa.Array:
    spellings, places = spell_numbers(numbers)
    return spellings.take(places)
