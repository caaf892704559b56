"""Choosing where graphs run: on the cluster of the user's Client, or else on threads."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import dask.base
import dask.config
import distributed

from .cluster import Cluster
from .connecting import check_installation
from .threads import Threads

Scheduler = Threads | Cluster


@contextlib.contextmanager
def open_scheduler() -> Iterator[Scheduler]:
    """The user's active Client if there is one, or else threads. Leaving releases all that was made."""
    if (client := active_client()) is None:
        yield Threads()
        return
    check_installation(client)
    with client.as_current(), contextlib.closing(Cluster(client)) as cluster:
        yield cluster


def count_cores() -> int:
    """The threads that a computation would have now. It does not wait for workers."""
    client = active_client()
    return max(sum(client.nthreads().values()), 1) if client else Threads().workers()[0].threads


def active_client() -> Any:
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, distributed.Client) else None
