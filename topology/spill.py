"""Keeping values on disk: cached chunks past the memory budget, and arrays too large for one process."""

import itertools
import pickle
import tempfile
import threading
from collections.abc import Iterable
from typing import Any

import dask.config
import numpy as np
import pyarrow as pa
from dask.sizeof import sizeof
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT

FLOATS_PER_BAND = 2**22  # A good size for the bands of `array_on_disk`.


def memory_budget() -> int:
    return parse_bytes(dask.config.get("chunkwise.memory-budget", MEMORY_LIMIT // 4))


class Budget:
    """Admits values to memory up to the Dask setting ``chunkwise.memory-budget``, and the rest to disk."""

    def __init__(self) -> None:
        self._left = memory_budget()
        self._lock = threading.Lock()

    def admit(self, value: Any) -> Any:
        size = sizeof(value)
        with self._lock:
            if size <= self._left:
                self._left -= size
                return value
        return spill(value)


def spill(value: Any) -> Any:
    """An equal value whose arrays are read-only maps of a nameless file, which lasts as long as they do."""
    buffers: list[pickle.PickleBuffer] = []
    skeleton = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    raws = [buffer.raw() for buffer in buffers]
    starts = list(itertools.accumulate((len(raw) + -len(raw) % 64 for raw in raws), initial=0))
    whole = _mapped(piece for raw in raws for piece in (raw, bytes(-len(raw) % 64)))
    views = [whole.slice(start, len(raw)) for start, raw in zip(starts, raws, strict=False)]
    return pickle.loads(skeleton, buffers=views)


def array_on_disk(shape: tuple[int, ...], bands: Iterable[np.ndarray]) -> np.ndarray:
    """A read-only float32 array, mapped like a spilled value, from its rows in order."""
    return np.frombuffer(_mapped(np.ascontiguousarray(band).data for band in bands), np.float32).reshape(shape)


def _mapped(pieces: Iterable[Any]) -> pa.Buffer:
    with tempfile.NamedTemporaryFile(dir=dask.config.get("temporary-directory", None)) as file:
        file.writelines(pieces)
        file.flush()
        with pa.memory_map(file.name) as mapped:  # Unlike the standard library's map, it keeps no descriptor.
            return mapped.read_buffer()
