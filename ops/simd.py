"""Explicit vectors for numba kernels.

A function marked ``@staged`` runs once, while its caller is compiled, and its arithmetic on `Value` objects
emits LLVM instructions. Python's own loops therefore unroll, and a Python list of values is a tile held in
registers; `Emitter.range` and `Emitter.cases` are the loops and branches that remain at run time. LLVM lowers
the vectors to AVX-512, AVX2 or NEON.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.typing.templates import signature
from numba.extending import intrinsic

from .memory import LINE

_CPU_FEATURES: str = getattr(config, "CPU_FEATURES") or codegen.get_host_cpu_features()  # noqa: B009
LANES = 16 if "+avx512f" in _CPU_FEATURES else 8

_FLOAT, _INT, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class Value:
    """An integer, a float or a vector of floats in a register."""

    def __init__(self, emit: Emitter, llvm: Any) -> None:
        self.emit, self.llvm = emit, llvm

    def _like(self, other: Value | float) -> Any:
        return other.llvm if isinstance(other, Value) else ir.Constant(self.llvm.type, other)

    def _apply(self, instruction: str, other: Value | float) -> Value:
        builder, operand = self.emit.builder, self._like(other)
        if isinstance(self.llvm.type, ir.IntType):
            return Value(self.emit, getattr(builder, instruction)(self.llvm, operand))
        # "contract" lets a * b + c become one fused multiply-add.
        return Value(self.emit, getattr(builder, f"f{instruction}")(self.llvm, operand, flags=["contract"]))

    def __add__(self, other: Value | float) -> Value:
        return self._apply("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self._apply("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self._apply("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self._apply("div", other)

    def __and__(self, other: int) -> Value:
        return self._apply("and_", other)

    def __abs__(self) -> Value:
        return self._call("fabs")

    def widened(self) -> Value:
        """A 32-bit integer as an index."""
        return Value(self.emit, self.emit.builder.sext(self.llvm, _INT))

    def sqrt(self) -> Value:
        return self._call("sqrt")

    def _call(self, name: str) -> Value:
        return Value(self.emit, self.emit.call(f"llvm.{name}.v{LANES}f32", _VECTOR, self.llvm))

    def equals(self, other: int) -> Value:
        """1 or 0, for integers."""
        same = self.emit.builder.icmp_signed("==", self.llvm, self._like(other))
        return Value(self.emit, self.emit.builder.zext(same, _INT))

    def if_above(self, limit: float, then: Value | float, otherwise: Value | float) -> Value:
        """Choose lane by lane. NaN is not above anything."""
        above = self.emit.builder.fcmp_ordered(">", self.llvm, self._like(limit))
        return Value(self.emit, self.emit.builder.select(above, self._like(then), self._like(otherwise)))

    def shuffle(self, other: Value, lanes: Iterable[int]) -> Value:
        """Pick lanes from this vector and the other, laid end to end."""
        mask = ir.Constant(ir.VectorType(_LANE, LANES), list(lanes))
        return Value(self.emit, self.emit.builder.shuffle_vector(self.llvm, other.llvm, mask))

    def broadcast(self) -> Value:
        """A vector with this float in every lane."""
        first = self.emit.builder.insert_element(ir.Constant(_VECTOR, None), self.llvm, _LANE(0))
        return Value(self.emit, first).shuffle(self.emit.vector(0.0), [0] * LANES)

    def polynomial(self, *coefficients: float) -> Value:
        """Horner's rule, with the highest power first."""
        total = self.emit.vector(coefficients[0])
        for coefficient in coefficients[1:]:
            total = total * self + coefficient
        return total

    def exp2(self) -> Value:
        """``2 ** x`` for x in -126..126, to 1e-4: a cubic for the fraction, and the rest as exponent bits."""
        builder, integers = self.emit.builder, ir.VectorType(_LANE, LANES)
        whole = self._call("floor")
        power = (self - whole).polynomial(0.07802452, 0.22606716, 0.69583354, 0.99992522)
        exponent = builder.shl(builder.fptosi(whole.llvm, integers), ir.Constant(integers, 23))
        bits = builder.add(builder.bitcast(power.llvm, integers), exponent)
        return Value(self.emit, builder.bitcast(bits, _VECTOR))


