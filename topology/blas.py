"""Keeping BLAS on the calling thread."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()  # The limit is the whole process's, so two holders would restore each other's.
_controller = functools.cache(ThreadpoolController)


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Then results do not depend on the machine's cores, and no idle BLAS thread spins beside the training."""
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
