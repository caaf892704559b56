"""The Actor that holds a run's alphabets and statistics, and the two ends that talk to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...topology.actors import ActorHandle, Result, retrying
from ...topology.schedulers import Scheduler


class FeatureStore:
    """Numbered versions of named entries. A version never changes, so readers may keep what they fetched."""

    def __init__(self) -> None:
        self._versions: dict[int, Mapping[str, Any]] = {}
        self._fetches = 0

    def publish(self, version: int, entries: Mapping[str, Any]) -> None:
        self._versions.setdefault(version, entries)

    def read(self, version: int, name: str) -> Any:
        self._fetches += 1
        return self._versions[version][name]

    def count_fetches(self) -> int:
        return self._fetches


@dataclass(frozen=True)
class Entry:
    """What tasks carry in place of an alphabet."""

    store: ActorHandle
    version: int
    name: str

    def get(self) -> Any:
        return self.store.fetch("read", self.version, self.name)


class Publisher:
    """The driver's end. It remembers each version, so that it can rebuild a lost store."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._versions: list[Mapping[str, Any]] = []
        self._store: ActorHandle | None = None
        self._n_sent = 0

    def publish(self, **entries: Any) -> None:
        """Start a version, with these entries added or replaced."""
        self._versions.append({**self._versions[-1], **entries} if self._versions else entries)

    def run(self, name: str, job: Callable[[Entry], Result]) -> Result:
        """Call a job with an entry, and again with a new one whenever the store is lost with its worker."""
        return retrying(lambda: job(self.entry(name)))

    def entry(self, name: str) -> Entry:
        """An entry of the latest version, in a store that is alive now."""
        if self._store is None or not self._scheduler.is_alive(self._store):
            self._store, self._n_sent = self._scheduler.actor(FeatureStore), 0
        while self._n_sent < len(self._versions):
            self._store.call("publish", self._n_sent, self._versions[self._n_sent])
            self._n_sent += 1
        return Entry(self._store, self._n_sent - 1, name)
