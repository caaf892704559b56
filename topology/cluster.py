"""Running graphs on a Client's workers, with an eye on those that die."""

from __future__ import annotations

import asyncio
import concurrent.futures
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask.base
import dask.config
import distributed
from distributed.system import MEMORY_LIMIT

from .actors import POLL_SECONDS, ActorHandle, RemoteActor, WorkerLost, forget
from .tasks import Part, identity, task
from .workers import Flag, Worker, patience


class Cluster:
    """A Client's workers. The methods mean what they do in `Threads`; workers spill by themselves."""

    shares_memory = False

    def __init__(self, client: Any) -> None:
        self._client = client
        self._actors: dict[str, distributed.Future] = {}
        self._stuck_since: float | None = None

    def workers(self) -> list[Worker]:
        while not (found := self._describe_workers()):
            self.keep([task(identity, None)])  # An adaptive cluster starts workers only when there are tasks.
        return [
            Worker(address, info["nthreads"], info["memory_limit"] or MEMORY_LIMIT)
            for address, info in sorted(found.items())
        ]

    def limit_threads(self, n_threads: int) -> None:
        """A worker's threads are the user's choice."""

    def compute(self, parts: Sequence[Part], watch: Sequence[Worker] = ()) -> list[Any]:
        return self._await(self._gather, parts, watch)

    def keep(self, parts: Sequence[Part], spill: bool = False, watch: Sequence[Worker] = ()) -> list[Part]:
        """If a worker in ``watch`` is lost meanwhile, raise `WorkerLost` rather than let Dask recompute."""
        return self._await(self._finish, parts, watch)

    def start(self, parts: Sequence[Part]) -> list[Part]:
        lazy = [part for part in parts if not isinstance(part, distributed.Future)]
        futures = iter(self._client.compute(lazy, optimize_graph=False) if lazy else ())
        return [part if isinstance(part, distributed.Future) else next(futures) for part in parts]

    def release(self, parts: Sequence[Part]) -> None:
        if parts and self._client.status == "running":
            self._client.cancel(list(parts), force=True)

    def lend(self, value: Any) -> Part:
        try:
            return self._client.scatter([value], hash=False)[0]  # In a list, or Dask would take the value apart.
        except OSError as error:
            raise WorkerLost("A worker was lost while data was sent to it.") from error

    def put(self, values: Iterable[Any], spill: bool = False) -> list[Part]:
        # Scattered data dies with its worker. The scheduler keeps a task's arguments, so these do not.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return [self.start([task(identity, value)])[0] for value in values]

    def replace(self, parts: list[Part], convert: Callable[[Any], Any]) -> list[Part]:
        """The old parts stay: converting them again is the way back after a loss."""
        return self.keep([task(convert, part) for part in parts])

    def actor(self, kind: type, *arguments: Any, on: Worker | None = None) -> ActorHandle:
        worker, key = on or self.workers()[0], f"{kind.__name__}-{uuid.uuid4().hex}"
        self._actors[key] = self._client.submit(kind, *arguments, key=key, actor=True, workers=[worker.address])
        self.keep([self._actors[key]], watch=[worker])
        return RemoteActor(kind, str(worker.address), key)

    def dismiss(self, actors: Sequence[ActorHandle]) -> None:
        self.release([self._actors.pop(actor.key) for actor in actors if isinstance(actor, RemoteActor)])

    def is_alive(self, actor: ActorHandle) -> bool:
        if not isinstance(actor, RemoteActor):
            return False
        return actor.address in self._client.nthreads() and self._actors[actor.key].status == "finished"

    def flag(self) -> Flag:
        return _SchedulerFlag(self._client)

    def close(self) -> None:
        self.release(list(self._actors.values()))
        if self._actors and self._client.status == "running":
            self._client.run(forget, list(self._actors), on_error="ignore")
        self._actors.clear()

    async def _gather(self, futures: list[Any]) -> list[Any]:
        return await self._client.gather(await self._finish(futures), asynchronous=True)

    async def _finish(self, futures: list[Any]) -> list[Any]:
        async def finish(future: Any) -> None:
            await distributed.wait([future])
            if future.status != "finished":
                await future

        await asyncio.gather(*map(finish, futures))
        return futures

    def _await(self, outcome: Callable[[list[Any]], Any], parts: Sequence[Part], watch: Sequence[Worker]) -> Any:
        """Start parts and wait for an outcome of their futures, keeping an eye on the workers."""
        futures = self.start(parts)
        waiting = asyncio.run_coroutine_threadsafe(outcome(futures), self._client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([waiting], POLL_SECONDS).done:
                self._check(watch)
            if waiting.cancelled() or isinstance(waiting.exception(), concurrent.futures.CancelledError):
                raise WorkerLost("Data was lost with a worker.")
            if waiting.exception():
                self._check(watch)
            self._stuck_since = None
            return waiting.result()
        except BaseException:
            waiting.cancel()
            self.release([future for future, part in zip(futures, parts, strict=True) if future is not part])
            raise

    def _check(self, watch: Sequence[Worker]) -> None:
        found = self._describe_workers()
        for worker in watch:
            if worker.address not in found:
                raise WorkerLost(f"Lost the worker at {worker.address}.")
        paused = [worker.address for worker in watch if found[worker.address]["status"] == "paused"]
        self._stuck_since = (self._stuck_since or time.monotonic()) if paused or not found else None
        if self._stuck_since and time.monotonic() > self._stuck_since + patience():
            cause = (
                f"The worker at {paused[0]} is paused for lack of memory" if paused else "The cluster has no workers"
            )
            raise TimeoutError(f"{cause}, and has been so for longer than the Dask setting chunkwise.worker-timeout.")

    def _describe_workers(self) -> dict[Any, dict[str, Any]]:
        return self._client.scheduler_info(n_workers=-1)["workers"]


class _SchedulerFlag:
    """An event on the scheduler, which forgets it once it is clear. Tasks look at it only now and then."""

    def __init__(self, client: Any) -> None:
        self._event = distributed.Event(f"chunkwise-{uuid.uuid4().hex}", client)
        self._state, self._seen_at = True, time.monotonic()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _seen_at=time.monotonic())

    def set(self) -> None:
        self._event.set()
        self._state = True

    def clear(self) -> None:
        self._state = False
        self._event.clear()

    def is_set(self) -> bool:
        if self._state and time.monotonic() > self._seen_at + POLL_SECONDS:
            self._seen_at = time.monotonic()
            self._state = bool(self._event.is_set())
        return self._state
