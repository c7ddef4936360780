"""A thread that runs one batch: schedule, step, record."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tolka.engine.scheduler import Lane, Room, Scheduler, Sentence
from tolka.engine.search import Search
from tolka.errors import EngineError
from tolka_models.errors import describe

REST_SECONDS = 1.0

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


class Worker(threading.Thread):
    def __init__(self, number: int, scheduler: Scheduler, new_search: Callable[[], Search], lane: Room) -> None:
        super().__init__(name=f"tolka-worker-{number}", daemon=True)
        self.counts = Counts()
        self._number = number
        self._scheduler = scheduler
        self._new_search = new_search
        self._lane = lane
        self._search = new_search()
        self._seated: dict[int, Sentence] = {}
        self._arriving: list[Sentence] = []

    def run(self) -> None:
        try:
            while (taken := self._take()) is not None:
                self._arriving = taken
                try:
                    self._advance()
                except Exception as error:
                    log.exception("A batch failed")
                    self.counts.failed_batches += 1
                    self._fail(f"Translation failed: {describe(error)}")
                    self._search = self._new_search()
        finally:
            self._scheduler.close()  # A dead worker must leave no caller waiting.
            self._fail("The engine has stopped")

    def _take(self) -> list[Sentence] | None:
        """Wait for work, and give the last batches' memory back if none comes soon."""
        taken = self._scheduler.take(self._number, len(self._seated), self._rooms(), REST_SECONDS)
        if taken == [] and not self._seated:
            self._search.runner.rest()
            return self._scheduler.take(self._number, 0, self._rooms(), None)
        return taken

    def _advance(self) -> None:
        if self._arriving:
            seats = self._search.admit([sentence.task for sentence in self._arriving])
            self._seated.update(zip(seats, self._arriving, strict=True))
            self._arriving = []
        for seat in [seat for seat, sentence in self._seated.items() if sentence.job.future.done()]:
            self._search.release(seat)
            del self._seated[seat]
        if not self._seated:
            return
        self.counts.steps += 1
        self.counts.rows += len(self._search.row_seats)
        for seat, hypotheses in self._search.step().items():
            sentence = self._seated[seat]
            self.counts.sentences += 1
            self.counts.source_tokens += len(sentence.task.source)
            self.counts.target_tokens += len(hypotheses[0].tokens)
            self._scheduler.record(sentence, hypotheses)
            del self._seated[seat]

    def _rooms(self) -> dict[Lane, Room]:
        rows = np.bincount(self._search.row_seats).tolist()
        rooms = {}
        for lane in Lane:
            seated = {seat: sentence.task for seat, sentence in self._seated.items() if sentence.job.lane is lane}
            free_rows = self._lane.rows - sum(rows[seat] for seat in seated)
            if lane is Lane.BULK and free_rows < self._lane.rows / 8:
                free_rows = 0  # The encoder is more efficient on several sentences at once.
            rooms[lane] = Room(free_rows, self._lane.slots - sum(task.slots for task in seated.values()))
        return rooms

    def _fail(self, message: str) -> None:
        for sentence in (*self._seated.values(), *self._arriving):
            sentence.job.fail(EngineError(message))
        self._seated, self._arriving = {}, []
