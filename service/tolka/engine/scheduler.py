"""Which of a model's tasks runs next. It holds no tensors."""

import threading
from collections import Counter, deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum

from tolka.engine.fairness import NEWCOMER, admits
from tolka.engine.search import Hypothesis, Task
from tolka.errors import EngineError, OverloadedError

SHORT_REQUEST = 8  # Sentences.
ENCODER_TOKENS = 512  # The most source tokens admitted in one step.


class Lane(Enum):
    """Each lane has its own batch in every worker, so neither can hold up or starve the other."""

    SHORT = "short"
    BULK = "bulk"

    @classmethod
    def of(cls, sentences: int) -> Lane:
        return cls.SHORT if sentences <= SHORT_REQUEST else cls.BULK


@dataclass(frozen=True)
class Capacity:
    """An amount of a batch."""

    rows: int
    slots: int


@dataclass(slots=True)
class QueuedTask:
    """Cancelling `future` drops the task, waiting or running."""

    task: Task
    future: Future[list[Hypothesis]] = field(default_factory=Future)
    has_ended: bool = False  # Every step asks it of every task, and the future would take a lock.

    def finish(self, result: list[Hypothesis] | Exception) -> None:
        with suppress(InvalidStateError):
            if isinstance(result, Exception):
                self.future.set_exception(result)
            else:
                self.future.set_result(result)


@dataclass(eq=False)
class TaskQueue:
    """One request's tasks. `expected` counts its sentences that are still to be queued."""

    client: str
    lane: Lane
    expected: int
    waiting: deque[QueuedTask] = field(default_factory=deque)


@dataclass
class _Client:
    served: int  # Cache slots of the tasks that it has had, which stand for their cost.
    queues: deque[TaskQueue] = field(default_factory=deque)  # Those with a waiting task.


class Scheduler:
    """What all workers draw from. In each lane the client that has had least goes next, and its requests take turns."""

    def __init__(self, changed: threading.Condition, max_waiting: int | None) -> None:
        self._max_waiting = max_waiting
        self._queues: set[TaskQueue] = set()
        self._lanes: dict[Lane, dict[str, _Client]] = {lane: {} for lane in Lane}
        self.queued = 0
        self._unfinished: dict[Future[list[Hypothesis]], QueuedTask] = {}
        self._changed = changed
        self._stopped = ""  # Why, once it has.

    @property
    def waiting(self) -> int:
        """Sentences that no worker has taken."""
        return sum(self._held(lane).total() for lane in Lane)

    @property
    def full(self) -> bool:
        """Whether even a client with nothing queued could be refused."""
        return not all(self._admits(NEWCOMER, lane, SHORT_REQUEST + 1) for lane in Lane)

    def check_room(self, client: str, sentences: int) -> None:
        if not self._admits(client, Lane.of(sentences), sentences):
            raise OverloadedError(f"The queue is full ({self._max_waiting} sentences); try again shortly")

    def open(self, client: str, sentences: int) -> TaskQueue:
        queue = TaskQueue(client, Lane.of(sentences), sentences)
        with self._changed:
            self._queues.add(queue)
        return queue

    def forget(self, queue: TaskQueue) -> None:
        """For when all its tasks have ended or been cancelled."""
        with self._changed:
            self._queues.discard(queue)

    def put(self, queue: TaskQueue, task: Task, urgent: bool) -> Future[list[Hypothesis]]:
        queued = QueuedTask(task)
        with self._changed:
            if self._stopped:
                raise EngineError(self._stopped)
            self._unfinished[queued.future] = queued
            queued.future.add_done_callback(self._note_end)
            if not queue.waiting:
                clients = self._lanes[queue.lane]
                if queue.client not in clients:
                    clients[queue.client] = _Client(min((each.served for each in clients.values()), default=0))
                clients[queue.client].queues.append(queue)
            (queue.waiting.appendleft if urgent else queue.waiting.append)(queued)
            self.queued += 1
            self._changed.notify_all()
        return queued.future

    def has(self, lane: Lane) -> bool:
        return bool(self._lanes[lane])

    def take(self, lane: Lane, free: Capacity, most: int) -> list[QueuedTask]:
        """The next tasks that fit. The caller holds `changed`."""
        clients, taken = self._lanes[lane], list[QueuedTask]()
        rows, slots, tokens = free.rows, free.slots, 0
        while clients and len(taken) < most and tokens < ENCODER_TOKENS:
            client = min(clients.values(), key=lambda client: client.served)
            queue = client.queues[0]
            if not (queued := queue.waiting[0]).has_ended:
                task = queued.task
                if rows <= 0 or task.slots > slots:
                    break
                rows, slots, tokens = rows - task.beam, slots - task.slots, tokens + len(task.source)
                client.served += task.slots
                taken.append(queued)
            self.queued -= 1
            client.queues.popleft().waiting.popleft()
            if queue.waiting:
                client.queues.append(queue)
            elif not client.queues:
                del clients[queue.client]
        return taken

    def close(self, cause: str) -> None:
        """Fail every task that has not ended."""
        with self._changed:
            self._stopped = self._stopped or cause
        for queued in self._unfinished.copy().values():
            queued.finish(EngineError(self._stopped))

    def _note_end(self, future: Future[list[Hypothesis]]) -> None:
        self._unfinished.pop(future).has_ended = True

    def _held(self, lane: Lane) -> Counter[str]:
        held: Counter[str] = Counter()
        with self._changed:
            for queue in self._queues:
                if queue.lane is lane:
                    held[queue.client] += queue.expected + len(queue.waiting)
        return held

    def _admits(self, client: str, lane: Lane, sentences: int) -> bool:
        return self._max_waiting is None or admits(self._held(lane), client, sentences, self._max_waiting)
