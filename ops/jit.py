"""The options that all compiled code is built with."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate, and it counts no references. Those counts are atomic, so
# on arrays that threads share they would cost more than the arithmetic.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEP_OPTIONS: Any = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # numba notices edits to a kernel's own file only, and names the cache file after the function.
    function.__qualname__ += f"_{_source_digest(Path(function.__code__.co_filename).parent)}"
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No writable folder: compile once per process.
        compiled.enable_caching()
    return compiled


def step(function: Function, reorder_sums: bool = False) -> Function:
    """Mark a function as a part of kernels, to be inlined there. A sum vectorises only if it may be reordered."""
    options = {**_STEP_OPTIONS, "fastmath": {"reassoc"} if reorder_sums else False}
    return cast(Any, register_jitable(**options))(function)


def polymorphic(function: Function) -> Function:
    """A step that stands for the method of the same name on its first argument, a named tuple."""

    @overload(function, jit_options=_STEP_OPTIONS, strict=False)
    def choose(*types: Any) -> Any:
        return getattr(types[0].instance_class, function.__name__)

    return function


@functools.cache
def _source_digest(folder: Path) -> str:
    """Of all that a kernel may inline: steps come from its own folder, or from this one."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
