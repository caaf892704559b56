"""Handles to Actors that raise an error when the Actor is gone, where Dask's own would hang."""

import threading
import time
from typing import Any, Protocol

import dask.config
from dask.utils import parse_timedelta
from distributed import Actor, get_client

POLL_SECONDS = 0.2

_fetched: dict[str, dict[tuple[Any, ...], Any]] = {}  # By the Actor's key, for all threads of this process.
_fetching = threading.Lock()


class WorkerLost(ConnectionError):
    """A worker died or left, with state that Dask cannot recompute."""


class ActorHandle(Protocol):
    def call(self, method: str, *arguments: Any) -> Any:
        """Run a method of the Actor and wait for its result."""

    def fetch(self, method: str, *arguments: Any) -> Any:
        """Like `call`, for a result that never changes: a process asks for it only once."""


class LocalActor:
    """An Actor in this process. As on a worker, one method runs at a time."""

    def __init__(self, instance: Any) -> None:
        self._instance, self._lock = instance, threading.Lock()

    def call(self, method: str, *arguments: Any) -> Any:
        with self._lock:
            return getattr(self._instance, method)(*arguments)

    fetch = call


class RemoteActor:
    """An Actor on a worker. The handle may travel inside any object, and does not keep the Actor alive."""

    def __init__(self, kind: type, address: str, key: str) -> None:
        self.kind, self.address, self.key = kind, address, key

    def call(self, method: str, *arguments: Any) -> Any:
        name = f"{self.kind.__name__}.{method} on {self.address}"
        deadline = time.monotonic() + parse_timedelta(dask.config.get("chunkwise.actor-timeout", "10 minutes"))
        try:
            reply = getattr(Actor(self.kind, self.address, self.key), method)(*arguments)
        except RuntimeError as error:
            raise WorkerLost(f"The worker was lost before {name}.") from error
        while time.monotonic() < deadline:
            try:
                return reply.result(timeout=POLL_SECONDS)
            except TimeoutError:
                if self.address not in get_client().nthreads():  # pyright: ignore[reportOperatorIssue]
                    raise WorkerLost(f"The worker was lost during {name}.") from None
            except OSError as error:
                raise WorkerLost(f"The connection was lost during {name}.") from error
        raise TimeoutError(f"{name} did not answer within the Dask setting chunkwise.actor-timeout.")

    def fetch(self, method: str, *arguments: Any) -> Any:
        with _fetching:
            results = _fetched.setdefault(self.key, {})
            if (method, *arguments) not in results:
                results[method, *arguments] = self.call(method, *arguments)
            return results[method, *arguments]


def forget(keys: list[str]) -> None:
    """Drop what this process fetched from some Actors."""
    for key in keys:
        _fetched.pop(key, None)
