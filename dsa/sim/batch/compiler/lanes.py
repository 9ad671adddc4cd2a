"""Running Python code on SIMD vectors.

A kernel is a plain function. Called once on a `LaneValue`, it emits the LLVM instructions of its own arithmetic,
which Numba's LLVM then compiles. So every operation is a vector operation, whatever the auto-vectoriser would think.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dsa.sim.batch.compiler.cache import cached

LANES = 8
CALL_WIDTH = 12  # a call is a row of int64: the kernel's address, then its arguments
I64 = ir.IntType(64)
FLOATS = {"float32": ir.FloatType(), "float64": ir.DoubleType()}
FLAGS = ("contract", "nsz", "arcp")


class LaneValue:
    """One number in each lane."""

    def __init__(self, builder: ir.IRBuilder, value: Any) -> None:
        self.builder, self.value = builder, value

    @property
    def is_single(self) -> bool:
        return self.value.type.element == FLOATS["float32"]

    def lift(self, other: "Number") -> "LaneValue":
        if isinstance(other, LaneValue):
            return other
        return LaneValue(self.builder, ir.Constant(self.value.type, [float(other)] * LANES))

    def apply(self, instruction: str, other: "Number") -> "LaneValue":
        return LaneValue(
            self.builder, getattr(self.builder, instruction)(self.value, self.lift(other).value, flags=FLAGS)
        )

    def call(self, name: str, *others: "Number") -> "LaneValue":
        """One of LLVM's own functions."""
        kind = ir.FunctionType(self.value.type, [self.value.type] * (1 + len(others)))
        suffix = f"v{LANES}f{32 if self.is_single else 64}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.{suffix}")
        return LaneValue(self.builder, self.builder.call(function, [self.value, *(self.lift(o).value for o in others)]))

    def choose(self, comparison: str, other: "Number", yes: "Number", no: "Number") -> "LaneValue":
        mask = self.builder.fcmp_ordered(comparison, self.value, self.lift(other).value)
        return LaneValue(self.builder, self.builder.select(mask, self.lift(yes).value, self.lift(no).value))

    def __add__(self, other: "Number") -> "LaneValue":
        return self.apply("fadd", other)

    def __sub__(self, other: "Number") -> "LaneValue":
        return self.apply("fsub", other)

    def __mul__(self, other: "Number") -> Any:
        return 0.0 if other == 0 else self.apply("fmul", other)

    def __truediv__(self, other: "Number") -> "LaneValue":
        return self.apply("fdiv", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "LaneValue":
        return self.lift(other) - self

    def __rtruediv__(self, other: float) -> "LaneValue":
        return self.lift(other) / self

    def __neg__(self) -> "LaneValue":
        return 0 - self

    def __pow__(self, power: "Number") -> "LaneValue":
        if isinstance(power, LaneValue) or (2 * power) % 1:
            return self.call("pow", power)
        if power < 0:
            return 1 / self**-power
        return self.call("sqrt") if power == 0.5 else self if power == 1 else self * self ** (power - 1)


Number = LaneValue | float


class Index:
    """An integer that all lanes share."""

    def __init__(self, builder: ir.IRBuilder, value: Any, _: Any = None) -> None:
        self.builder, self.value = builder, value

    def __add__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.add(self.value, _integer(other)))

    def __sub__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.sub(self.value, _integer(other)))

    def __mul__(self, other: int) -> "Index":
        return Index(self.builder, self.builder.mul(self.value, _integer(other)))


def _integer(index: Index | int) -> Any:
    return index.value if isinstance(index, Index) else I64(index)


def loop(start: Index | int, stop: Index) -> Iterator[Index]:
    """Like `range`, but the body is traced once and repeats in the compiled code."""
    with cgutils.for_range(stop.builder, stop.value, start=_integer(start)) as counter:
        yield Index(stop.builder, counter.index)


