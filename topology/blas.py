"""Keeping BLAS on the calling thread."""

import contextlib
import functools
import threading
from collections.abc import Iterator

import scipy.linalg  # noqa: F401  # Its own BLAS must be loaded before the controller looks for libraries.
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock, _limit, _holders = threading.Lock(), contextlib.ExitStack(), set()


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Then results do not depend on the machine's cores, and no idle BLAS thread spins beside the training.

    The limit is the whole process's, so the first holder sets it and the last one lifts it.
    """
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders.add(holder := object())
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            if not _holders:
                _limit.close()
