"""Numba types for float32 values in registers, in portable LLVM IR. LLVM splits a wide one over several registers.

Loads and stores take an offset in elements from the start of a C-contiguous array, and check no bounds.
In arithmetic, a number stands for a vector that has it in every lane.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

from tolka_models.graph.plan import VECTOR_WIDTH
from tolka_models.spec import Array

FLOAT, INT = ir.FloatType(), ir.IntType(32)
CACHE_LINE = 64
TILES = 8


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"Vector{lanes}")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(FLOAT, kind.lanes))


def _like(value: Any, element: Any) -> Any:
    return ir.VectorType(element, value.type.count)


def call(builder: Any, name: str, result: Any, arguments: list[Any], *flags: str) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


def _math(name: str, builder: Any, *values: Any) -> Any:
    return call(builder, f"llvm.{name}.v{values[0].type.count}f32", values[0].type, [*values])


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def picked(builder: Any, value: Any, lanes: Iterable[int]) -> Any:
    picks = [*lanes]
    return builder.shuffle_vector(value, value, ir.VectorType(INT, len(picks))(picks))


def _spread(builder: Any, number: Any, lanes: int) -> Any:
    return picked(builder, builder.insert_element(ir.VectorType(FLOAT, 1)(ir.Undefined), number, INT(0)), [0] * lanes)


def _lowered(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, signature, arguments: emit(builder, *arguments)


def _by_lane(emit: Callable[..., Any], *kinds: Any, result: Any = None) -> tuple[Any, Callable[..., Any]]:
    """An operation on vectors of one width, or numbers."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def spread(builder: Any, *values: Any) -> Any:
        return emit(builder, *(_spread(builder, v, vector.lanes) if v.type == FLOAT else v for v in values))

    return _lowered((result or vector)(*(vector if kind == vector else types.float32 for kind in kinds)), spread)


def address(context: Any, builder: Any, array: Any, value: Any, offset: Any, lanes: int) -> Any:
    """A pointer to so many elements at `offset` in `value`, whose type is `array`."""
    data = context.make_array(array)(context, builder, value).data
    kind = ir.VectorType(context.get_data_type(array.dtype), lanes)
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A vector of VECTOR_WIDTH lanes."""
    return _lowered(Vector(VECTOR_WIDTH)(types.float32), partial(_spread, lanes=VECTOR_WIDTH))


@intrinsic
def zeros(_: Any, lanes: Any) -> Any:
    """A vector as long as the tuple `lanes`, whose length is part of its type."""
    return _lowered(Vector(len(lanes))(lanes), lambda builder, _: ir.VectorType(FLOAT, len(lanes))(None))


@intrinsic
def load(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """Read as many float32 values or signed integers as `like` has lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        raw = builder.load(address(context, builder, array, arguments[0], arguments[1], like.lanes), align=1)
        return raw if array.dtype == types.float32 else builder.sitofp(raw, _like(raw, FLOAT))

    return like(array, types.intp, like), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write float32, or round to bytes, which the values must fit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        raw = arguments[2]
        if array.dtype != types.float32:  # Adding 1.5 · 2²³ leaves the nearest integer in a float's low bits.
            rounded = builder.bitcast(builder.fadd(raw, raw.type(1.5 * 2**23)), _like(raw, INT))
            raw = builder.trunc(rounded, _like(raw, ir.IntType(8)))
        builder.store(raw, address(context, builder, array, arguments[0], arguments[1], value.lanes), align=1)

    return types.none(array, types.intp, value), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = builder.bitcast(address(context, builder, array, arguments[0], arguments[1], 1), cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), [place, INT(0), INT(2), INT(1)])

    return types.none(array, types.intp), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return _by_lane(partial(_math, "fmuladd"), a, b, c)


@intrinsic
def magnitude(_: Any, a: Any) -> Any:
    return _by_lane(partial(_math, "fabs"), a)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return _by_lane(_larger, a, b)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), *choices)

    return _by_lane(emit, a, b, then, otherwise)


@intrinsic
def at_least(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i is set where a[i] ≥ b[i]."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _by_lane(emit, a, b, result=types.int64)


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    """The place of an integer's lowest set bit."""
    return _lowered(bits(bits), lambda builder, bits: builder.cttz(bits, ir.IntType(1)(1)))


@intrinsic
def total(_: Any, a: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{a.lanes}f32"
    return _lowered(types.float32(a), lambda builder, a: call(builder, name, FLOAT, [FLOAT(-0.0), a], "reassoc"))


@intrinsic
def largest(_: Any, a: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{a.lanes}f32"
    return _lowered(types.float32(a), lambda builder, a: call(builder, name, FLOAT, [a], "nnan"))


@intrinsic
def tiled(_: Any, a: Any) -> Any:
    """TILES copies, end to end."""
    return _lowered(Vector(TILES * a.lanes)(a), lambda builder, v: picked(builder, v, [*range(a.lanes)] * TILES))


def _over_tiles(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def fold(_: Any, a: Any) -> Any:
        def emit(builder: Any, value: Any) -> Any:
            while (lanes := value.type.count) * TILES > a.lanes:
                halves = range(lanes // 2), range(lanes // 2, lanes)
                value = combine(builder, *(picked(builder, value, half) for half in halves))
            return value

        return _lowered(Vector(a.lanes // TILES)(a), emit)

    return fold


tile_sum, tile_peak = _over_tiles(ir.IRBuilder.fadd), _over_tiles(_larger)


@intrinsic
def store_across(_: Any, array: Any, offset: Any, stride: Any, value: Any) -> Any:
    """Write lane i of all tiles side by side, at offset + i · stride."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, at, step, tiles = arguments
        for lane in range(value.lanes // TILES):
            across = picked(builder, tiles, range(lane, value.lanes, value.lanes // TILES))
            builder.store(across, address(context, builder, array, target, at, TILES), align=1)
            at = builder.add(at, step)

    return types.none(array, types.intp, types.intp, value), emit


@intrinsic
def _low_bits_as_exponent(_: Any, a: Any) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        integers = _like(a, INT)
        return builder.bitcast(builder.shl(builder.bitcast(a, integers), integers(23)), a.type)

    return _by_lane(emit, a)


def _define(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _by_lane(instruction, a, b)

    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if Vector in (type(a), type(b)) else None)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)

LOG2_E = np.log2(np.e)
ROUNDER = 2.0**23 + 127  # Adding it leaves round(x) + 127 in a float's low bits.
POWER_SERIES = tuple(np.log(2) ** n / factorial for n, factorial in enumerate((1, 1, 2, 6, 24, 120)))


@njit(inline="always")
def exp(x: Any) -> Any:
    """eˣ for x ≤ 0, as 2ⁿ · 2ᶠ with |f| ≤ ½, to about five digits.

    It stops at 2⁻⁶⁰, so that later products stay clear of the slow subnormal numbers.
    """
    power = larger(x * LOG2_E, -60.0)
    rounded = power + ROUNDER
    fraction = power - (rounded - ROUNDER)
    series = multiply_add(POWER_SERIES[5], fraction, POWER_SERIES[4])
    for n in range(3, -1, -1):
        series = multiply_add(series, fraction, POWER_SERIES[n])
    return series * _low_bits_as_exponent(rounded)


@register_jitable
def aligned(size: int, like: Array) -> Array:
    """An unfilled array with the elements of `like`, which starts on a cache line. Python can call it too."""
    space = np.empty(size + CACHE_LINE, like.dtype)
    start = (CACHE_LINE - np.int64(space.ctypes.data) % CACHE_LINE) // space.itemsize
    return space[start : start + size]
