"""A process that translates for the one that started it, and ends with it."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from tolka.pipeline.loop import DaemonThreads
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Request, Translation
from tolka.processes.peer import Note, Peer
from tolka.processes.runtime import Runtime, Setup, Status
from tolka.registry.settings import RunSettings


class Child:
    """Its parent calls `start`, and then its coroutines."""

    def __init__(self) -> None:
        reading, writing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # Nothing that a library prints may get into the pipe.
        self.parent = Peer(reading, writing, self._serve)

    def _serve(self, note: Note, method: str, *arguments: Any) -> Future[Any]:
        if method == "start":
            return DaemonThreads().submit(self.start, *arguments)
        return self._runtime.loop.submit(getattr(self, method)(note, *arguments))

    def start(self, setup: Setup, settings: RunSettings, switch_seconds: float) -> None:
        sys.setswitchinterval(switch_seconds)
        logging.disable()  # The parent has said it all.
        self._runtime = Runtime(setup, settings, lambda name: self.parent.call(name))
        logging.disable(logging.NOTSET)

    async def translate(
        self, note: Note, passages: Sequence[Passage], request: Request, callbacks: Sequence[str]
    ) -> list[Translation]:
        told: dict[str, Any] = {name: partial(note, name) for name in callbacks}
        return await self._runtime.pipeline.translate(passages, replace(request, **told))

    async def status(self, note: Note) -> Status:
        return self._runtime.status()


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):  # A parent that gets one too still finishes its requests.
        signal.signal(number, signal.SIG_IGN)
    Child().parent.ended.wait()
    os._exit(0)
