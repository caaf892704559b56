"""The two places where graphs run: this process's threads, or the cluster of the user's Client."""

from __future__ import annotations

import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import dask.base
import dask.config
import distributed
from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT

from .actors import POLL_SECONDS, ActorHandle, LocalActor, RemoteActor, WorkerLost, forget
from .spill import Budget
from .tasks import Held, Part, identity, task

Result = TypeVar("Result")
PATIENCE = 60  # Seconds to wait for a cluster's first worker.
ATTEMPTS = 10  # Losses in a row, with no progress between them, before giving up.


class Worker(NamedTuple):
    address: str | None
    threads: int
    memory: int


class Flag(Protocol):
    """An event that tasks can see."""

    def set(self) -> None: ...
    def clear(self) -> None: ...
    def is_set(self) -> bool: ...


@contextlib.contextmanager
def open_scheduler() -> Iterator[Scheduler]:
    """The user's active Client if there is one, or else threads. Leaving releases all that was made."""
    if (client := _active_client()) is None:
        yield Threads()
        return
    with contextlib.closing(Cluster(client)) as cluster:
        yield cluster


def count_cores() -> int:
    """The threads that a computation would have now. It does not wait for workers."""
    client = _active_client()
    return max(sum(client.nthreads().values()), 1) if client else Threads().workers()[0].threads


def _active_client() -> Any:
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, distributed.Client) else None


def retrying(stage: Callable[[], Result]) -> Result:
    """Run a stage again when it loses a worker."""
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(WorkerLost):
            return stage()
    return stage()


class Threads:
    """Dask's threaded scheduler."""

    shares_memory = True

    def workers(self) -> list[Worker]:
        return [Worker(None, dask.config.get("num_workers", None) or CPU_COUNT, MEMORY_LIMIT)]

    def compute(self, parts: Sequence[Part], watch: Sequence[Worker] = ()) -> list[Any]:
        lazy = [part for part in parts if not isinstance(part, Held)]
        results = iter(dask.base.compute(*lazy, scheduler="threads", optimize_graph=False))
        return [part.value if isinstance(part, Held) else next(results) for part in parts]

    def keep(self, parts: Sequence[Part], spill: bool = False, watch: Sequence[Worker] = ()) -> list[Part]:
        """Compute parts, and return parts that stand for the results."""
        if spill:
            admit = Budget().admit
            parts = [task(admit, part) for part in parts]
        return self.put(self.compute(parts))

    def put(self, values: Iterable[Any], spill: bool = False) -> list[Part]:
        return [Held(value) for value in (map(Budget().admit, values) if spill else values)]

    def replace(self, parts: list[Part], convert: Callable[[Any], Any]) -> list[Part]:
        """Convert kept parts, freeing each in turn so that both versions are never held in full."""
        admit = Budget().admit
        return self.keep([task(lambda take: admit(convert(take())), cast(Held, part).take) for part in parts])

    def actor(self, kind: type, *arguments: Any) -> ActorHandle:
        return LocalActor(kind(*arguments))

    def is_alive(self, actor: ActorHandle) -> bool:
        return True

    def flag(self) -> Flag:
        return threading.Event()


class Cluster:
    """A Client's workers. The methods mean what they do in `Threads`; workers spill by themselves."""

    shares_memory = False

    def __init__(self, client: Any) -> None:
        self._client = client
        self._actors: dict[str, distributed.Future] = {}

    def workers(self) -> list[Worker]:
        deadline = time.monotonic() + PATIENCE
        while not (found := self._client.scheduler_info(n_workers=-1)["workers"]):
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"The scheduler at {self._client.scheduler.address} had no workers for {PATIENCE} s."
                )
            time.sleep(POLL_SECONDS)
        return [
            Worker(address, info["nthreads"], info["memory_limit"] or MEMORY_LIMIT)
            for address, info in sorted(found.items())
        ]

    def compute(self, parts: Sequence[Part], watch: Sequence[Worker] = ()) -> list[Any]:
        return self._client.gather(self.keep(parts, watch=watch))

    def keep(self, parts: Sequence[Part], spill: bool = False, watch: Sequence[Worker] = ()) -> list[Part]:
        """If a worker in ``watch`` is lost meanwhile, raise `WorkerLost` rather than let Dask recompute."""
        futures = self._client.compute(list(parts), optimize_graph=False)
        try:
            self._wait(futures, {worker.address for worker in watch})
        except BaseException:
            self._client.cancel([new for new, part in zip(futures, parts, strict=True) if new is not part])
            raise
        return futures

    def put(self, values: Iterable[Any], spill: bool = False) -> list[Part]:
        # Scattered data dies with its worker. The scheduler keeps a task's arguments, so these do not.
        return [self._client.compute(task(identity, value)) for value in values]

    def replace(self, parts: list[Part], convert: Callable[[Any], Any]) -> list[Part]:
        """The old parts stay: converting them again is the way back after a loss."""
        return self.keep([task(convert, part) for part in parts])

    def actor(self, kind: type, *arguments: Any) -> ActorHandle:
        key = f"{kind.__name__}-{uuid.uuid4().hex}"
        future = self._actors[key] = self._client.submit(kind, *arguments, key=key, actor=True)
        self._wait([future], set())
        for address in self._client.who_has([future]).get(key, ()):
            return RemoteActor(kind, address, key)
        raise WorkerLost(f"The worker that held a new {kind.__name__} was lost.")

    def is_alive(self, actor: ActorHandle) -> bool:
        return isinstance(actor, RemoteActor) and actor.address in self._client.nthreads()

    def flag(self) -> Flag:
        return _SchedulerFlag()

    def close(self) -> None:
        if self._actors and self._client.status == "running":
            self._client.cancel(list(self._actors.values()), force=True)
            self._client.run(forget, list(self._actors), on_error="ignore")
        self._actors.clear()

    def _wait(self, futures: list[distributed.Future], watch: set[str | None]) -> None:
        pending = futures
        while pending:
            with contextlib.suppress(TimeoutError):
                distributed.wait(pending, timeout=POLL_SECONDS)
            if watch and (lost := watch - self._client.nthreads().keys()):
                raise WorkerLost(f"Lost the worker at {min(map(str, lost))}.")
            for future in pending:
                if future.status in ("error", "cancelled"):
                    future.result()
            pending = [future for future in pending if future.status != "finished"]


class _SchedulerFlag:
    """An event on the scheduler, which forgets it once it is clear. Tasks look at it only now and then."""

    def __init__(self) -> None:
        self._event = distributed.Event(f"chunkwise-{uuid.uuid4().hex}")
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


Scheduler = Threads | Cluster
