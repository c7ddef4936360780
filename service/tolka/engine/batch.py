"""The sentences of one model that one worker is searching in one lane."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from tolka.engine.cache import ResultCache
from tolka.engine.scheduler import Capacity, Lane, QueuedTask
from tolka.engine.search import Search
from tolka.errors import EngineError
from tolka_models.errors import describe

log = logging.getLogger("tolka")


@dataclass
class Counts:
    """Totals since the start. Only their worker writes them."""

    steps: int = 0
    rows: int = 0
    sentences: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    failed_batches: int = 0


class Batch:
    def __init__(self, new_search: Callable[[], Search], lane: Lane, size: Capacity, cache: ResultCache) -> None:
        self._new_search, self._lane, self._size, self._cache = new_search, lane, size, cache
        self.search, self.counts = new_search(), Counts()
        self.arriving: list[QueuedTask] = []
        self._running: dict[int, QueuedTask] = {}  # By sentence id.

    def __len__(self) -> int:
        return len(self._running) + len(self.arriving)

    def free(self) -> Capacity:
        rows = self._size.rows - len(self.search.row_sentence_ids)
        # In bulk work, wait for some room: the encoder is more efficient on several sentences at once.
        if self.arriving or (self._lane is Lane.BULK and rows < self._size.rows / 8):
            return Capacity(0, 0)
        return Capacity(rows, self._size.slots - sum(queued.task.slots for queued in self._running.values()))

    def advance(self) -> None:
        """Encode what has arrived, and take one step. An error fails all of the batch, which then starts afresh."""
        try:
            self._advance()
        except Exception as error:
            log.exception("A batch failed")
            self.counts.failed_batches += 1
            for queued in (*self._running.values(), *self.arriving):
                queued.finish(EngineError(f"Translation failed: {describe(error)}"))
            self.search, self._running, self.arriving = self._new_search(), {}, []

    def _advance(self) -> None:
        search, running, counts = self.search, self._running, self.counts
        if self.arriving:
            running.update(zip(search.admit([queued.task for queued in self.arriving]), self.arriving, strict=True))
            self.arriving = []
        for sentence_id in [sentence_id for sentence_id, queued in running.items() if queued.has_ended]:
            search.release(sentence_id)
            del running[sentence_id]
        if not running:
            return
        counts.steps += 1
        counts.rows += len(search.row_sentence_ids)
        for sentence_id, hypotheses in search.step().items():
            queued = running[sentence_id]
            counts.sentences += 1
            counts.source_tokens += len(queued.task.source)
            counts.target_tokens += len(hypotheses[0].tokens)
            self._cache.put(queued.task, hypotheses)
            running.pop(sentence_id).finish(hypotheses)
