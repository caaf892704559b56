"""A scratch folder that the driver and all workers can write to."""

from __future__ import annotations

import contextlib
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from ...topology.actors import retrying
from ...topology.schedulers import Scheduler
from ...topology.tasks import task


@contextlib.contextmanager
def shared_folder(parent: Path, scheduler: Scheduler) -> Iterator[Path]:
    """A scratch folder for the parts, once every worker has shown that it can write there."""
    with tempfile.TemporaryDirectory(prefix=".chunkwise-", dir=parent, ignore_cleanup_errors=True) as name:
        if shut_out := retrying(lambda: _find_shut_out(Path(name), scheduler)):
            raise ValueError(
                f"The worker at {shut_out[0]} cannot write to {parent}. Choose a disk that all workers share."
            )
        yield Path(name)


def _find_shut_out(folder: Path, scheduler: Scheduler) -> list[str | None]:
    marks = {worker: folder / uuid.uuid4().hex for worker in scheduler.workers()}
    scheduler.compute([task(_try_to_touch, mark, on=worker.address) for worker, mark in marks.items()], list(marks))
    return [worker.address for worker, mark in marks.items() if not mark.exists()]


def _try_to_touch(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.touch()
