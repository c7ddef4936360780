"""One model's queue and batches: tasks in, hypotheses out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace

from tolka.engine.batch import Batch
from tolka.engine.cache import ResultCache
from tolka.engine.graphs import Graphs
from tolka.engine.pool import WorkerPool
from tolka.engine.runners import MAX_SOURCE, make_runner
from tolka.engine.scheduler import Capacity, Lane, Scheduler, TaskQueue
from tolka.engine.search import Hypothesis, Search, Task
from tolka.engine.worker import Workload
from tolka.errors import InputError
from tolka_models.positions import MAX_POSITIONS
from tolka_models.tokenizer import SpecialTokens


class Engine:
    """Searches tasks on the workers of `pool`, which share the graphs. `lane` is the size of each batch."""

    def __init__(
        self,
        graphs: Graphs,
        special: SpecialTokens,
        pool: WorkerPool,
        lane: Capacity,
        max_waiting: int | None = None,
        cache_bytes: int = 0,
    ) -> None:
        def new_search() -> Search:
            return Search(make_runner(graphs, lane.slots, lane.rows), special)

        self._pool, self._lane, self._directions = pool, lane, graphs.plan.directions
        self.cache, self.scheduler = ResultCache(cache_bytes), Scheduler(pool.changed, max_waiting)
        batches = [{kind: Batch(new_search, kind, lane, self.cache) for kind in Lane} for _ in pool.workers]
        self._workload = Workload(self.scheduler, batches)
        pool.add(self._workload)
        try:
            self.search_all([Task((special.end,), max_length=1)])  # Loads the kernels.
        except BaseException:
            self.close()
            raise

    def counts(self) -> Counter[str]:
        """Its batches' Counts together, with the sentences that are `waiting` and the `cache_hits`."""
        counts = Counter(waiting=self.scheduler.waiting, cache_hits=self.cache.hits)
        for own in self._workload.batches:
            for batch in own.values():
                counts.update(vars(batch.counts))
        return counts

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
        """Fail what is unfinished."""
        self._pool.remove(self._workload)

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
