"""One model's workers and their queue."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from tolka.engine.graphs import Graphs
from tolka.engine.runners import MAX_SOURCE, make_runner
from tolka.engine.scheduler import Lane, Results, Room, Scheduler
from tolka.engine.search import Search, Task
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

    def submit(self, tasks: Sequence[Task]) -> Future[Results]:
        """Each task's hypotheses, best first."""
        if not self.alive:
            raise EngineError("The engine has stopped. After close() or a fork, make a new Translator.")
        if self._directions == 2:  # Each takes half the beam, so an odd one is rounded up.
            tasks = [replace(task, beam=task.beam + task.beam % 2) for task in tasks]
        for task in tasks:
            if not 0 < len(task.source) <= MAX_SOURCE or task.max_length > MAX_POSITIONS:
                raise InputError(f"A sentence must have 1 to {MAX_SOURCE} tokens, and its translation {MAX_POSITIONS}")
            if task.slots > self._lane.slots:
                raise InputError(
                    f"A sentence needs {task.slots} cache tokens at beam {task.beam}, "
                    f"and the budget is {self._lane.slots}: lower the beam or raise cache_tokens"
                )
        return self.scheduler.submit(tasks)

    def close(self) -> None:
        """Fail what is unfinished and end the workers."""
        self.scheduler.close()
        for worker in self.workers:
            if worker is not threading.current_thread():
                worker.join()
