"""A thread that serves every model: it draws tasks, picks a batch, and steps it."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tolka.engine.batch import Batch
from tolka.engine.scheduler import Lane, Scheduler

REST_SECONDS = 1.0
SHORT_SHARE = 3  # While both lanes have work, the short one gets this many times the bulk one's time.
# How long a lane stays with one model, whose weights are then in the processor's caches, while others wait.
SLICES = {Lane.SHORT: 0.02, Lane.BULK: 0.5}


@dataclass(eq=False)
class Workload:
    """One model's queue, and each worker's batches for it."""

    scheduler: Scheduler
    batches: Sequence[dict[Lane, Batch]]
    chosen: float = 0.0  # When a worker last turned to its bulk work.

    def running(self) -> list[int]:
        """How many of its sentences each worker has."""
        return [sum(map(len, own.values())) for own in self.batches]


@dataclass
class SharedState:
    """What a pool's workers have in common. `changed` guards it, and every workload's scheduler."""

    changed: threading.Condition = field(default_factory=threading.Condition)
    workloads: list[Workload] = field(default_factory=list)
    workers: list[Worker] = field(default_factory=list)
    stopped: str = ""  # Why, once they have.

    def stop(self, cause: str = "The engine has stopped") -> None:
        with self.changed:
            self.stopped = self.stopped or cause
            self.changed.notify_all()
        for workload in self.workloads.copy():
            workload.scheduler.close(self.stopped)


class Worker(threading.Thread):
    """Short requests of several models take turns. Bulk work, whose cache is large, is of one model at a time."""

    def __init__(self, number: int, shared: SharedState) -> None:
        super().__init__(name=f"tolka-worker-{number}", daemon=True)
        self.turn_started: float | None = None  # None between turns.
        self.busy = False
        self.bulk: Workload | None = None  # Whose bulk work it has.
        self._number, self._shared = number, shared
        self._batches = {lane: deque[Batch]() for lane in Lane}  # Those whose cache takes memory, the next first.
        self._slice_ends, self._last_turns = dict.fromkeys(Lane, 0.0), dict.fromkeys(Lane, 0.0)
        self._short_seconds = 0.0  # What the short lane may still use before the bulk one's next step.

    def run(self) -> None:
        try:
            while not self._shared.stopped:
                if not self._draw(REST_SECONDS):
                    self._rest()
                    self._draw(None)
                self._take_turn()
        finally:
            self._shared.stop()  # A dead worker must leave no caller waiting.

    def _draw(self, wait: float | None) -> bool:
        """Take tasks. An idle worker waits up to `wait` s for some, and returns whether they came."""
        shared = self._shared
        with shared.changed:
            was_busy = self.busy = any(map(any, self._batches.values()))
            if not shared.changed.wait_for(lambda: self.busy or shared.stopped or self._is_wanted(), wait):
                return False
            waiting = [workload for workload in shared.workloads if workload.scheduler.queued]
            shares = {workload: share for workload in waiting if (share := self._share(workload)) > 0}
            bulk = self._next_bulk([workload for workload in waiting if workload.scheduler.has(Lane.BULK)], shares)
            for workload, share in shares.items():
                for lane in Lane if workload is bulk else [Lane.SHORT]:
                    share -= self._fill(workload, lane, share)
            if waiting and not was_busy:
                shared.changed.notify_all()  # The next idle worker's turn has come.
            return True

    def _is_wanted(self) -> bool:
        """Idle workers start in order, so that light work stays on one core, whose caches hold its weights."""
        earlier = self._shared.workers[: self._number]
        return all(worker.busy for worker in earlier) and any(each.scheduler.queued for each in self._shared.workloads)

    def _share(self, workload: Workload) -> int:
        """How many more of a model's sentences are this worker's. Those that have some, or are idle, share them."""
        running, idle = workload.running(), [not worker.busy for worker in self._shared.workers]
        if self.busy and not running[self._number] and any(idle):
            return 0
        sharing = sum(bool(count or idle[at] or at == self._number) for at, count in enumerate(running))
        return math.ceil((workload.scheduler.queued + sum(running)) / sharing) - running[self._number]

    def _next_bulk(self, waiting: Sequence[Workload], shares: dict[Workload, int]) -> Workload | None:
        """Whose bulk tasks to take. Before it turns to another model, a worker takes none until its batch is empty."""
        now, has_bulk = time.perf_counter(), any(self._batches[Lane.BULK])
        if has_bulk and now < self._slice_ends[Lane.BULK]:
            return self.bulk
        others = [worker.bulk for worker in self._shared.workers if worker is not self and worker.busy]
        wanted = [workload for workload in waiting if workload in shares or workload is self.bulk]
        best = min(wanted, key=lambda workload: (others.count(workload), workload.chosen), default=None)
        if has_bulk and best is not self.bulk:
            return None
        if best:
            best.chosen, self._slice_ends[Lane.BULK] = now, now + SLICES[Lane.BULK]
        self.bulk = best
        return best

    def _fill(self, workload: Workload, lane: Lane, share: int) -> int:
        batch = workload.batches[self._number][lane]
        taken = workload.scheduler.take(lane, batch.free(), share) if workload.scheduler.has(lane) else []
        if taken:
            self.busy = True
            batch.arriving += taken
            if batch not in self._batches[lane]:
                self._batches[lane].append(batch)
        return len(taken)

    def _take_turn(self) -> None:
        short, bulk = (any(self._batches[lane]) for lane in Lane)
        if short or bulk:
            lane = Lane.SHORT if short and (self._short_seconds > 0 or not bulk) else Lane.BULK
            self.turn_started = self._last_turns[lane] = start = time.perf_counter()
            self._free(other for other in Lane if other is lane or start > self._last_turns[other] + REST_SECONDS)
            if len(batches := self._batches[lane]) > 1 and start > self._slice_ends[lane]:
                batches.rotate(-1)
                self._slice_ends[lane] = start + SLICES[lane]
            batches[0].advance()
            self.turn_started, seconds = None, time.perf_counter() - start
            self._short_seconds = self._short_seconds - seconds if lane is Lane.SHORT else SHORT_SHARE * seconds

    def _free(self, lanes: Iterable[Lane]) -> list[Batch]:
        """Give back the memory of these lanes' empty batches."""
        freed = []
        for lane in lanes:
            for batch in [batch for batch in self._batches[lane] if not batch]:
                self._batches[lane].remove(batch)
                batch.search.runner.rest()
                freed.append(batch)
        self.bulk = self.bulk if self._batches[Lane.BULK] else None
        return freed

    def _rest(self) -> None:
        for batch in self._free(Lane)[:1]:
            batch.search.runner.graphs.shrink_arena()
