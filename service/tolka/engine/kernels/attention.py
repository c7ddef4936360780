"""Ragged attention over a pool of cache slots. A slot is one position's [keys | values], 2·I wide.

The columns of queries, keys and values are interleaved: column c is of head c mod H. So each lane of a vector stays
with one head, and no sum or softmax crosses lanes. `heads` is a tuple of length H, which makes H part of its type.
A pool of int8 has a scale for each head of each key and value, in `scales` [slots, 2·H].
"""

import numpy as np
from numba import njit

from tolka.engine.kernels.vectors import (
    TILES,
    exp,
    larger,
    load,
    magnitude,
    multiply_add,
    prefetch,
    store,
    store_across,
    tile_peak,
    tile_sum,
    tiled,
    total,
    zeros,
)
from tolka_models.graph.plan import NEVER, SMALLEST_SCALE
from tolka_models.spec import Array

AHEAD = 24  # Keys between a slot's prefetch and its use.


@njit(nogil=True, cache=True, error_model="numpy")
def attend(
    projected: Array,
    slots: Array,
    pool: Array,
    scales: Array,
    keys: Array,
    counts: Array,
    positions: Array,
    bias: Array,
    heads: tuple[int, ...],
    alignment: Array,
    aligning: Array,
) -> Array:
    """softmax(q Kᵀ + bias) V → [R, I], head after head, for the queries in the first I columns of `projected`.

    First the last 2·I columns are stored in `slots`, unless that is empty. Row r reads the slots keys[r, :counts[r]],
    in position order. `bias` is [2·reach + 1, H], by a key's position minus positions[r]. The weights of each head
    whose entry in `aligning` [H] is 1 are added to `alignment` [R, keys], unless that is empty.
    """
    _remember(projected, slots, pool, scales, heads)
    narrow, count_of_heads = zeros(heads), len(heads)
    wide, step = tiled(narrow), TILES * len(heads)
    inner, reach = pool.shape[1] // 2, len(bias) // 2
    weights = np.empty((keys.shape[1], count_of_heads), np.float32)
    result = np.empty((len(counts), inner), np.float32)
    order, first = _in_order(keys, counts), 0
    for row in range(len(counts)):
        count, query, peak, sums = counts[row], row * projected.shape[1], narrow + NEVER, narrow
        for key in range(count):
            slot, later, products = order[first + key], order[first + key + AHEAD], wide
            prefetch(scales, 2 * later * count_of_heads)
            for at in range(0, inner, step):
                prefetch(pool, 2 * later * inner + at)
                stored = load(pool, 2 * slot * inner + at, wide)
                products = multiply_add(load(projected, query + at, wide), stored, products)
            offset = min(max(key - positions[row], -reach), reach) + reach
            scale = load(scales, 2 * slot * count_of_heads, narrow)
            score = multiply_add(tile_sum(products), scale, load(bias, offset * count_of_heads, narrow))
            store(weights, key * count_of_heads, score)
            peak = larger(peak, score)
        for key in range(count):
            power = exp(load(weights, key * count_of_heads, narrow) - peak)
            store(weights, key * count_of_heads, power)
            sums = sums + power
        share = 1.0 / sums
        for key in range(count):
            weight = load(weights, key * count_of_heads, narrow) * share
            if len(alignment):
                alignment[row, key] += total(weight * load(aligning, 0, narrow))
            scale = load(scales, (2 * order[first + key] + 1) * count_of_heads, narrow)
            store(weights, key * count_of_heads, weight * scale)
        for at in range(0, inner, step):
            attended = wide
            for key in range(count):
                prefetch(pool, (2 * order[first + key + AHEAD] + 1) * inner + at)
                stored = load(pool, (2 * order[first + key] + 1) * inner + at, wide)
                attended = multiply_add(tiled(load(weights, key * count_of_heads, narrow)), stored, attended)
            store_across(result, row * inner + at // count_of_heads, inner // count_of_heads, attended)
        first += count
    return result


@njit(error_model="numpy")
def _remember(projected: Array, slots: Array, pool: Array, scales: Array, heads: tuple[int, ...]) -> None:
    narrow, step, inner = zeros(heads), TILES * len(heads), pool.shape[1] // 2
    wide = tiled(narrow)
    for row in range(len(slots)):
        for half in range(2):
            source, target = (row + 1) * projected.shape[1] - (2 - half) * inner, 2 * slots[row] + half
            peak = wide
            for at in range(0, inner, step):
                prefetch(pool, (2 * slots[min(row + 2, len(slots) - 1)] + half) * inner + at)
                peak = larger(peak, magnitude(load(projected, source + at, wide)))
            scale = larger(tile_peak(peak) / 127.0, SMALLEST_SCALE) if pool.itemsize == 1 else narrow + 1.0
            store(scales, target * len(heads), scale)
            inverse = tiled(1.0 / scale)
            for at in range(0, inner, step):
                store(pool, target * inner + at, load(projected, source + at, wide) * inverse)


@njit
def _in_order(keys: Array, counts: Array) -> Array:
    """All rows' slots end to end, and AHEAD more."""
    order, size = np.zeros(counts.sum() + AHEAD, np.intp), 0
    for row in range(len(counts)):
        for key in range(counts[row]):
            order[size + key] = keys[row, key]
        size += counts[row]
    return order
