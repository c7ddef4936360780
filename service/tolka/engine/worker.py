"""A thread that runs a batch for each lane: schedule, step, record."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tolka.engine.scheduler import Lane, Room, Scheduler, Sentence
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
    seated: dict[int, Sentence] = field(default_factory=dict)
    arriving: list[Sentence] = field(default_factory=list)

    @property
    def sentences(self) -> list[Sentence]:
        return [*self.seated.values(), *self.arriving]

    def __len__(self) -> int:
        return len(self.seated) + len(self.arriving)


class Worker(threading.Thread):
    def __init__(self, number: int, scheduler: Scheduler, new_search: Callable[[], Search], lane: Room) -> None:
        super().__init__(name=f"tolka-worker-{number}", daemon=True)
        self.counts = Counts()
        self.turn_started: float | None = None  # None between turns.
        self._number = number
        self._scheduler = scheduler
        self._new_search = new_search
        self._lane = lane
        self._batches = {lane: _Batch(new_search()) for lane in Lane}
        self._short_seconds = 0.0  # What the short lane may still use before the bulk one's next step.

    def run(self) -> None:
        try:
            while (taken := self._take()) is not None:
                for sentence in taken:
                    self._batches[sentence.job.lane].arriving.append(sentence)
                self._take_turn()
        finally:
            self._scheduler.close()  # A dead worker must leave no caller waiting.

    def _take(self) -> list[Sentence] | None:
        """Wait for work, and give the last batches' memory back if none comes soon."""
        running, rooms = sum(map(len, self._batches.values())), {lane: self._room(lane) for lane in Lane}
        taken = self._scheduler.take(self._number, running, rooms, REST_SECONDS)
        if taken == [] and not running:
            for batch in self._batches.values():
                batch.search.runner.rest()
            return self._scheduler.take(self._number, 0, rooms, None)
        return taken

    def _take_turn(self) -> None:
        short = self._batches[Lane.SHORT] and (self._short_seconds > 0 or not self._batches[Lane.BULK])
        lane = Lane.SHORT if short else Lane.BULK
        self.turn_started = start = time.perf_counter()
        try:
            self._advance(self._batches[lane])
        except Exception as error:
            log.exception("A batch failed")
            self.counts.failed_batches += 1
            for sentence in self._batches[lane].sentences:
                sentence.job.fail(EngineError(f"Translation failed: {describe(error)}"))
            self._batches[lane] = _Batch(self._new_search())
        self.turn_started, seconds = None, time.perf_counter() - start
        self._short_seconds = self._short_seconds - seconds if short else SHORT_SHARE * seconds

    def _advance(self, batch: _Batch) -> None:
        search, seated = batch.search, batch.seated
        if batch.arriving:
            seats = search.admit([sentence.task for sentence in batch.arriving])
            seated.update(zip(seats, batch.arriving, strict=True))
            batch.arriving = []
        for seat in [seat for seat, sentence in seated.items() if sentence.job.future.done()]:
            search.release(seat)
            del seated[seat]
        if not seated:
            return
        self.counts.steps += 1
        self.counts.rows += len(search.row_seats)
        for seat, hypotheses in search.step().items():
            sentence = seated[seat]
            self.counts.sentences += 1
            self.counts.source_tokens += len(sentence.task.source)
            self.counts.target_tokens += len(hypotheses[0].tokens)
            self._scheduler.record(sentence, hypotheses)
            del seated[seat]

    def _room(self, lane: Lane) -> Room:
        batch = self._batches[lane]
        rows = self._lane.rows - len(batch.search.row_seats)
        # In bulk work, wait for some room: the encoder is more efficient on several sentences at once.
        if batch.arriving or (lane is Lane.BULK and rows < self._lane.rows / 8):
            return Room(0, 0)
        return Room(rows, self._lane.slots - sum(sentence.task.slots for sentence in batch.seated.values()))
