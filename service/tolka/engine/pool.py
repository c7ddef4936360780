"""The worker threads that all loaded models share, and their watchdog."""

import threading

from tolka.engine.worker import SharedState, Worker, Workload

STUCK_SECONDS = 120


class WorkerPool:
    def __init__(self, size: int) -> None:
        self._shared, self._closing, self._stuck = SharedState(), threading.Event(), False
        self.changed, self.workers = self._shared.changed, self._shared.workers
        self.workers += [Worker(number, self._shared) for number in range(size)]
        for worker in self.workers:
            worker.start()
        threading.Thread(target=self._watch, name="tolka-watchdog", daemon=True).start()

    @property
    def stopped(self) -> str:
        """Why, once it has."""
        return self._shared.stopped or ("" if all(map(Worker.is_alive, self.workers)) else "A worker has died")

    def add(self, workload: Workload) -> None:
        with self.changed:
            self._shared.workloads.append(workload)
        if self.stopped:
            workload.scheduler.close(self.stopped)

    def remove(self, workload: Workload) -> None:
        """Fail what it has not finished."""
        with self.changed:
            self._shared.workloads[:] = [each for each in self._shared.workloads if each is not workload]
        workload.scheduler.close("The engine has stopped")

    def close(self) -> None:
        """Fail what is unfinished and end the workers."""
        self._closing.set()
        self._shared.stop()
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
            self._shared.stop(f"The engine has stopped, because a step took over {STUCK_SECONDS} s")
