"""SIGTERM as an exception, which a run with a checkpoint can put off until it has saved its progress."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_waiting: list[threading.Event] = []


class Terminated(BaseException):
    pass


@contextlib.contextmanager
def raising_on_sigterm() -> Iterator[None]:
    def handle(*_: object) -> None:
        if not _waiting or _waiting[-1].is_set():
            raise Terminated("Stopped by SIGTERM.")
        _waiting[-1].set()

    before = signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextlib.contextmanager
def putting_off_sigterm() -> Iterator[threading.Event]:
    """The first signal only sets the event, and is raised when the block is left."""
    _waiting.append(asked := threading.Event())
    try:
        yield asked
    finally:
        _waiting.remove(asked)
    if asked.is_set():
        raise Terminated("Stopped by SIGTERM. The checkpoint is saved: run this again to go on.")
