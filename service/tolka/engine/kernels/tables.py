"""Tables of cache slots and of tokens, with a row for each row of a batch."""

import numpy as np
from numba import njit

from tolka_models.spec import Array

FREE = -1  # The owner of a slot that no sentence has.


@njit(cache=True)
def extend(table: Array, parents: Array, positions: Array, values: Array) -> Array:
    """A table whose row r is its parent's row up to positions[r], and has values[r] there."""
    extended = np.zeros((len(parents), positions.max() + 1), np.int32)
    for row, position in enumerate(positions):
        for column in range(position):
            extended[row, column] = table[parents[row], column]
        extended[row, position] = values[row]
    return extended


@njit(cache=True)
def take(owners: Array, sentence_ids: Array) -> Array:
    """A free slot for each of `sentence_ids`."""
    slots, taken = np.empty(len(sentence_ids), np.int64), 0
    for slot in range(len(owners)):
        if owners[slot] == FREE:
            owners[slot], slots[taken] = sentence_ids[taken], slot
            taken += 1
            if taken == len(sentence_ids):
                return slots
    raise MemoryError("the cache is full")


@njit(cache=True)
def free_the_rest(owners: Array, read: tuple[Array, ...]) -> None:
    held = np.zeros(len(owners), np.bool_)
    for slots in read:
        for slot in slots.flat:
            held[slot] = True
    for slot in range(len(owners)):
        owners[slot] = owners[slot] if held[slot] else FREE


@njit(cache=True)
def rows_of(table: Array, lengths: Array, rows: Array) -> tuple[Array, Array]:
    counts = lengths[rows]
    result = np.zeros((len(rows), counts.max()), np.int32)
    for index, row in enumerate(rows):
        for column in range(counts[index]):
            result[index, column] = table[row, column]
    return result, counts
