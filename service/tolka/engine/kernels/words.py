"""From the output layer's products to each row's best words."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from tolka.engine.kernels.vectors import at_least, exp, larger, load, multiply_add, prefetch, splat, store, total
from tolka_models.graph.plan import LANES, NEVER
from tolka_models.spec import Array

GROUPS = 256
CACHE_LINE = 64


class OutputTables(NamedTuple):
    """See tolka_models.graph.words for the column layout."""

    column_scales: Array
    column_bias: Array
    column_words: Array
    further_codes: Array  # [columns, blocks − 1]
    exact_table: Array  # [V, D], or empty when there is nothing to rescore.
    exact_scales: Array
    exact_bias: Array


@njit(nogil=True, cache=True, error_model="numpy")
def best_words(
    sums: Array, row_scales: Array, cluster_scores: Array, states: Array, tables: OutputTables, size: int, count: int
) -> tuple[Array, Array]:
    """The best `count` words [R, count] and their log-probabilities, best first.

    The lookup-softmax shortlists `size` words, which get exact logits. The normaliser is taken
    over those logits and the lookup scores of all other words.
    """
    words = np.zeros((len(sums), count), np.int32)
    log_probs = np.full((len(sums), count), NEVER, np.float32)
    scores = np.empty(sums.shape[1], np.float32)
    maxima = np.empty(GROUPS, np.float32)
    columns, listed = np.zeros(size, np.int32), np.empty(size, np.float32)
    blocks = 1 + tables.further_codes.shape[1]
    biases = np.empty((LANES if blocks > 1 else 0, len(scores) + LANES), np.float32)
    for row in range(len(sums)):
        if blocks > 1 and row % LANES == 0:
            _add_further_blocks(cluster_scores[row : row + LANES], tables, biases)
        bias = biases[row % LANES] if blocks > 1 else tables.column_bias
        clusters = cluster_scores[row, : cluster_scores.shape[1] // blocks]
        _score(sums[row], row_scales[row, 0], clusters, tables.column_scales, bias, scores, maxima)
        _shortlist(scores, _floor(maxima, size), columns, listed)
        if len(tables.exact_table):
            _rescore(states[row], columns, tables, scores)
        for place, column in enumerate(columns):
            _insert(log_probs[row], words[row], min(place, count), scores[column], tables.column_words[column])
        normaliser = _log_sum_exp(scores, max(log_probs[row, 0], listed[size - 1]))
        for place in range(count):
            log_probs[row, place] -= normaliser
    return words, log_probs


@njit
def _add_further_blocks(cluster_scores: Array, tables: OutputTables, biases: Array) -> None:
    """For up to LANES rows, each column's bias plus its further blocks' scores.

    The rows lie side by side in a vector, so one load looks a code up for all of them.
    """
    by_cluster, sums = np.zeros((cluster_scores.shape[1], LANES), np.float32), np.empty(LANES, np.float32)
    for cluster in range(len(by_cluster)):
        for row in range(len(cluster_scores)):
            by_cluster[cluster, row] = cluster_scores[row, cluster]
    codes, column_bias = tables.further_codes, tables.column_bias
    for column in range(len(codes)):
        score = splat(column_bias[column])
        for block in range(codes.shape[1]):
            score = score + load(by_cluster, codes[column, block] * LANES)
        store(sums, 0, score)
        for row in range(len(cluster_scores)):
            biases[row, column] = sums[row]


@njit(error_model="numpy")
def _score(
    sums: Array, scale: float, clusters: Array, column_scales: Array, column_bias: Array, scores: Array, maxima: Array
) -> None:
    """Fill `scores` for one row, and `maxima` with the best of every GROUPS-th column."""
    for at in range(0, GROUPS, LANES):
        store(maxima, at, splat(NEVER))
    size = len(scores) // len(clusters)
    for cluster in range(len(clusters)):
        shared = splat(clusters[cluster])
        for at in range(cluster * size, (cluster + 1) * size, LANES):
            exclusive = load(sums, at) * load(column_scales, at)
            score = multiply_add(exclusive, splat(scale), load(column_bias, at) + shared)
            store(scores, at, score)
            store(maxima, at % GROUPS, larger(load(maxima, at % GROUPS), score))


@njit
def _floor(maxima: Array, size: int) -> float:
    """A score that at least `size` columns reach, and few more: by bisection over the groups' maxima."""
    low, high = maxima[0], maxima[0]
    for value in maxima:
        low, high = min(low, value), max(high, value)
    if size > GROUPS:
        return NEVER
    for _ in range(10):
        middle = np.float32((low + high) / 2)
        reached = 0
        for group in range(GROUPS):
            reached += maxima[group] >= middle
        low, high = (middle, high) if reached >= size else (low, middle)
    return float(low)


@njit
def _shortlist(scores: Array, floor: float, columns: Array, listed: Array) -> None:
    """Put the best columns, which all reach `floor`, into `columns`, and their scores into `listed`."""
    found = 0
    for at in range(0, len(scores), LANES):
        lanes = at_least(load(scores, at), splat(floor))
        while lanes:
            column = at + trailing_zeros(lanes)
            lanes &= lanes - 1
            _insert(listed, columns, found, scores[column], column)
            found = min(found + 1, len(columns))


@njit
def _rescore(state: Array, columns: Array, tables: OutputTables, scores: Array) -> None:
    for column in columns:
        for at in range(0, len(state), CACHE_LINE):
            prefetch(tables.exact_table, tables.column_words[column] * len(state) + at)
    for column in columns:
        word = tables.column_words[column]
        scores[column] = _dot(state, tables.exact_table[word]) * tables.exact_scales[word] + tables.exact_bias[word]


@njit(inline="always")
def _insert(scores: Array, items: Array, filled: int, score: float, item: int) -> None:
    """Insert into a list that is sorted best first. A full list loses its last entry."""
    place = filled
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


@njit
def _log_sum_exp(scores: Array, peak: float) -> float:
    sums = splat(0.0)
    for at in range(0, len(scores), LANES):
        sums = sums + exp(load(scores, at) - splat(peak))
    return peak + math.log(total(sums))
