"""From the output layer's products to each row's best words."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from tolka.engine.kernels.vectors import (
    CACHE_LINE,
    aligned,
    at_least,
    exp,
    larger,
    largest,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    total,
    trailing_zeros,
    where_less,
    zeros,
)
from tolka_models.graph.plan import FLOOR, NEVER, VECTOR_WIDTH
from tolka_models.shapes import BLOCK_WIDTH
from tolka_models.spec import Array

GROUPS = 512
BLOCK_LANES = (0,) * BLOCK_WIDTH


class OutputTables(NamedTuple):
    """See tolka_models.graph.output for the column layout."""

    column_scales: Array
    column_bias: Array
    column_words: Array
    further_codes: Array  # [columns, blocks − 1]
    exact_table: Array  # [V, D]; or residual PVQ's centres; or empty when there is nothing to rescore.
    exact_scales: Array
    exact_bias: Array
    block_codes: Array  # [columns, blocks] of residual PVQ, or empty.
    block_scales: Array
    block_codebook: Array
    centre_codes: Array


@njit(nogil=True, cache=True, error_model="numpy")
def best_words(
    sums: Array,
    row_scales: Array,
    cluster_scores: Array,
    states: Array,
    block_states: Array,
    tables: OutputTables,
    size: int,
    count: int,
) -> tuple[Array, Array]:
    """The best `count` words [R, count] and their log-probabilities, best first.

    The lookup-softmax shortlists `size` words, which get exact logits. The normaliser is taken
    over those logits and the lookup scores of all other words.
    """
    words = np.zeros((len(sums), count), np.int32)
    log_probs = np.full((len(sums), count), NEVER, np.float32)
    width, blocks = sums.shape[1], 1 + tables.further_codes.shape[1]
    scores, maxima, listed = aligned(width, states), aligned(GROUPS, states), aligned(width + VECTOR_WIDTH, states)
    columns = np.empty(width, np.int32)
    biases = np.empty((VECTOR_WIDTH if blocks > 1 else 0, width + VECTOR_WIDTH), np.float32)
    for row in range(len(sums)):
        if blocks > 1 and row % VECTOR_WIDTH == 0:
            _add_further_blocks(cluster_scores[row : row + VECTOR_WIDTH], tables, biases)
        bias = biases[row % VECTOR_WIDTH] if blocks > 1 else tables.column_bias
        clusters = cluster_scores[row, : cluster_scores.shape[1] // blocks]
        _score(sums[row], row_scales[row, 0], clusters, tables.column_scales, bias, scores, maxima)
        floor = _floor(maxima, size)
        found, rest = _sift(scores, floor, tables, columns, listed)
        store(listed, found, splat(NEVER))
        cut = _floor(listed[: found + -found % VECTOR_WIDTH], size)
        best = log_probs[row], words[row]
        _rescore(listed[:found], columns, cut, clusters, states[row], block_states[row], tables, best)
        normaliser = _log_sum_exp(listed[: found + -found % VECTOR_WIDTH], floor, rest)
        for place in range(count):
            log_probs[row, place] -= normaliser if found >= size else np.nan  # Only NaN reaches no floor.
    return words, log_probs


@njit(error_model="numpy")
def _rescore(
    listed: Array,
    columns: Array,
    cut: float,
    clusters: Array,
    state: Array,
    block_state: Array,
    tables: OutputTables,
    best: tuple[Array, Array],
) -> None:
    """Give the listed columns that reach `cut` their logits, and put them into the `best` logits and words."""
    exact, scales, block_codes = tables.exact_table, tables.exact_scales, tables.block_codes
    for place in range(len(listed)):
        if listed[place] < cut:
            continue
        column = columns[place]
        word = tables.column_words[column]
        if len(block_codes):
            centre = tables.centre_codes[column]
            further = _block_dot(block_state, block_codes[column], tables.block_codebook)
            listed[place] += further * tables.block_scales[column]
            if centre >= len(clusters):
                cluster = clusters[column * len(clusters) // len(tables.column_words)]
                listed[place] += _dot(state, exact[centre]) * scales[centre] - cluster
        elif len(exact):
            listed[place] = _dot(state, exact[word]) * scales[word] + tables.exact_bias[word]
        _insert(best[0], best[1], listed[place], word)


@njit
def _add_further_blocks(cluster_scores: Array, tables: OutputTables, biases: Array) -> None:
    """For up to VECTOR_WIDTH rows, each column's bias plus its further blocks' scores.

    The rows lie side by side in a vector, so one load looks a code up for all of them.
    """
    by_cluster, sums = np.zeros((cluster_scores.shape[1], VECTOR_WIDTH), np.float32), np.empty(VECTOR_WIDTH, np.float32)
    for cluster in range(len(by_cluster)):
        for row in range(len(cluster_scores)):
            by_cluster[cluster, row] = cluster_scores[row, cluster]
    codes, column_bias = tables.further_codes, tables.column_bias
    for column in range(len(codes)):
        score = splat(column_bias[column])
        for block in range(codes.shape[1]):
            score = score + load(by_cluster, codes[column, block] * VECTOR_WIDTH, score)
        store(sums, 0, score)
        for row in range(len(cluster_scores)):
            biases[row, column] = sums[row]


@njit(error_model="numpy")
def _score(
    sums: Array, scale: float, clusters: Array, column_scales: Array, column_bias: Array, scores: Array, maxima: Array
) -> None:
    """Fill `scores` for one row, and `maxima` with the best of every GROUPS-th column."""
    for at in range(0, GROUPS, VECTOR_WIDTH):
        store(maxima, at, splat(NEVER))
    size = len(scores) // len(clusters)
    for cluster in range(len(clusters)):
        shared = splat(clusters[cluster])
        for at in range(cluster * size, (cluster + 1) * size, VECTOR_WIDTH):
            prefetch(sums, at + 2048)
            exclusive, group = load(sums, at, shared) * load(column_scales, at, shared), at & (GROUPS - 1)
            score = multiply_add(exclusive, scale, load(column_bias, at, shared) + shared)
            store(scores, at, score)
            store(maxima, group, larger(load(maxima, group, score), score))


@njit
def _floor(values: Array, size: int) -> float:
    """A score that `size` values reach, by bisection. More reach it only if they tie."""
    lowest, highest = splat(NEVER), splat(NEVER)
    for at in range(0, len(values), VECTOR_WIDTH):
        some = load(values, at, highest)
        lowest, highest = larger(lowest, where_less(some, FLOOR, NEVER, 0.0 - some)), larger(highest, some)
    low: float = -largest(lowest)
    high, reached = largest(highest), _reaching(values, low)
    if reached < size:
        return FLOOR
    for _ in range(32):
        middle = (low + high) * np.float32(0.5)
        reached = _reaching(values, middle)
        if reached >= size:
            low = middle
        else:
            high = middle
        if reached == size:
            break
    return low


@njit
def _reaching(values: Array, floor: float) -> int:
    reached = splat(0.0)
    for at in range(0, len(values), VECTOR_WIDTH):
        reached = reached + where_less(load(values, at, reached), floor, 0.0, 1.0)
    return int(total(reached))


@njit
def _sift(scores: Array, floor: float, tables: OutputTables, columns: Array, listed: Array) -> tuple[int, float]:
    """List the columns that reach `floor`. Returns their number, and Σ exp(score − floor) of the others."""
    found, rest, blocks = 0, splat(0.0), tables.block_codes.shape[1]
    width = tables.exact_table.shape[1] if len(tables.exact_table) and not blocks else 0
    for at in range(0, len(scores), VECTOR_WIDTH):
        some = load(scores, at, rest)
        rest = rest + where_less(some, floor, exp(some - floor), 0.0)
        lanes = at_least(some, floor)
        while lanes:
            column = at + trailing_zeros(lanes)
            columns[found], listed[found] = column, scores[column]
            found, lanes = found + 1, lanes & (lanes - 1)
            for line in range(0, width, CACHE_LINE):
                prefetch(tables.exact_table, tables.column_words[column] * width + line)
            for line in range(0, blocks, CACHE_LINE):
                prefetch(tables.block_codes, column * blocks + line)
    return found, total(rest)


@njit(inline="always")
def _insert(scores: Array, items: Array, score: float, item: int) -> None:
    """Insert into a list that is sorted best first, which loses its last entry."""
    place = len(scores)
    while place > 0 and scores[place - 1] < score:
        if place < len(scores):
            scores[place], items[place] = scores[place - 1], items[place - 1]
        place -= 1
    if place < len(scores):
        scores[place], items[place] = score, item


@njit(fastmath={"reassoc", "contract"})
def _dot(state: Array, vector: Array) -> float:
    result = np.float32(0)
    for at in range(len(state)):
        result += state[at] * np.float32(vector[at])
    return result  # type: ignore[return-value]


@njit(inline="always")
def _block_dot(state: Array, codes: Array, codebook: Array) -> float:
    """Four blocks at a time, whose sums do not wait for each other."""
    a = b = c = d = zeros(BLOCK_LANES)
    for block in range(0, len(codes), 4):
        at = block * BLOCK_WIDTH
        a = multiply_add(load(codebook, codes[block] * BLOCK_WIDTH, a), load(state, at, a), a)
        b = multiply_add(load(codebook, codes[block + 1] * BLOCK_WIDTH, a), load(state, at + BLOCK_WIDTH, a), b)
        c = multiply_add(load(codebook, codes[block + 2] * BLOCK_WIDTH, a), load(state, at + 2 * BLOCK_WIDTH, a), c)
        d = multiply_add(load(codebook, codes[block + 3] * BLOCK_WIDTH, a), load(state, at + 3 * BLOCK_WIDTH, a), d)
    result: float = total((a + b) + (c + d))
    return result


@njit
def _log_sum_exp(scores: Array, floor: float, rest: float) -> float:
    """log(Σ exp(scores) + rest · exp(floor))."""
    peaks, sums = splat(floor), splat(0.0)
    for at in range(0, len(scores), VECTOR_WIDTH):
        peaks = larger(peaks, load(scores, at, peaks))
    peak: float = largest(peaks)
    for at in range(0, len(scores), VECTOR_WIDTH):
        sums = sums + exp(load(scores, at, sums) - peak)
    return peak + math.log(total(sums) + rest * math.exp(floor - peak))
