"""Which sentence runs next, and on which worker. It holds no tensors."""

import math
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from tolka.engine.search import Hypothesis, Task
from tolka.errors import EngineError, InputError, OverloadedError

SHORT_JOB = 8  # Sentences.
ENCODER_TOKENS = 512  # The most source tokens admitted in one step.

Results = list[list[Hypothesis]]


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

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks
        self.lane = Lane.SHORT if len(tasks) <= SHORT_JOB else Lane.BULK
        self.future: Future[Results] = Future()
        # Taken from the end: long sentences go first, so that the job does not end on one alone.
        self.waiting = sorted(range(len(tasks)), key=lambda index: len(tasks[index].source))
        self._results: dict[int, list[Hypothesis]] = {}

    def record(self, index: int, hypotheses: list[Hypothesis]) -> None:
        self._results[index] = hypotheses
        if len(self._results) == len(self.tasks):
            with suppress(InvalidStateError):
                self.future.set_result([self._results[index] for index in range(len(self.tasks))])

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

    def submit(self, tasks: Sequence[Task]) -> Future[Results]:
        if len(tasks) > self._max_waiting:
            raise InputError(f"The request has {len(tasks)} sentences, and the limit is {self._max_waiting}")
        job = Job(tasks)
        with self._changed:
            if self._closed:
                raise EngineError("The engine has stopped")
            if self._waiting[job.lane] >= self._max_waiting:
                raise OverloadedError(f"The queue is full ({self._max_waiting} sentences); try again shortly")
            if tasks:
                self._lanes[job.lane].append(job)
                self._waiting[job.lane] += len(tasks)
                self._changed.notify_all()
            else:
                job.future.set_result([])
        return job.future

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
