"""One model's workers and their queue."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from tolka.engine.graphs import Graphs
from tolka.engine.memory import Memory
from tolka.engine.runners import MAX_SOURCE, make_runner
from tolka.engine.scheduler import Room, Routine, Scheduler, T
from tolka.engine.search import Hypothesis, Search, Task
from tolka.engine.worker import Worker
from tolka.errors import EngineError, InputError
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
        lane: Room,
        max_waiting: int | None = None,
        memory_bytes: int = 0,
    ) -> None:
        def new_search() -> Search:
            return Search(make_runner(graphs, lane.slots, lane.rows), special)

        self._lane, self._directions = lane, graphs.plan.directions
        self._closing, self._stuck = threading.Event(), False
        self.memory = Memory(memory_bytes)
        self.scheduler = Scheduler(workers, max_waiting)
        self.workers = [Worker(number, self.scheduler, new_search, lane) for number in range(workers)]
        for worker in self.workers:
            worker.start()
        self.submit([Task([special.end], max_length=1)]).result()  # Loads the kernels.
        threading.Thread(target=self._watch, name="tolka-watchdog", daemon=True).start()

    @property
    def alive(self) -> bool:
        return not self.scheduler.stopped and all(worker.is_alive() for worker in self.workers)

    def submit(self, tasks: Sequence[Task]) -> Future[list[list[Hypothesis]]]:
        """Each task's hypotheses, best first."""
        return self.run([_once(task) for task in tasks])

    def run(self, routines: Sequence[Routine[T]]) -> Future[list[T]]:
        """Each routine's result."""
        if not self.alive:
            raise EngineError(
                f"{self.scheduler.stopped or 'The engine does not survive a fork'}; make a new Translator"
            )
        return self.scheduler.submit([self._fitted(routine) for routine in routines])

    def close(self) -> None:
        """Fail what is unfinished and end the workers."""
        self._closing.set()
        self.scheduler.close()
        for worker in self.workers:
            if worker is not threading.current_thread():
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

    def _fitted(self, routine: Routine[T]) -> Routine[T]:
        """A first task that is too large for the cache is refused. A later one has its beam narrowed."""
        task = next(routine)
        while True:
            if (hypotheses := self.memory.recall(task)) is None:
                hypotheses = yield self._checked(task)
                self.memory.keep(task, hypotheses)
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
