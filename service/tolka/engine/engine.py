"""One model's workers and their queue: tasks in, hypotheses out."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace

from tolka.engine.cache import ResultCache
from tolka.engine.graphs import Graphs
from tolka.engine.runners import MAX_SOURCE, make_runner
from tolka.engine.scheduler import Capacity, Scheduler, TaskQueue
from tolka.engine.search import Hypothesis, Search, Task
from tolka.engine.worker import Worker
from tolka.errors import InputError
from tolka_models.positions import MAX_POSITIONS
from tolka_models.tokenizer import SpecialTokens

STUCK_SECONDS = 120


class Engine:
    """Searches tasks on `workers` threads that share the graphs. `lane` is the size of each batch."""

    def __init__(
        self,
        graphs: Graphs,
        special: SpecialTokens,
        workers: int,
        lane: Capacity,
        max_waiting: int | None = None,
        cache_bytes: int = 0,
    ) -> None:
        def new_search() -> Search:
            return Search(make_runner(graphs, lane.slots, lane.rows), special)

        self._lane, self._directions = lane, graphs.plan.directions
        self._closing, self._stuck = threading.Event(), False
        self.cache = ResultCache(cache_bytes)
        self.scheduler = Scheduler(workers, max_waiting)
        self.workers = [Worker(number, self.scheduler, self.cache, new_search, lane) for number in range(workers)]
        try:
            for worker in self.workers:
                worker.start()
            self.search_all([Task((special.end,), max_length=1)])  # Loads the kernels.
            threading.Thread(target=self._watch, name="tolka-watchdog", daemon=True).start()
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return not self.scheduler.stopped and all(worker.is_alive() for worker in self.workers)

    @contextmanager
    def queue(self, client: str, sentences: int) -> Iterator[TaskQueue]:
        """For the tasks of a request with so many sentences."""
        queue = self.scheduler.open(client, sentences)
        try:
            yield queue
        finally:
            self.scheduler.forget(queue)

    def search(self, queue: TaskQueue, task: Task, again: bool = False) -> Future[list[Hypothesis]]:
        """The task's hypotheses, best first. A task that is too large for the key/value cache is refused.

        If its sentence is searched `again`, it goes before its request's others, with a beam as wide as fits.
        """
        if again:
            room = (self._lane.slots - len(task.source)) // task.max_length
            task = replace(task, beam=max(1, min(task.beam, room - room % self._directions)))
        if (hypotheses := self.cache.get(task := self._checked(task))) is None:
            return self.scheduler.put(queue, task, urgent=again)
        future: Future[list[Hypothesis]] = Future()
        future.set_result(hypotheses)
        return future

    def search_all(self, tasks: Sequence[Task]) -> list[list[Hypothesis]]:
        with self.queue("", len(tasks)) as queue:
            queue.expected = 0
            return [future.result() for future in [self.search(queue, task) for task in tasks]]

    def close(self) -> None:
        """Fail what is unfinished and end the workers."""
        self._closing.set()
        self.scheduler.close()
        for worker in self.workers:
            if worker.is_alive() and worker is not threading.current_thread():
                worker.join(0 if self._stuck else STUCK_SECONDS)

    def _watch(self) -> None:
        """Counts its own ticks, not the clock's, so that a paused process does not seem stuck."""
        turns: list[float | None] = [None] * len(self.workers)
        ticks = [0] * len(self.workers)
        while not self._stuck and not self._closing.wait(STUCK_SECONDS / 20):
            last, turns = turns, [worker.turn_started for worker in self.workers]
            ticks = [
                count + 1 if now and now == then else 0 for count, now, then in zip(ticks, turns, last, strict=True)
            ]
            self._stuck = max(ticks) >= 20
        if self._stuck:
            self.scheduler.close(f"The engine has stopped, because a step took over {STUCK_SECONDS} s")

    def _checked(self, task: Task) -> Task:
        if task.beam % self._directions:  # Each direction takes half the beam, so an odd one is rounded up.
            task = replace(task, beam=task.beam + 1)
        if not 0 < len(task.source) <= MAX_SOURCE or task.max_length > MAX_POSITIONS:
            raise InputError(f"A sentence must have 1 to {MAX_SOURCE} tokens, and its translation {MAX_POSITIONS}")
        if task.slots > self._lane.slots:
            raise InputError(
                f"A sentence needs {task.slots} cache tokens at beam {task.beam}, "
                f"and the budget is {self._lane.slots}: lower the beam or raise cache_tokens"
            )
        return task
