"""Handles to Actors that raise an error when the Actor is gone, where Dask's own would hang."""

import abc
import contextlib
import functools
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import dask.config
from dask.utils import parse_timedelta
from distributed import Actor, get_client

Result = TypeVar("Result")

POLL_SECONDS = 0.2
ATTEMPTS = 10  # Losses in a row, with no progress saved between them, before giving up.

_fetched: dict[str, dict[tuple[Any, ...], Any]] = {}  # By the Actor's key, for all threads of this process.
_fetching = threading.Lock()


class WorkerLost(ConnectionError):
    """A worker died or left, with state that Dask cannot recompute."""


def retrying(job: Callable[[], Result]) -> Result:
    """Call a job again whenever it loses a worker."""
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(WorkerLost):
            return job()
    return job()


class ActorHandle(abc.ABC):
    @abc.abstractmethod
    def send(self, method: str, *arguments: Any) -> Callable[[], Any]:
        """Start a method of the Actor, and return a function that waits for its result."""

    def call(self, method: str, *arguments: Any) -> Any:
        return self.send(method, *arguments)()

    def fetch(self, method: str, *arguments: Any) -> Any:
        """Like `call`, for a result that never changes: a process asks for it only once."""
        return self.call(method, *arguments)


class LocalActor(ActorHandle):
    """An Actor in this process. As on a worker, one method runs at a time."""

    def __init__(self, instance: Any) -> None:
        self._instance, self._lock = instance, threading.Lock()

    def send(self, method: str, *arguments: Any) -> Callable[[], Any]:
        with self._lock:
            result = getattr(self._instance, method)(*arguments)
        return lambda: result


class RemoteActor(ActorHandle):
    """An Actor on a worker. The handle may travel inside any object, and does not keep the Actor alive."""

    def __init__(self, kind: type, address: str, key: str) -> None:
        self.kind, self.address, self.key = kind, address, key

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteActor, (self.kind, self.address, self.key)

    @functools.cached_property
    def _actor(self) -> Actor:
        return Actor(self.kind, self.address, self.key)

    def send(self, method: str, *arguments: Any) -> Callable[[], Any]:
        name = f"{self.kind.__name__}.{method} on {self.address}"
        try:
            return functools.partial(self._wait, getattr(self._actor, method)(*arguments), name)
        except RuntimeError as error:
            raise WorkerLost(f"The worker was lost before {name}.") from error

    def fetch(self, method: str, *arguments: Any) -> Any:
        with _fetching:
            results = _fetched.setdefault(self.key, {})
            if (method, *arguments) not in results:
                results[method, *arguments] = self.call(method, *arguments)
            return results[method, *arguments]

    def _wait(self, reply: Any, name: str) -> Any:
        deadline = time.monotonic() + parse_timedelta(dask.config.get("chunkwise.actor-timeout", "10 minutes"))
        while time.monotonic() < deadline:
            try:
                return reply.result(timeout=POLL_SECONDS)
            except TimeoutError:
                if not self._exists():
                    raise WorkerLost(f"The Actor was lost during {name}.") from None
            except OSError as error:
                raise WorkerLost(f"The connection was lost during {name}.") from error
        raise WorkerLost(f"{name} did not answer within the Dask setting chunkwise.actor-timeout.")

    def _exists(self) -> bool:
        client: Any = get_client()
        return self.address in client.sync(client.scheduler.who_has, keys=[self.key]).get(self.key, ())


def forget(keys: list[str]) -> None:
    """Drop what this process fetched from some Actors."""
    for key in keys:
        _fetched.pop(key, None)
