"""Work that has been queued."""

import threading
from collections.abc import Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

from tolka.translation import Translation

T = TypeVar("T")
# Work in several steps: it yields what it must wait for, and is sent the result on a decoding thread.
# Before a step that may take long, it yields None to go on in a thread of its own.
Steps = Generator[Future[Any] | None, Any, T]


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
                if awaited is None:
                    return threading.Thread(target=self._advance, args=(None,), daemon=True).start()
                self.future.add_done_callback(lambda _: awaited.cancel())
                awaited.add_done_callback(self._resume)

    def _resume(self, awaited: Future[Any]) -> None:
        if self.future.done():
            return
        if error := awaited.exception():
            with suppress(InvalidStateError):
                self.future.set_exception(error)
        else:
            self._advance(awaited.result())
