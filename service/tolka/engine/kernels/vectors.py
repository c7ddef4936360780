"""A Numba type for LANES float32 values in registers, in portable LLVM IR.

Loads and stores take an offset in elements from the start of a C-contiguous array, and check no bounds.
A uint16 array holds bfloat16: half the size of float32, with the same range, and converted by a shift.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from tolka_models.graph.plan import LANES

FLOAT, INT = ir.FloatType(), ir.IntType(32)
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


vector = VectorType()


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def _call(builder: Any, name: str, result: Any, arguments: list[Any], *flags: str) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the LANES elements at arguments[1] in the array arguments[0]."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    lanes = ir.VectorType(context.get_data_type(array.dtype), LANES)
    return builder.bitcast(builder.gep(data, [arguments[1]]), lanes.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read float32, bfloat16 or signed integers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        raw = builder.load(_address(context, builder, signature, arguments), align=1)
        if array.dtype == types.uint16:
            return builder.bitcast(builder.shl(builder.zext(raw, INTS), INTS(16)), FLOATS)
        return raw if array.dtype == types.float32 else builder.sitofp(raw, FLOATS)

    return vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write float32, or round to bfloat16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        raw = arguments[2]
        if array.dtype == types.uint16:
            rounded = builder.lshr(builder.add(builder.bitcast(raw, INTS), INTS(0x8000)), INTS(16))
            raw = builder.trunc(rounded, ir.VectorType(ir.IntType(16), LANES))
        builder.store(raw, _address(context, builder, signature, arguments), align=1)

    return types.none(array, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, INT(0), INT(3), INT(1)])

    return types.none(array, types.intp), emit


def _lowered(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, signature, arguments: emit(builder, *arguments)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        first = builder.insert_element(FLOATS(ir.Undefined), value, INT(0))
        return builder.shuffle_vector(first, first, INTS(0))

    return _lowered(vector(types.float32), emit)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{LANES}f32"
    return _lowered(vector(a, b, c), lambda builder, *abc: _call(builder, name, FLOATS, [*abc]))


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _lowered(vector(a, b), lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def total(_: Any, a: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    return _lowered(types.float32(a), lambda builder, a: _call(builder, name, FLOAT, [FLOAT(-0.0), a], "reassoc"))


@intrinsic
def largest(_: Any, a: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{LANES}f32"
    return _lowered(types.float32(a), lambda builder, a: _call(builder, name, FLOAT, [a], "nnan"))


@intrinsic
def at_least(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i is set where a[i] ≥ b[i]."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES)), ir.IntType(64))

    return _lowered(types.int64(a, b), emit)


@intrinsic
def _low_bits_as_exponent(_: Any, a: Any) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(a, INTS), INTS(23)), FLOATS)

    return _lowered(vector(a), emit)


def _define(function: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lowered(vector(a, b), lambda builder, a, b: getattr(builder, instruction)(a, b))

    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == vector else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

LOG2_E = np.float32(np.log2(np.e))
ROUNDER = np.float32(2**23 + 127)  # Adding it leaves round(x) + 127 in a float's low bits.
POWER_SERIES = tuple(np.float32(np.log(2) ** n / factorial) for n, factorial in enumerate((1, 1, 2, 6, 24, 120)))


@njit(inline="always")
def exp(x: Any) -> Any:
    """eˣ for x ≤ 0, as 2ⁿ · 2ᶠ with |f| ≤ ½, to about five digits.

    It stops at 2⁻⁶⁰, so that later products stay clear of the slow subnormal numbers.
    """
    power = larger(x * splat(LOG2_E), splat(-60.0))
    rounded = power + splat(ROUNDER)
    fraction = power - (rounded - splat(ROUNDER))
    series = splat(POWER_SERIES[5])
    for n in range(4, -1, -1):
        series = multiply_add(series, fraction, splat(POWER_SERIES[n]))
    return series * _low_bits_as_exponent(rounded)
