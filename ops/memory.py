"""Arrays whose place in memory matters."""

import contextlib
import math
import mmap

import numpy as np

LINE = 16  # Floats in a cache line.
_OWN_PAGES_FROM = 2**18


def padded(width: int) -> int:
    """The next whole number of cache lines, in floats."""
    return -(-width // LINE) * LINE


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + LINE, np.float32)
    start = -memory.ctypes.data // 4 % LINE
    return memory[start : start + size].reshape(shape)


def empty_ids(size: int) -> np.ndarray:
    """Room for a chunk of int32, in pages of its own. malloc would keep them after the chunk is freed."""
    if size < _OWN_PAGES_FROM:
        return np.empty(size, np.int32)
    pages = mmap.mmap(-1, 4 * size, access=mmap.ACCESS_COPY)
    with contextlib.suppress(AttributeError, OSError):  # Linux only.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.int32)


def read_only(array: np.ndarray) -> np.ndarray:
    """An aligned, read-only view for a kernel. Arrow's arrays are read-only, and numba compiles once per type."""
    view = array.view() if array.flags.c_contiguous and array.flags.aligned else array.copy()
    view.flags.writeable = False
    return view


def optional(array: np.ndarray | None) -> np.ndarray:
    """Floats for a kernel, where an empty array stands for None so that one compilation serves both."""
    return read_only(np.zeros(0) if array is None else array)
