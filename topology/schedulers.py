"""Choosing where graphs run: on the cluster of the user's Client, or else on threads."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import dask.base
import dask.config
import distributed

from .cluster import Cluster
from .connecting import check_installation
from .threads import Threads

Scheduler = Threads | Cluster

_lock, _configured, _clients = threading.Lock(), contextlib.ExitStack(), []


@contextlib.contextmanager
def open_scheduler() -> Iterator[Scheduler]:
    """The user's active Client if there is one, or else threads. Leaving releases all that was made."""
    if (client := active_client()) is None:
        yield Threads()
        return
    check_installation(client)
    with _as_current(client), contextlib.closing(Cluster(client)) as cluster:
        yield cluster


@contextlib.contextmanager
def _as_current(client: Any) -> Iterator[None]:
    """Dask's own context also changes the whole process's configuration, which runs in several threads would restore
    in the wrong order. So the first run makes that change for all, and the last one undoes it.
    """
    with _lock:
        if not _clients:
            _configured.enter_context(dask.config.set(scheduler="dask.distributed"))
        _clients.append(client)
    try:
        with client.as_current():
            yield
    finally:
        with _lock:
            _clients.remove(client)
            if not _clients:
                _configured.close()


def count_cores() -> int:
    """The threads that a computation would have now. It does not wait for workers."""
    client = active_client()
    return max(sum(client.nthreads().values()), 1) if client else Threads().workers()[0].threads


def active_client() -> Any:
    with _lock:
        try:
            owner = getattr(dask.base.get_scheduler(), "__self__", None)
        except RuntimeError:  # Another thread's run has hidden the Client that the configuration named.
            if not _clients:
                raise
            owner = _clients[0]
    return owner if isinstance(owner, distributed.Client) else None
