"""Connecting to a scheduler, and making sure early that its cluster can do the work."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask.config
import distributed
from dask.utils import parse_timedelta

_checked: weakref.WeakSet[Any] = weakref.WeakSet()


@contextlib.contextmanager
def connect(scheduler: str | None) -> Iterator[None]:
    """Make a scheduler the active one, by its address or file. Dask's configuration has the default, and TLS's."""
    if not (
        scheduler := scheduler or dask.config.get("scheduler-address", None) or dask.config.get("scheduler-file", None)
    ):
        yield
        return
    seconds = parse_timedelta(dask.config.get("chunkwise.connect-timeout", "10s"))
    is_file = scheduler.endswith(".json") or Path(scheduler).is_file()
    if is_file and not Path(scheduler).is_file():
        raise FileNotFoundError(f"There is no scheduler file {scheduler}.")
    try:
        with dask.config.set({"scheduler-address": None}):
            client = distributed.Client(**{"scheduler_file" if is_file else "address": scheduler}, timeout=seconds)  # pyright: ignore
    except (OSError, RuntimeError, TypeError) as error:
        raise ConnectionError(f"Cannot reach the scheduler at {scheduler}: {error}") from error
    with client:
        _await_workers(client, parse_timedelta(dask.config.get("chunkwise.worker-timeout", seconds)))
        check_installation(client)
        yield


def _await_workers(client: Any, seconds: float) -> None:
    demand = client.submit(abs, 0, pure=False)  # An adaptive cluster starts workers only when there are tasks.
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        raise TimeoutError(
            f"The cluster has no workers after {seconds:g} s. Start some, or raise the Dask setting "
            "chunkwise.worker-timeout."
        ) from None
    finally:
        demand.release()


def check_installation(client: Any) -> None:
    """Once for each Client. A process that cannot unpickle a task drops its connection, and the computation hangs."""

    # Being local, it travels by value, and so runs where chunkwise cannot be imported.
    def find_version() -> str | None:
        import importlib.metadata
        import importlib.util

        if importlib.util.find_spec("chunkwise") is None:
            return None
        return next((found.version for found in importlib.metadata.distributions(name="chunkwise")), "")

    if client in _checked:
        return
    found = {f"The worker at {address}": version for address, version in ask_workers(client, find_version).items()}
    own = find_version()
    for who, version in {**found, "The scheduler": client.run_on_scheduler(find_version)}.items():
        if version is None:
            raise ImportError(
                f"{who} does not have chunkwise. Install version {own} on the scheduler and every worker."
            )
        if version and own and version != own:
            raise ImportError(
                f"{who} has chunkwise {version}, but this process has {own}. Install the same everywhere."
            )
    _checked.add(client)


def ask_workers(client: Any, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """Each worker's answer, by address. One that is just leaving has none."""
    return client.run(function, *arguments, on_error="ignore")
