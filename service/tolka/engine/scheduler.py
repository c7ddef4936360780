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
    """Each lane has its own room in every batch, so neither can hold up or starve the other."""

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
        self.tasks = [next(routine) for routine in routines]  # Each sentence's current one.
        self.lane = Lane.SHORT if len(routines) <= SHORT_JOB else Lane.BULK
        self.future: Future[list[Any]] = Future()
        # Taken from the end: long sentences go first, so that the job does not end on one alone.
        self.waiting = sorted(range(len(routines)), key=lambda index: len(self.tasks[index].source))
        self._results: dict[int, Any] = {}

    def record(self, index: int, hypotheses: list[Hypothesis]) -> bool:
        """Whether the sentence has a further task."""
        try:
            self.tasks[index] = self._routines[index].send(hypotheses)
            return True
        except StopIteration as stop:
            self._results[index] = stop.value
        except Exception as error:  # The fault of one request, which must not fail its batch.
            self.fail(error)
        if len(self._results) == len(self.tasks):
            with suppress(InvalidStateError):
                self.future.set_result([self._results[index] for index in range(len(self.tasks))])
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
        self._running = [0] * workers
        self._changed = threading.Condition()
        self._closed = False

    @property
    def waiting(self) -> int:
        """Sentences that no worker has taken."""
        return sum(self._waiting.values())

    @property
    def full(self) -> bool:
        """Whether either lane refuses new jobs."""
        return max(self._waiting.values()) >= self._max_waiting

    def submit(self, routines: Sequence[Routine[T]]) -> Future[list[T]]:
        if len(routines) > self._max_waiting:
            raise InputError(f"The request has {len(routines)} sentences, and the limit is {self._max_waiting}")
        job = Job(routines)
        with self._changed:
            if self._closed:
                raise EngineError("The engine has stopped")
            if self._waiting[job.lane] >= self._max_waiting:
                raise OverloadedError(f"The queue is full ({self._max_waiting} sentences); try again shortly")
            if routines:
                self._lanes[job.lane].append(job)
                self._waiting[job.lane] += len(routines)
                self._changed.notify_all()
            else:
                job.future.set_result([])
        return job.future

    def record(self, sentence: Sentence, hypotheses: list[Hypothesis]) -> None:
        """Give a sentence its result. If it has a further task, that is its job's next."""
        job = sentence.job
        if not job.record(sentence.index, hypotheses):
            return
        with self._changed:
            if not self._closed and not job.future.done():
                if not job.waiting:
                    self._lanes[job.lane].append(job)
                job.waiting.append(sentence.index)
                self._waiting[job.lane] += 1
                self._changed.notify_all()
                return
        job.fail(EngineError("The engine has stopped"))

    def take(self, worker: int, running: int, rooms: dict[Lane, Room], wait: float | None) -> list[Sentence] | None:
        """Sentences for a worker that has `running` already. An idle one waits up to `wait` s. None means stop."""
        with self._changed:
            self._running[worker] = running
            self._changed.wait_for(lambda: running or self._closed or any(self._lanes.values()), wait)
            if self._closed:
                return None
            share = math.ceil((self.waiting + sum(self._running)) / len(self._running)) - running
            taken: list[Sentence] = []
            for lane, room in rooms.items():
                self._fill(taken, lane, room, share)
            self._running[worker] += len(taken)
            return taken

    def close(self) -> None:
        with self._changed:
            self._closed = True
            jobs = [job for lane in self._lanes.values() for job in lane]
            self._changed.notify_all()
        for job in jobs:
            job.fail(EngineError("The engine has stopped"))

    def _fill(self, taken: list[Sentence], lane: Lane, room: Room, share: int) -> None:
        jobs, rows, slots, tokens = self._lanes[lane], room.rows, room.slots, 0
        while jobs and len(taken) < share and tokens < ENCODER_TOKENS:
            job = jobs[0]
            if job.future.done():
                self._waiting[lane] -= len(jobs.popleft().waiting)
                continue
            task = job.tasks[job.waiting[-1]]
            if rows <= 0 or task.slots > slots:
                return
            rows, slots, tokens = rows - task.beam, slots - task.slots, tokens + len(task.source)
            taken.append(Sentence(jobs.popleft(), job.waiting.pop()))
            self._waiting[lane] -= 1
            if job.waiting:
                jobs.append(job)
