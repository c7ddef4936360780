"""One model's workers and their queue."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from tolka.engine.graphs import Graphs
from tolka.engine.runners import MAX_SOURCE, make_runner
from tolka.engine.scheduler import Lane, Room, Routine, Scheduler, T
from tolka.engine.search import Hypothesis, Search, Task
from tolka.engine.worker import Worker
from tolka.errors import EngineError, InputError
from tolka_models.positions import MAX_POSITIONS
from tolka_models.tokenizer import SpecialTokens


class Engine:
    """Searches tasks on `workers` threads that share the graphs. `lane` is each lane's room in each batch."""

    def __init__(
        self, graphs: Graphs, special: SpecialTokens, workers: int, lane: Room, max_waiting: int | None = None
    ) -> None:
        def new_search() -> Search:
            return Search(make_runner(graphs, len(Lane) * lane.slots, len(Lane) * lane.rows), special)

        self._lane, self._directions = lane, graphs.plan.directions
        self.scheduler = Scheduler(workers, max_waiting)
        self.workers = [Worker(number, self.scheduler, new_search, lane) for number in range(workers)]
        for worker in self.workers:
            worker.start()
        self.submit([Task([special.end], max_length=1)]).result()  # Loads the kernels.

    @property
    def alive(self) -> bool:
        return all(worker.is_alive() for worker in self.workers)

    def submit(self, tasks: Sequence[Task]) -> Future[list[list[Hypothesis]]]:
        """Each task's hypotheses, best first."""
        return self.run([_once(task) for task in tasks])

    def run(self, routines: Sequence[Routine[T]]) -> Future[list[T]]:
        """Each routine's result."""
        if not self.alive:
            raise EngineError("The engine has stopped. After close() or a fork, make a new Translator.")
        return self.scheduler.submit([self._fitted(routine) for routine in routines])

    def close(self) -> None:
        """Fail what is unfinished and end the workers."""
        self.scheduler.close()
        for worker in self.workers:
            if worker is not threading.current_thread():
                worker.join()

    def _fitted(self, routine: Routine[T]) -> Routine[T]:
        """A first task that is too large for the cache is refused. A later one has its beam narrowed."""
        task = next(routine)
        while True:
            hypotheses = yield self._checked(task)
            try:
                task = routine.send(hypotheses)
            except StopIteration as stop:
                result: T = stop.value
                return result
            room = (self._lane.slots - len(task.source)) // task.max_length
            task = replace(task, beam=max(1, min(task.beam, room - room % self._directions)))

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


def _once(task: Task) -> Routine[list[Hypothesis]]:
    return (yield task)
