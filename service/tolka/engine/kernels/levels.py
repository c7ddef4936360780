"""The product of decoder states with the 4-bit exclusive part of residual PVQ.

ONNX Runtime would keep a packed copy of the table, from which the embedding could not read a row.
See tolka_models.graph.residual for the layout.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from tolka.engine.kernels.vectors import Vector, address, aligned, call, picked, splat
from tolka_models.graph.plan import LEVEL_GROUP, SMALLEST_SCALE, VECTOR_WIDTH
from tolka_models.shapes import LEVELS
from tolka_models.spec import Array

ROWS = 4  # That share one load of the table.
TILES = 16  # That stay in the first cache while all rows meet them.
BYTES, SHORTS, INTS = (ir.VectorType(ir.IntType(bits), 32 * VECTOR_WIDTH // bits) for bits in (8, 16, 32))
PAIR_PRODUCTS = {"+avx512bw": ("avx512.pmaddubs.w.512", 1), "+avx2": ("avx2.pmadd.ub.sw", 2)}


def _pair_products(context: Any, builder: Any, unsigned: Any, signed: Any) -> Any:
    """Of two vectors of bytes, each two neighbouring products added up. x86 has an instruction for it."""
    features = context.codegen().magic_tuple()[2].split(",")
    for name, parts in (how for feature, how in PAIR_PRODUCTS.items() if feature in features):
        size, kind = BYTES.count // parts, ir.VectorType(SHORTS.element, SHORTS.count // parts)
        products = [
            call(builder, f"llvm.x86.{name}", kind, [picked(builder, each, lanes) for each in (unsigned, signed)])
            for lanes in (range(first, first + size) for first in range(0, BYTES.count, size))
        ]
        return builder.shuffle_vector(products[0], products[-1], _numbers(range(SHORTS.count)))
    first, second = (builder.bitcast(each, SHORTS) for each in (unsigned, signed))
    low = builder.mul(builder.and_(first, SHORTS(255)), builder.ashr(builder.shl(second, SHORTS(8)), SHORTS(8)))
    return builder.add(low, builder.mul(builder.lshr(first, SHORTS(8)), builder.ashr(second, SHORTS(8))))


def _numbers(values: range) -> Any:
    return ir.VectorType(INTS.element, len(values))([*values])


@intrinsic
def _add_group(_: Any, sums: Any, levels: Any, at: Any, row: Any, dimension: Any) -> Any:
    """Add a group's products for a tile. Each lane of `sums` holds the bits of two int16 sums of one column."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed = builder.load(address(context, builder, levels, arguments[1], arguments[2], BYTES.count), align=1)
        values = builder.load(address(context, builder, row, arguments[3], arguments[4], LEVEL_GROUP), align=1)
        fours, total = builder.bitcast(values, ir.VectorType(INTS.element, 2)), builder.bitcast(arguments[0], SHORTS)
        for half in (0, 1):
            shifted = builder.bitcast(builder.lshr(builder.bitcast(packed, SHORTS), SHORTS(4 * half)), BYTES)
            repeated = builder.bitcast(picked(builder, fours, [half] * VECTOR_WIDTH), BYTES)
            total = builder.add(total, _pair_products(context, builder, builder.and_(shifted, BYTES(15)), repeated))
        return builder.bitcast(total, arguments[0].type)

    return Vector(VECTOR_WIDTH)(sums, levels, types.intp, row, types.intp), emit


@intrinsic
def _store(_: Any, array: Any, at: Any, sums: Any, offset: Any) -> Any:
    """Write twice each column's sum, plus `offset`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pairs = builder.bitcast(arguments[2], INTS)
        total = builder.add(builder.ashr(builder.shl(pairs, INTS(16)), INTS(16)), builder.ashr(pairs, INTS(16)))
        offsets = picked(builder, builder.insert_element(INTS(None), arguments[3], INTS.element(0)), [0] * VECTOR_WIDTH)
        result = builder.add(builder.add(total, total), offsets)
        builder.store(result, address(context, builder, array, arguments[0], arguments[1], VECTOR_WIDTH), align=1)

    return types.none(array, types.intp, sums, types.int32), emit


@njit(nogil=True, cache=True, error_model="numpy")
def level_sums(states: Array, levels: Array, columns: int) -> tuple[Array, Array]:
    """states [R, X] · (levels − 7.5)ᵀ, as integers [R, columns] and a scale for each row [R, 1]."""
    count, dims = states.shape
    rows, scales, offsets = _quantized(states)
    sums = aligned(len(rows) * columns, offsets)
    for start in range(0, columns, TILES * VECTOR_WIDTH):
        for row in range(0, len(rows), ROWS):
            for column in range(start, min(start + TILES * VECTOR_WIDTH, columns), VECTOR_WIDTH):
                a = b = c = d = splat(0.0)
                for dimension in range(0, dims, LEVEL_GROUP):
                    at, own = (column * dims + dimension * VECTOR_WIDTH) >> 1, row * dims + dimension
                    a = _add_group(a, levels, at, rows, own)
                    b = _add_group(b, levels, at, rows, own + dims)
                    c = _add_group(c, levels, at, rows, own + 2 * dims)
                    d = _add_group(d, levels, at, rows, own + 3 * dims)
                _store(sums, row * columns + column, a, offsets[row])
                _store(sums, (row + 1) * columns + column, b, offsets[row + 1])
                _store(sums, (row + 2) * columns + column, c, offsets[row + 2])
                _store(sums, (row + 3) * columns + column, d, offsets[row + 3])
    return sums[: count * columns].reshape(count, columns), scales


@njit(error_model="numpy")
def _quantized(states: Array) -> tuple[Array, Array, Array]:
    """int8 rows, small enough for any sum with levels to fit int16; half their scales; and −15 times their sums."""
    count, dims = states.shape
    rows, scales = np.zeros((count + -count % ROWS, dims), np.int8), np.empty((count, 1), np.float32)
    offsets, room = np.zeros(len(rows), np.int32), (2**15 - 1) // (LEVELS - 1) - dims / 2
    for row in range(count):
        peak, sizes, total = np.float32(0), np.float32(0), np.float32(0)
        for value in states[row]:
            peak, sizes, total = max(peak, abs(value)), sizes + abs(value), total + value
        scale = np.float32(max((sizes + abs(total)) / 2 / room, peak / 127, SMALLEST_SCALE))
        scales[row, 0] = scale / 2
        for dimension in range(dims):
            rows[row, dimension] = np.rint(states[row, dimension] / scale)
            offsets[row] -= (LEVELS - 1) * rows[row, dimension]
    return rows, scales, offsets
