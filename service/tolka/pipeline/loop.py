"""The event loop on which a translator's requests wait for models and hypotheses."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from tolka.errors import EngineError


class Pending[T]:
    """Submitted work. `future` ends with its result, and cancelling that drops the work."""

    def __init__(self, future: Future[T], owner: object) -> None:
        self.future, self._owner = future, owner  # A translator closes when nothing refers to it.

    def result(self) -> T:
        try:
            return self.future.result()
        finally:
            self.future.cancel()  # An interrupted caller wants no more.


class DaemonThreads(ThreadPoolExecutor):
    """A thread for each call. The standard pool refuses work once a program's main thread has ended."""

    def submit[T](self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(function(*arguments, **keywords))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="tolka-task", daemon=True).start()
        return future


class BackgroundLoop:
    def __init__(self) -> None:
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._loop.set_default_executor(DaemonThreads())
        self._lock, self._closed = threading.RLock(), False
        self._thread = threading.Thread(target=self._run, name="tolka-pipeline", daemon=True)
        self._thread.start()

    def submit[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._closed or not self._thread.is_alive():
                work.close()
                cause = "has stopped" if self._closed else "does not survive a fork"
                raise EngineError(f"The engine {cause}; make a new Translator")
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        """The thread ends when the work that was submitted has."""
        with self._lock:
            if not self._closed:
                self._closed = True
                self._loop.call_soon_threadsafe(self._closing.set)

    def _run(self) -> None:
        self._loop.run_until_complete(self._closing.wait())
        while tasks := asyncio.all_tasks(self._loop):
            self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.close()
