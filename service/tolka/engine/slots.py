"""Which slot of the key/value cache holds which position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tolka_models.spec import Array

FREE = -1


@dataclass(frozen=True)
class Keys:
    """Row r attends to slots[r, :counts[r]]. The rest of the row is padding, though valid slots."""

    slots: Array
    counts: Array


@dataclass(frozen=True)
class Batch:
    """One pass through the encoder or the decoder, with an entry a row."""

    tokens: Array
    positions: Array
    slots: Array  # Where this row's keys and values go.
    own: Keys  # This row's sequence, itself included.
    source: Keys


class SlotBook:
    """Pages the cache by position. Rows share their ancestors' slots, so reordering beams copies no keys.

    With the source in slots 0–1, and two rows that branch after one step:

        step 0   own = [[2]]
        step 1   own = [[2, 3], [2, 4]]     parents = [0, 0]
        step 2   own = [[2, 4, 5]]          parents = [1]

    A sentence's slots are freed together. The lowest free ones go first, so memory that
    the budget allows but no batch has needed is never touched.
    """

    def __init__(self, slots: int, seats: int, max_source: int) -> None:
        self._owners = np.full(slots, FREE, np.int32)
        self._sources = np.zeros((seats, max_source), np.int32)
        self._source_lengths = np.zeros(seats, np.int32)
        self._history = np.zeros((0, 0), np.int32)

    def admit(self, seats: Array, sources: Sequence[Sequence[int]]) -> Batch:
        """The encoder's batch: all tokens of `sources`, packed."""
        lengths = [len(source) for source in sources]
        owners = np.repeat(seats, lengths)
        positions = np.concatenate([np.arange(length, dtype=np.int32) for length in lengths])
        slots = self._take(owners)
        self._sources[owners, positions] = slots
        self._source_lengths[seats] = lengths
        keys = self._source_keys(owners)
        return Batch(np.concatenate(sources).astype(np.int32), positions, slots, keys, keys)

    def step(self, seats: Array, parents: Array, tokens: Array, positions: Array) -> Batch:
        """The decoder's batch. `parents` are rows of the last step, and are ignored at position 0."""
        slots = self._take(seats)
        self._history = extend(self._history, parents, positions, slots)
        return Batch(tokens, positions, slots, Keys(self._history, positions + 1), self._source_keys(seats))

    def release(self, seat: int) -> None:
        self._owners[self._owners == seat] = FREE

    def _take(self, owners: Array) -> Array:
        slots = np.flatnonzero(self._owners == FREE)[: len(owners)]
        self._owners[slots] = owners
        return slots

    def _source_keys(self, seats: Array) -> Keys:
        counts = self._source_lengths[seats]
        return Keys(self._sources[seats, : counts.max()], counts)


def extend(table: Array, parents: Array, positions: Array, values: Array) -> Array:
    """A table whose row r is its parent's row up to positions[r], and has values[r] there."""
    extended = np.zeros((len(parents), positions.max() + 1), np.int32)
    old = positions > 0
    width = min(table.shape[1], extended.shape[1])
    extended[old, :width] = table[parents[old], :width]
    extended[np.arange(len(parents)), positions] = values
    return extended
