"""Keeping cached chunks within the memory budget when there is no cluster to do it."""

import itertools
import pickle
import tempfile
import threading
from typing import Any

import dask.config
import pyarrow as pa
from dask.sizeof import sizeof
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT


class Budget:
    """Admits values to memory up to the Dask setting ``chunkwise.memory-budget``, and the rest to disk."""

    def __init__(self) -> None:
        self._left = parse_bytes(dask.config.get("chunkwise.memory-budget", MEMORY_LIMIT // 4))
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
    with tempfile.NamedTemporaryFile(dir=dask.config.get("temporary-directory", None)) as file:
        for start, raw in zip(starts, raws, strict=False):
            file.seek(start)
            file.write(raw)
        file.truncate(starts[-1])
        file.flush()
        with pa.memory_map(file.name) as mapped:  # Unlike the standard library's map, it keeps no descriptor.
            whole = mapped.read_buffer()
    views = [whole.slice(start, len(raw)) for start, raw in zip(starts, raws, strict=False)]
    return pickle.loads(skeleton, buffers=views)
