"""Work that has been queued."""

import threading
from collections.abc import Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

from tolka.translation import Translation

T = TypeVar("T")
# Work in several steps: it yields what it must wait for, and is sent the result.
Steps = Generator[Future[Any], Any, T]


class Pending:
    """Submitted texts. `future` ends with their translations, and cancelling it drops their work."""

    def __init__(self, steps: Steps[list[Translation]]) -> None:
        """The first step runs at once, so that a refusal reaches the caller."""
        self.future: Future[list[Translation]] = Future()
        self._steps = steps
        self._advance(None)
        if self.future.done():
            self.future.result()

    def result(self) -> list[Translation]:
        try:
            return self.future.result()
        finally:
            self.future.cancel()  # An interrupted caller wants no more.

    def _advance(self, result: object) -> None:
        with suppress(InvalidStateError):
            try:
                awaited = self._steps.send(result)
            except StopIteration as stop:
                self.future.set_result(stop.value)
            except Exception as error:
                self.future.set_exception(error)
            else:
                self.future.add_done_callback(lambda _: awaited.cancel())
                awaited.add_done_callback(self._resume)

    def _resume(self, awaited: Future[Any]) -> None:
        if self.future.done():
            return
        if error := awaited.exception():
            with suppress(InvalidStateError):
                self.future.set_exception(error)
        else:  # This is a decoding thread, and the next step may be long, or load a model.
            threading.Thread(target=self._advance, args=(awaited.result(),), daemon=True).start()
