"""Calls between two processes, over a pair of pipes. Many are under way at once, so that they share batches."""

import asyncio
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from itertools import count
from queue import SimpleQueue
from typing import IO, Any, Literal

from tolka.errors import EngineError
from tolka_models.errors import TolkaError

GONE = "A translating process has ended, perhaps for lack of memory"

Kind = Literal["call", "cancel", "note", "result", "error"]
Note = Callable[..., object]  # Tells a caller how its call is going.
Serve = Callable[..., Future[Any]]  # Takes a Note, and the call's arguments.


class Peer:
    """The other process. Once `ended` is set, every call fails."""

    def __init__(self, reading: IO[bytes], writing: IO[bytes], serve: Serve) -> None:
        self._serve, self._numbers, self.ended = serve, count(), threading.Event()
        self._calls: dict[int, tuple[Future[Any], Note]] = {}
        self._served: dict[int, Future[Any]] = {}
        self._outgoing = SimpleQueue[tuple[Kind, int, Any] | None]()
        for work, pipe in ((self._read, reading), (self._write, writing)):
            threading.Thread(target=work, args=(pipe,), name="tolka-pipe", daemon=True).start()

    async def call(self, *arguments: Any, on_note: Note = lambda *_: None) -> Any:
        """Cancelling it ends the work in the other process. So does a TolkaError from `on_note`."""
        number, future = next(self._numbers), Future[Any]()
        self._calls[number] = future, on_note
        try:
            if self.ended.is_set():
                raise EngineError(GONE)
            self._outgoing.put(("call", number, arguments))
            return await asyncio.wrap_future(future)
        except BaseException:
            self._outgoing.put(("cancel", number, None))
            raise
        finally:
            del self._calls[number]

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while message := self._outgoing.get():
                pipe.write(pickle.dumps(message))
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError), pipe:
                while True:
                    self._receive(*pickle.load(pipe))
        finally:
            self.ended.set()
            self._outgoing.put(None)
            for number in self._calls.copy():
                self._receive("error", number, EngineError(GONE))

    def _receive(self, kind: Kind, number: int, value: Any) -> None:
        if kind == "call":
            self._served[number] = self._serve(lambda *note: self._outgoing.put(("note", number, note)), *value)
            self._served[number].add_done_callback(partial(self._reply, number))
        elif kind == "cancel":
            self._served.get(number, Future()).cancel()
        elif call := self._calls.get(number):
            future, on_note = call
            with suppress(InvalidStateError):
                if kind != "note":
                    return future.set_result(value) if kind == "result" else future.set_exception(value)
                try:
                    on_note(*value)
                except TolkaError as error:
                    future.set_exception(error)

    def _reply(self, number: int, future: Future[Any]) -> None:
        del self._served[number]
        if future.cancelled():
            return
        if not (error := future.exception()):
            self._outgoing.put(("result", number, future.result()))
        else:  # An unforeseen error may quote a user's text.
            told = (
                error if isinstance(error, TolkaError) else EngineError(f"Translation failed: {type(error).__name__}")
            )
            self._outgoing.put(("error", number, told))
