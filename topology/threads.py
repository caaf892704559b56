"""Running graphs on this process's threads."""

from __future__ import annotations

import contextvars
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import dask.base
import dask.config
from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT

from .actors import ActorHandle, LocalActor
from .spill import Budget
from .tasks import Held, Part, task
from .workers import Flag, Worker


class Threads:
    """Dask's threaded scheduler."""

    shares_memory = True
    _most_threads = sys.maxsize

    def workers(self) -> list[Worker]:
        return [Worker(None, dask.config.get("num_workers", None) or CPU_COUNT, MEMORY_LIMIT)]

    def limit_threads(self, n_threads: int) -> None:
        """For passes over chunks. Tasks that were dealt to watched workers still get all."""
        self._most_threads = n_threads

    def compute(self, parts: Sequence[Part], watch: Sequence[Worker] = ()) -> list[Any]:
        lazy = [part for part in parts if not isinstance(part, Held)]
        n_threads = self.workers()[0].threads if watch else min(self.workers()[0].threads, self._most_threads)
        results = iter(dask.base.compute(*lazy, scheduler="threads", num_workers=n_threads, optimize_graph=False))
        return [part.value if isinstance(part, Held) else next(results) for part in parts]

    def keep(self, parts: Sequence[Part], spill: bool = False, watch: Sequence[Worker] = ()) -> list[Part]:
        """Compute parts, and return parts that stand for the results."""
        if spill:
            admit = Budget().admit
            parts = [task(admit, part) for part in parts]
        return self.put(self.compute(parts, watch))

    def start(self, parts: Sequence[Part]) -> list[Part]:
        """Like `keep`, but it need not wait."""
        return self.keep(parts, watch=self.workers())

    def release(self, parts: Sequence[Part]) -> None:
        """Give up kept or started parts, and any work towards them."""

    def lend(self, value: Any) -> Part:
        """Like `put`, for one large value that may be lost with its worker."""
        return Held(value)

    def put(self, values: Iterable[Any], spill: bool = False) -> list[Part]:
        return [Held(value) for value in (map(Budget().admit, values) if spill else values)]

    def replace(self, parts: list[Part], convert: Callable[[Any], Any]) -> list[Part]:
        """Convert kept parts, freeing each in turn so that both versions are never held in full."""
        admit = Budget().admit
        return self.keep([task(lambda take: admit(convert(take())), cast(Held, part).take) for part in parts])

    def actor(self, kind: type, *arguments: Any, on: Worker | None = None) -> ActorHandle:
        return LocalActor(self.compute([task(kind, *arguments)])[0])

    def dismiss(self, actors: Sequence[ActorHandle]) -> None:
        """Free Actors before the scheduler is closed."""

    def is_alive(self, actor: ActorHandle) -> bool:
        return True

    def flag(self) -> Flag:
        return threading.Event()


def in_threads(function: Callable[[Any], Any], items: Collection[Any], n_threads: int | None = None) -> list[Any]:
    """``function`` of each item, on threads of this process that last for this call. By default one for each core."""
    n_threads = min(n_threads or Threads().workers()[0].threads, len(items))
    if n_threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_threads, thread_name_prefix="chunkwise") as pool:
        # Dask keeps the current worker in a context variable.
        results = [pool.submit(contextvars.copy_context().run, function, item) for item in items]
    return [result.result() for result in results]
