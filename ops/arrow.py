"""Arrow's compute functions, and its strings as plain buffers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from .memory import read_only

pc: Any = pyarrow.compute  # Generated on import, and so unknown to type checkers.


def string_buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of an array of ``large_string``, and the bounds of each string in them, for a kernel."""
    _, bounds, data = strings.buffers()
    return (
        read_only(np.frombuffer(data or b"", np.uint8)),
        read_only(np.frombuffer(bounds, np.int64, len(strings) + 1, 8 * strings.offset)),
    )


def strings_between(data: Any, bounds: np.ndarray) -> pa.Array:
    """The opposite of `string_buffers`. Nothing is copied."""
    return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(data)])


def concatenate(*pieces: pa.Array | str) -> pa.Array:
    """Join strings row by row."""
    kind = pa.large_string()
    typed = [pa.scalar(piece, kind) if isinstance(piece, str) else piece.cast(kind) for piece in (*pieces, "")]
    return pc.binary_join_element_wise(*typed)
