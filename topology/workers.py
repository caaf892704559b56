"""What both kinds of scheduler say about their workers."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import dask.base
import dask.config
from dask.utils import parse_timedelta


class Worker(NamedTuple):
    address: str | None
    threads: int
    memory: int


class Flag(Protocol):
    """An event that tasks can see."""

    def set(self) -> None: ...
    def clear(self) -> None: ...
    def is_set(self) -> bool: ...


def patience() -> float:
    """How many seconds to wait for workers."""
    return float(parse_timedelta(dask.config.get("chunkwise.worker-timeout", "5 minutes")))
