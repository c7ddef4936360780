"""A thread that runs a batch for each lane: schedule, step, record."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tolka.engine.cache import ResultCache
from tolka.engine.scheduler import Capacity, Lane, QueuedTask, Scheduler
from tolka.engine.search import Search
from tolka.errors import EngineError
from tolka_models.errors import describe

REST_SECONDS = 1.0
SHORT_SHARE = 3  # While both lanes have work, the short one gets this many times the bulk one's time.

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


@dataclass
class _Batch:
    search: Search
    running: dict[int, QueuedTask] = field(default_factory=dict)  # By sentence id.
    arriving: list[QueuedTask] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.running) + len(self.arriving)


class Worker(threading.Thread):
    def __init__(
        self, number: int, scheduler: Scheduler, cache: ResultCache, new_search: Callable[[], Search], lane: Capacity
    ) -> None:
        super().__init__(name=f"tolka-worker-{number}", daemon=True)
        self.counts = Counts()
        self.turn_started: float | None = None  # None between turns.
        self._number = number
        self._scheduler = scheduler
        self._cache = cache
        self._new_search = new_search
        self._lane = lane
        self._batches = {lane: _Batch(new_search()) for lane in Lane}
        self._short_seconds = 0.0  # What the short lane may still use before the bulk one's next step.

    def run(self) -> None:
        try:
            while (taken := self._take()) is not None:
                for queued in taken:
                    self._batches[queued.lane].arriving.append(queued)
                self._take_turn()
        finally:
            self._scheduler.close()  # A dead worker must leave no caller waiting.

    def _take(self) -> list[QueuedTask] | None:
        """Wait for work, and give the last batches' memory back if none comes soon."""
        running, free = sum(map(len, self._batches.values())), {lane: self._free(lane) for lane in Lane}
        taken = self._scheduler.take(self._number, running, free, REST_SECONDS)
        if taken == [] and not running:
            for batch in self._batches.values():
                batch.search.runner.rest()
            return self._scheduler.take(self._number, 0, free, None)
        return taken

    def _take_turn(self) -> None:
        short = self._batches[Lane.SHORT] and (self._short_seconds > 0 or not self._batches[Lane.BULK])
        lane = Lane.SHORT if short else Lane.BULK
        self.turn_started = start = time.perf_counter()
        try:
            self._advance(batch := self._batches[lane])
        except Exception as error:
            log.exception("A batch failed")
            self.counts.failed_batches += 1
            for queued in (*batch.running.values(), *batch.arriving):
                queued.finish(EngineError(f"Translation failed: {describe(error)}"))
            self._batches[lane] = _Batch(self._new_search())
        self.turn_started, seconds = None, time.perf_counter() - start
        self._short_seconds = self._short_seconds - seconds if short else SHORT_SHARE * seconds

    def _advance(self, batch: _Batch) -> None:
        search, running = batch.search, batch.running
        if batch.arriving:
            running.update(zip(search.admit([queued.task for queued in batch.arriving]), batch.arriving, strict=True))
            batch.arriving = []
        for sentence_id in [sentence_id for sentence_id, queued in running.items() if queued.future.done()]:
            search.release(sentence_id)
            del running[sentence_id]
        if not running:
            return
        self.counts.steps += 1
        self.counts.rows += len(search.row_sentence_ids)
        for sentence_id, hypotheses in search.step().items():
            queued = running[sentence_id]
            self.counts.sentences += 1
            self.counts.source_tokens += len(queued.task.source)
            self.counts.target_tokens += len(hypotheses[0].tokens)
            self._cache.put(queued.task, hypotheses)
            running.pop(sentence_id).finish(hypotheses)

    def _free(self, lane: Lane) -> Capacity:
        batch = self._batches[lane]
        rows = self._lane.rows - len(batch.search.row_sentence_ids)
        # In bulk work, wait for some room: the encoder is more efficient on several sentences at once.
        if batch.arriving or (lane is Lane.BULK and rows < self._lane.rows / 8):
            return Capacity(0, 0)
        return Capacity(rows, self._lane.slots - sum(queued.task.slots for queued in batch.running.values()))