class _Array:
    def __init__(self, builder: ir.IRBuilder, address: Any, scalar: Any) -> None:
        self.builder, self.scalar, self.vector = builder, scalar, ir.VectorType(scalar, LANES)
        self.address = address

    def pointer(self, kind: Any, index: Index | int) -> Any:
        return self.builder.gep(self.builder.inttoptr(self.address, kind.as_pointer()), [_integer(index)])


class IndexArray(_Array):
    """An array of int32."""

    def __getitem__(self, index: Index | int) -> Index:
        return Index(self.builder, self.builder.sext(self.builder.load(self.pointer(ir.IntType(32), index)), I64))


class SharedArray(_Array):
    """An array of numbers, each the same in every lane."""

    def __getitem__(self, index: Index | int) -> LaneValue:
        undefined, zeros = self.vector(ir.Undefined), ir.VectorType(ir.IntType(32), LANES)(None)
        first = self.builder.insert_element(undefined, self.builder.load(self.pointer(self.scalar, index)), I64(0))
        return LaneValue(self.builder, self.builder.shuffle_vector(first, undefined, zeros))


class LaneArray(_Array):
    """An array of [row, lane]."""

    def __getitem__(self, index: Index | int) -> LaneValue:
        return LaneValue(self.builder, self.builder.load(self.pointer(self.vector, index), align=4))

    def __setitem__(self, index: Index | int, number: Number) -> None:
        value = LaneValue(self.builder, self.vector(None)).lift(number).value
        self.builder.store(value, self.pointer(self.vector, index), align=4)

    def registers(self, count: int) -> "LaneArray":
        """Scratch rows, for values that change within a loop."""
        room = cgutils.alloca_once(self.builder, self.vector, size=count)
        return LaneArray(self.builder, self.builder.ptrtoint(room, I64), self.scalar)


def lane_array(rows: int, dtype: Any) -> Any:
    """Zeros of [row, lane], starting on a cache line."""
    size = rows * LANES * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype).reshape(rows, LANES)


_loaded: dict[Any, tuple[int, Any]] = {}


def bind(kernel: Callable[..., None], key: Any, dtype: Any, *arguments: Any) -> list[int]:
    """A call of the kernel on these arrays, which must outlive it. `key` tells apart closures of one function."""
    key = (kernel.__qualname__, key, np.dtype(dtype).name, *_processor(), llvmlite.__version__)
    if key not in _loaded:
        code = cached(f"{kernel.__name__}.o", key, lambda: _machine_code(kernel, FLOATS[np.dtype(dtype).name]))
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _loaded[key] = engine.get_function_address("kernel"), engine
    row = [_loaded[key][0], *(a.ctypes.data if isinstance(a, np.ndarray) else int(a) for a in arguments)]
    return row + [0] * (CALL_WIDTH - len(row))


@cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    return llvm.Target.from_default_triple().create_target_machine(cpu=name, features=features, opt=2, jit=True)


def _machine_code(kernel: Callable[..., None], scalar: Any) -> bytes:
    module = ir.Module()
    module.triple = llvm.get_process_triple()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64.as_pointer()]), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    kinds = [parameter.annotation for parameter in inspect.signature(kernel).parameters.values()]
    words = [builder.load(builder.gep(function.args[0], [I64(k + 1)])) for k in range(len(kinds))]
    kernel(*(kind(builder, word, scalar) for kind, word in zip(kinds, words, strict=True)))
    builder.ret_void()
    parsed, target = llvm.parse_assembly(str(module)), _target()
    passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(parsed, passes)
    return target.emit_object(parsed)


def _call(_: Any, calls: Any, row: Any) -> Any:
    """From Numba code: run the call that `bind` made and `calls[row]` holds."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        table = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        words = builder.gep(table, [builder.mul(arguments[1], I64(CALL_WIDTH))])
        kind = ir.FunctionType(ir.VoidType(), [I64.as_pointer()])
        builder.call(builder.inttoptr(builder.load(words), kind.as_pointer()), [words])

    return types.void(calls, types.int64), emit


call: Any = intrinsic(_call)
