"""BLAS's float32 matrix product, for kernels. numba's own would allocate, and takes no strides."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import signature
from numba.extending import get_cython_function_address, intrinsic

from ..jit import step


@functools.cache
def sgemm_address() -> int:
    """Kernels take it as an argument, since a cached one cannot hold an address."""
    return get_cython_function_address("scipy.linalg.cython_blas", "sgemm")


@step
def multiply(sgemm: int, left: np.ndarray, right: np.ndarray, product: np.ndarray, flips: tuple[bool, bool]) -> None:
    """``product = left @ right``, with each factor transposed if ``flips`` says so. Rows may be apart in memory."""
    n_rows, n_columns = product.shape
    # BLAS goes by columns, so it is given the transposed product.
    _call(
        sgemm,
        np.uint8(ord("T") if flips[1] else ord("N")),
        np.uint8(ord("T") if flips[0] else ord("N")),
        np.int32(n_columns),
        np.int32(n_rows),
        np.int32(left.shape[0] if flips[0] else left.shape[1]),
        np.float32(1),
        right,
        np.int32(right.strides[0] // 4),
        left,
        np.int32(left.strides[0] // 4),
        np.float32(0),
        product,
        np.int32(product.strides[0] // 4),
    )


def _declare_call(_context: Any, address: Any, *arguments: Any) -> Any:
    """Call a Fortran routine, which takes everything by reference."""

    def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else cgutils.alloca_once_value(builder, value)
            for kind, value in zip(called.args[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        routine = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(values[0], routine.as_pointer()), pointers)
        return context.get_dummy_value()

    return signature(types.void, address, types.StarArgTuple.from_types(arguments)), generate


_call: Any = intrinsic(_declare_call)
