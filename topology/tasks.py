"""Building blocks of task graphs."""

import contextlib
import functools
import uuid
from collections.abc import Callable
from typing import Any, TypeAlias

import cloudpickle
from dask.base import annotate
from dask.delayed import Delayed, delayed
from dask.utils import funcname
from distributed import Future


class Held:
    """A finished result in this process: what a future is on a cluster."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def take(self) -> Any:
        """Give the value up, so that graphs which still refer to this part do not keep it alive."""
        return vars(self).pop("value")


class Sealed:
    """A user's object, which is unpickled in the task that opens it. A worker that fails to unpickle a task's
    argument drops its connection, and the computation hangs; this way the user gets the error.
    """

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getstate__(self) -> dict[str, Any]:
        return {"pickled": vars(self).get("pickled") or cloudpickle.dumps(self.value)}

    @functools.cached_property
    def value(self) -> Any:
        return self.open(vars(self)["pickled"])

    @staticmethod
    def open(pickled: bytes) -> Any:
        try:
            return cloudpickle.loads(pickled)
        except ImportError as error:
            raise ImportError(
                f"A worker cannot import {error.name!r}. Install it on the workers, or send it with "
                "Client.upload_file or cloudpickle.register_pickle_by_value."
            ) from error


Part: TypeAlias = Delayed | Future | Held  # A value that is, or will be, on some worker.


def task(function: Callable[..., Any], *arguments: Any, on: str | None = None) -> Delayed:
    """A lazy call with a key of its own.

    Arguments that are not parts go in as they are. Dask would search them for collections, and rebuild them.
    A call ``on`` a worker's address is never stolen, and waits for ever if that worker dies: so watch the worker.
    """
    slots = [i for i, argument in enumerate(arguments) if isinstance(argument, Delayed | Future)]
    literals = [None if isinstance(argument, Delayed | Future) else argument for argument in arguments]
    name = f"{funcname(function).strip('_')}-{uuid.uuid4().hex}"
    call = delayed(functools.partial(_call, function, literals, slots), name=name, pure=False)
    with annotate(workers=[on]) if on else contextlib.nullcontext():
        return call(*(arguments[i] for i in slots), dask_key_name=name)


def identity(value: Any) -> Any:
    return value


def _call(function: Callable[..., Any], literals: list[Any], slots: list[int], *values: Any) -> Any:
    arguments = [literal.value if isinstance(literal, Held) else literal for literal in literals]
    for slot, value in zip(slots, values, strict=True):
        arguments[slot] = value
    return function(*arguments)
