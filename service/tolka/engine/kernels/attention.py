"""Ragged attention over a pool of cache slots. A slot is one position's [keys | values], 2·I wide."""

import numpy as np
from numba import njit

from tolka.engine.kernels.vectors import exp, larger, largest, load, multiply_add, prefetch, splat, store, total
from tolka_models.graph.plan import LANES, NEVER
from tolka_models.spec import Array


@njit(nogil=True, cache=True)
def remember(projected: Array, slots: Array, pool: Array) -> None:
    """Copy the last 2·I columns of each row of `projected` into its slot."""
    width, columns = pool.shape[1], projected.shape[1]
    for row in range(len(slots)):
        source, target = (row + 1) * columns - width, slots[row] * width
        for lane in range(0, width, LANES):
            store(pool, target + lane, load(projected, source + lane))


@njit(nogil=True, cache=True, error_model="numpy")
def attend(
    projected: Array,
    pool: Array,
    keys: Array,
    counts: Array,
    positions: Array,
    bias: Array,
    vectors: tuple[int, ...],
    alignment: Array,
) -> Array:
    """softmax(q Kᵀ + bias) V → [R, I], for the queries in the first I columns of `projected`.

    Row r reads the slots keys[r, :counts[r]], in position order. `bias` is [H, 2·reach + 1],
    by a key's position minus positions[r]. `vectors` has an entry for each vector in a head: a tuple's
    length is part of its type, so the innermost loops unroll. Every head's weights are added to
    `alignment` [R, keys], unless it is empty.
    """
    heads, reach = bias.shape[0], bias.shape[1] // 2
    inner = pool.shape[1] // 2
    head_width = len(vectors) * LANES
    span = keys.shape[1] + LANES
    weights = np.empty((heads, span), np.float32)
    result = np.zeros((len(counts), inner), np.float32)
    for row in range(len(counts)):
        count, query = counts[row], row * projected.shape[1]
        for key in range(count):
            slot = keys[row, key] * 2 * inner
            ahead = keys[row, min(key + 2, count - 1)] * 2 * inner
            offset = min(max(key - positions[row], -reach), reach) + reach
            for head in range(heads):
                products = splat(0.0)
                for vector in range(len(vectors)):
                    lane = head * head_width + vector * LANES
                    prefetch(pool, ahead + 2 * lane)
                    products = multiply_add(load(projected, query + lane), load(pool, slot + lane), products)
                weights[head, key] = total(products) + bias[head, offset]
        for head in range(heads):
            _softmax(weights, head * span, count)
            for key in range(count if len(alignment) else 0):
                alignment[row, key] += weights[head, key]
        for key in range(count):
            values = keys[row, key] * 2 * inner + inner
            for head in range(heads):
                weight = splat(weights[head, key])
                for vector in range(len(vectors)):
                    lane = head * head_width + vector * LANES
                    at = row * inner + lane
                    store(result, at, multiply_add(weight, load(pool, values + lane), load(result, at)))
    return result


@njit(inline="always")
def _softmax(scores: Array, start: int, count: int) -> None:
    """In place. It overwrites the LANES values that follow."""
    peak, sums = splat(NEVER), splat(0.0)
    store(scores, start + count, peak)
    for at in range(start, start + count, LANES):
        peak = larger(peak, load(scores, at))
    peak = splat(largest(peak))
    for at in range(start, start + count, LANES):
        powers = exp(load(scores, at) - peak)
        store(scores, at, powers)
        sums = sums + powers
    share = splat(1 / total(sums))
    for at in range(start, start + count, LANES):
        store(scores, at, load(scores, at) * share)
