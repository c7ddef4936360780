"""Which sentence runs next, and on which worker. It holds no tensors."""

import math
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from tolka.engine.search import Hypothesis, Task
from tolka.errors import EngineError, InputError, OverloadedError

SHORT_JOB = 8  # Sentences.
ENCODER_TOKENS = 512  # The most source tokens admitted in one step.

T = TypeVar("T")
# One sentence's work: it yields a task, is sent its hypotheses on a worker's thread, and may yield another.
Routine = Generator[Task, list[Hypothesis], T]


class Lane(Enum):
    """Each lane has its own batch in every worker, so neither can hold up or starve the other."""

    SHORT = "short"
    BULK = "bulk"


@dataclass(frozen=True)
class Room:
    """An amount of a batch."""

    rows: int
    slots: int


class Job:
    """One request's sentences. Cancelling `future` drops those that have not ended."""

    def __init__(self, routines: Sequence[Routine[Any]]) -> None:
        self._routines = routines
        self.tasks: dict[int, Task] = {}  # Each sentence's current one.
        self.future: Future[list[Any]] = Future()
        self._results: dict[int, Any] = {}
        started = [index for index in range(len(routines)) if self.advance(index, None)]
        self.lane = Lane.SHORT if len(started) <= SHORT_JOB else Lane.BULK
        # Taken from the end: long sentences go first, so that the job does not end on one alone.
        self.waiting = sorted(started, key=lambda index: len(self.tasks[index].source))
        if not routines:
            self.future.set_result([])

    def advance(self, index: int, hypotheses: Any) -> bool:
        """Send a sentence its hypotheses, or None to start it. Returns whether it has a further task."""
        try:
            self.tasks[index] = self._routines[index].send(hypotheses)
            return True
        except StopIteration as stop:
            self._results[index] = stop.value
        if len(self._results) == len(self._routines):
            with suppress(InvalidStateError):
                self.future.set_result([self._results[index] for index in range(len(self._routines))])
        return False

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):
            self.future.set_exception(error)


@dataclass(frozen=True)
class Sentence:
    job: Job
    index: int

    @property
    def task(self) -> Task:
        return self.job.tasks[self.index]


class Scheduler:
    """The queue that all workers draw from. Within a lane, jobs take turns by the sentence."""

    def __init__(self, workers: int, max_waiting: int | None) -> None:
        self._max_waiting = max_waiting or math.inf
        self._lanes: dict[Lane, deque[Job]] = {lane: deque() for lane in Lane}
        self._waiting = dict.fromkeys(Lane, 0)
        self._open: dict[Future[Any], Job] = {}
        self._running = [0] * workers
        self._changed = threading.Condition()
        self.stopped = ""  # Why, once it has.

    @property
    def waiting(self) -> int:
        """Sentences that no worker has taken."""
        return sum(self._waiting.values())

    @property
    def idle(self) -> bool:
        return not self._open

    @property
    def full(self) -> bool:
        """Whether either lane refuses new jobs."""
        return max(self._waiting.values()) >= self._max_waiting

    def submit(self, routines: Sequence[Routine[T]]) -> Future[list[T]]:
        if len(routines) > self._max_waiting:
            raise InputError(f"The request has {len(routines)} sentences, and the limit is {self._max_waiting}")
        self._check_room(Lane.SHORT if len(routines) <= SHORT_JOB else Lane.BULK)  # Before the work of starting them.
        job = Job(routines)
        with self._changed:
            self._check_room(job.lane)
            if job.waiting:
                self._open[job.future] = job
                job.future.add_done_callback(self._open.pop)
                self._lanes[job.lane].append(job)
                self._waiting[job.lane] += len(job.waiting)
                self._changed.notify_all()
        return job.future

    def record(self, sentence: Sentence, hypotheses: list[Hypothesis]) -> None:
        """Give a sentence its result. If it has a further task, that is its job's next."""
        job = sentence.job
        try:
            if not job.advance(sentence.index, hypotheses):
                return
        except Exception as error:  # The fault of one request, which must not fail its batch.
            return job.fail(error)
        with self._changed:
            if not job.waiting:
                self._lanes[job.lane].append(job)
            job.waiting.append(sentence.index)
            self._waiting[job.lane] += 1
            self._changed.notify_all()

    def take(self, worker: int, running: int, rooms: dict[Lane, Room], wait: float | None) -> list[Sentence] | None:
        """Sentences for a worker that has `running` already. An idle one waits up to `wait` s. None means stop."""
        with self._changed:
            self._running[worker] = running
            if not self._changed.wait_for(lambda: running or self.stopped or self._is_wanted(worker), wait):
                return []
            if self.stopped:
                return None
            share = math.ceil((self.waiting + sum(self._running)) / len(self._running)) - running
            taken: list[Sentence] = []
            for lane, room in rooms.items():
                self._fill(taken, lane, room, share)
            self._running[worker] += len(taken)
            if taken and not running and self.waiting:
                self._changed.notify_all()  # The next idle worker's turn has come.
            return taken

    def close(self, cause: str = "The engine has stopped") -> None:
        """Fail every job that has not ended."""
        with self._changed:
            self.stopped = self.stopped or cause
            self._changed.notify_all()
        for job in list(self._open.values()):
            job.fail(EngineError(self.stopped))

    def _is_wanted(self, worker: int) -> bool:
        """Idle workers start in order, so that light work stays on one core, whose caches hold its weights."""
        return any(self._lanes.values()) and all(self._running[:worker])

    def _check_room(self, lane: Lane) -> None:
        if self.stopped:
            raise EngineError(self.stopped)
        if self._waiting[lane] >= self._max_waiting:
            raise OverloadedError(f"The queue is full ({self._max_waiting} sentences); try again shortly")

    def _fill(self, taken: list[Sentence], lane: Lane, room: Room, share: int) -> None:
        jobs, rows, slots, tokens = self._lanes[lane], room.rows, room.slots, 0
        while jobs and len(taken) < share and tokens < ENCODER_TOKENS:
            job = jobs[0]
            if job.future.done():
                self._waiting[lane] -= len(jobs.popleft().waiting)
                job.waiting.clear()
                continue
            task = job.tasks[job.waiting[-1]]
            if rows <= 0 or task.slots > slots:
                return
            rows, slots, tokens = rows - task.beam, slots - task.slots, tokens + len(task.source)
            taken.append(Sentence(jobs.popleft(), job.waiting.pop()))
            self._waiting[lane] -= 1
            if job.waiting:
                jobs.append(job)
