"""Which slot of the key/value cache holds which position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tolka.engine.kernels.tables import FREE, extend, free_the_rest, rows_of, take
from tolka_models.spec import Array

ENDED = -1


@dataclass(frozen=True)
class Keys:
    """Row r attends to slots[r, :counts[r]]. The rest of the row is padding, though valid slots."""

    slots: Array
    counts: Array


@dataclass(frozen=True)
class Step:
    """Row r extends row parents[r] of the last step by tokens[r], at positions[r] of the sentence sentence_ids[r].

    In a bidirectional model, directions[r] is 1 for a row that writes backward, and partners[r] is the row of this
    step that it reads in the other direction. Once that direction has ended it is ENDED: the row then keeps
    reading what its parent read.
    """

    sentence_ids: Array
    parents: Array  # At position 0, any row of the last step, or 0.
    tokens: Array
    positions: Array
    directions: Array
    partners: Array | None = None


@dataclass(frozen=True)
class ForwardPass:
    """One pass through the encoder or the decoder, with an entry a row."""

    sentence_ids: Array
    inputs: dict[str, Array]  # The graphs' inputs that are not about the cache.
    slots: Array  # Where this row's keys and values go.
    own: Keys  # This row's sequence, itself included.
    source: Keys
    future: Keys  # Its partner's sequence.


class SlotManager:
    """Pages the cache by position. Rows share their ancestors' slots, so reordering beams copies no keys.

    With the source in slots 0–1, and two rows that branch after one step:

        step 0   own = [[2]]
        step 1   own = [[2, 3], [2, 4]]     parents = [0, 0]
        step 2   own = [[2, 4, 5]]          parents = [1]

    A slot is freed when no row reads it any more, as 3 is at step 2. The lowest free ones go first,
    so memory that the budget allows but no batch has needed is never touched.
    """

    def __init__(self, slots: int, max_sentences: int, max_source: int) -> None:
        self._owners = np.full(slots, FREE, np.int32)
        self._sources = np.zeros((max_sentences, max_source), np.int32)
        self._source_lengths = np.zeros(max_sentences, np.int32)
        self._history = np.zeros((0, 0), np.int32)
        self._future = Keys(self._history, np.zeros(0, np.int32))

    def admit(self, sentence_ids: Array, sources: Sequence[Sequence[int]]) -> ForwardPass:
        """The encoder's pass: all tokens of `sources`, packed."""
        lengths = [len(source) for source in sources]
        owners = np.repeat(sentence_ids, lengths)
        positions = np.concatenate([np.arange(length, dtype=np.int32) for length in lengths])
        slots = take(self._owners, owners)
        self._sources[owners, positions] = slots
        self._source_lengths[sentence_ids] = lengths
        keys = self._source_keys(owners)
        inputs = {"tokens": np.concatenate(sources).astype(np.int32), "positions": positions}
        return ForwardPass(owners, inputs, slots, keys, keys, keys)

    def step(self, step: Step) -> ForwardPass:
        """The decoder's pass."""
        slots = take(self._owners, step.sentence_ids)
        self._history = extend(self._history, step.parents, step.positions, slots)
        own = Keys(self._history, step.positions + 1)
        if step.partners is not None:
            self._future = self._partner_keys(own, step.parents, step.partners)
        inputs = {name: getattr(step, name) for name in ("tokens", "positions", "parents", "directions")}
        source = self._source_keys(step.sentence_ids)
        free_the_rest(self._owners, (own.slots, source.slots, self._future.slots))
        return ForwardPass(step.sentence_ids, inputs, slots, own, source, self._future)

    def release(self, sentence_id: int) -> None:
        self._owners[self._owners == sentence_id] = FREE
        self._source_lengths[sentence_id] = 0

    def running(self) -> tuple[Array, Keys]:
        """The ids of all sentences, in order, and their sources."""
        sentence_ids = np.flatnonzero(self._source_lengths).astype(np.int32)
        return sentence_ids, self._source_keys(sentence_ids)

    def _partner_keys(self, own: Keys, parents: Array, partners: Array) -> Keys:
        keys, alone = Keys(own.slots[partners], own.counts[partners]), partners == ENDED
        width = min(self._future.slots.shape[1], keys.slots.shape[1])
        keys.slots[alone, :width] = self._future.slots[parents[alone], :width]
        keys.counts[alone] = self._future.counts[parents[alone]]
        return keys

    def _source_keys(self, sentence_ids: Array) -> Keys:
        return Keys(*rows_of(self._sources, self._source_lengths, sentence_ids))