class Memory:
    """Floats or integers from some address on. ``len`` cannot be a `Value`, so an array's length is ``size``."""

    def __init__(self, emit: Emitter, pointer: Any, size: Any = None) -> None:
        self.emit, self.pointer, self.size = emit, pointer, Value(emit, size)

    def _at(self, index: Value | int, kind: Any) -> Any:
        offset = index.llvm if isinstance(index, Value) else _INT(index)
        return self.emit.builder.bitcast(self.emit.builder.gep(self.pointer, [offset]), kind.as_pointer())

    def __getitem__(self, index: Value | int) -> Value:
        return Value(self.emit, self.emit.builder.load(self._at(index, self.pointer.type.pointee)))

    def row(self, index: Value | int) -> Memory:
        """The floats at the address that is stored at ``index``."""
        return self.emit.floats_at(self[index])

    def load(self, index: Value | int) -> Value:
        """The vector that starts at ``index``."""
        return Value(self.emit, self.emit.builder.load(self._at(index, _VECTOR), align=4))

    def store(self, index: Value | int, vector: Value) -> None:
        self.emit.builder.store(vector.llvm, self._at(index, _VECTOR), align=4)

    def add(self, index: Value | int, vector: Value) -> None:
        self.store(index, self.load(index) + vector)

    def prefetch(self, index: Value | int, write: bool) -> None:
        """Ask for the cache line. Fetching it for writing saves a second exchange with other cores."""
        address = self._at(index, ir.IntType(8))
        self.emit.call("llvm.prefetch.p0", ir.VoidType(), address, _LANE(int(write)), _LANE(3), _LANE(1))


class Emitter:
    """Constants and control flow for a staged function."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), arguments)

    def vector(self, lanes: float | list[float]) -> Value:
        return Value(self, ir.Constant(_VECTOR, lanes))

    def floats_at(self, address: Value) -> Memory:
        return Memory(self, self.builder.inttoptr(address.llvm, _FLOAT.as_pointer()))

    def accumulator(self) -> Memory:
        """One vector, zero from here on, that keeps its value across run-time loops. It stays in a register."""
        slot = cgutils.alloca_once_value(self.builder, self.vector(0.0).llvm)
        return Memory(self, slot)

    @contextlib.contextmanager
    def range(self, stop: Value, step: int = 1) -> Iterator[Value]:
        """A run-time loop. It is short, so LLVM is told not to unroll it."""
        with cgutils.for_range_slice(self.builder, _INT(0), stop.llvm, _INT(step)) as (index, _):
            yield Value(self, index)
            body = self.builder.block
        module = self.builder.module
        loop = ir.MDValue(module, [], name=str(len(module.metadata)))
        loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
        body.terminator.set_metadata("llvm.loop", loop)

    def cases(self, value: Value, choices: Iterable[int]) -> Iterator[int]:
        """Emit the caller's loop body once for each choice; at run time, the one equal to ``value`` runs."""
        end = self.builder.append_basic_block()
        switch = self.builder.switch(value.llvm, end)
        for choice in choices:
            self.builder.position_at_end(self.builder.append_basic_block())
            switch.add_case(_INT(choice), self.builder.block)
            yield choice
            self.builder.branch(end)
        self.builder.position_at_end(end)

    def strips(self, width: Value, step: int = LANES) -> Iterator[list[Value]]:
        """Loop over a row's columns in unrolled groups of up to eight strips; yield where each strip starts."""
        with self.range(width, 8 * step) as first:
            left = Value(self, self.call("llvm.smin.i64", _INT, (width - first).llvm, _INT(8 * step)))
            for size in self.cases(left, range(LINE, 8 * step + 1, LINE)):
                yield [first + column for column in range(0, size, step)]

    def sum_each(self, vectors: Sequence[Value | None]) -> Value:
        """One vector whose lane i is the sum of ``vectors[i]``, or 0 for None. It takes `LANES` vectors."""
        zero, level, half = self.vector(0.0), list(vectors), 1
        while half < LANES:
            # Interleave the halves of each group of lanes from two vectors, and add.
            low = [lane + (LANES - half if lane & half else 0) for lane in range(LANES)]
            high = [lane + half for lane in low]
            level = [
                (a or zero).shuffle(b or zero, low) + (a or zero).shuffle(b or zero, high) if a or b else None
                for a, b in zip(level[::2], level[1::2], strict=True)
            ]
            half *= 2
        return level[0] or zero


def staged(function: Callable[..., None]) -> Callable[..., None]:
    """Let kernels call ``function(emit, *arguments)`` as ``function(*arguments)``.

    Numbers arrive as `Value`, arrays as `Memory`, and named tuples as named tuples of those.
    """

    def generate(context: Any, builder: Any, called: Any, packed: Any) -> Any:
        emit = Emitter(builder)

        def wrap(kind: Any, llvm: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                fields = map(wrap, kind, cgutils.unpack_tuple(builder, llvm))  # pyright: ignore
                return getattr(kind, "instance_class", lambda *each: each)(*fields)
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, llvm)
                return Memory(emit, array.data, array.nitems)
            return Value(emit, llvm)

        function(emit, *wrap(called.args[0], packed[0]))
        return context.get_dummy_value()

    def declare(_context: Any, *arguments: Any) -> Any:
        return signature(types.void, types.StarArgTuple.from_types(arguments)), generate

    declare.__name__, declare.__doc__ = function.__name__, inspect.getdoc(function)
    return intrinsic(declare)
