"""Choosing where graphs run: on the cluster of the user's Client, or else on threads."""

from __future__ import annotations

import contextlib
import contextvars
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

_configuring = threading.Lock()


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
    """Dask's own context also changes the process's configuration, which runs in several threads would restore for
    each other. So it is left at once, and only its context variables are kept.
    """
    with _configuring, client.as_current():
        variables = [variable for variable, value in contextvars.copy_context().items() if value is client]
    befores = [variable.get(None) for variable in variables]
    for variable in variables:
        variable.set(client)
    try:
        yield
    finally:
        for variable, before in zip(variables, befores, strict=True):
            variable.set(before)


def count_cores() -> int:
    """The threads that a computation would have now. It does not wait for workers."""
    client = active_client()
    return max(sum(client.nthreads().values()), 1) if client else Threads().workers()[0].threads


def active_client() -> Any:
    with _configuring:
        owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, distributed.Client) else None
