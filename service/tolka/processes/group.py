"""Sharing requests among this process and its children."""

import asyncio
import logging
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, groupby

from tolka.errors import EngineError, InputError
from tolka.pipeline.passage import Passage, total_size
from tolka.pipeline.pipeline import THREADS
from tolka.pipeline.request import Request, Translation
from tolka.pipeline.threads import FairThreads
from tolka.processes.detached import attached, detached
from tolka.processes.peer import Note, Peer
from tolka.processes.runtime import Runtime, Setup, Status
from tolka.registry.settings import RunSettings
from tolka_models.errors import TolkaError

# Sizes, as Passage counts them.
PIECE = 25_000  # Less would not fill a process's batches.
WORTH_STARTING = 200_000
CALLBACKS = ("progress", "counted")

log = logging.getLogger("tolka")


class ProcessGroup:
    """`settings` are this process's, then each child's. Children start once there has been much work, or on `start`.

    Only this process installs models and builds graphs. Its coroutines run on the loop of `local`.
    """

    def __init__(self, setup: Setup, settings: Sequence[RunSettings]) -> None:
        self.local = Runtime(setup, settings[0])
        self._setup, self._limit, self._unstarted = setup, settings[0].max_queue, settings[1:]
        self._processes: list[subprocess.Popen[bytes]] = []
        self._children: list[Peer] = []  # Those that have started.
        self._loads: Counter[Peer | None] = Counter()  # The size of what each has under way. None is this one.
        self._done, self._closed = 0, False
        self._threads = FairThreads(THREADS)

    @property
    def working(self) -> list[Peer | None]:
        return [None, *(child for child in self._children if not child.ended.is_set())]

    async def start(self) -> None:
        unstarted, self._unstarted = self._unstarted, []
        await asyncio.gather(*map(self._start, unstarted))

    async def translate(self, passages: Sequence[Passage], request: Request) -> list[Translation]:
        if not self._unstarted and not self._children:
            return await self.local.pipeline.translate(passages, request)
        ends = [*accumulate(passage.size for passage in passages)] or [0]
        self._done += ends[-1]
        if self._unstarted and self._done >= WORTH_STARTING:
            self._starting = asyncio.create_task(self._start_or_warn())
        # Texts whose language is detected help to tell each other's.
        count = 1 if request.detects and not request.usual else min(len(self.working), ends[-1] // PIECE)
        if count < 2:
            return await self._on_least_loaded(passages, request, ends[-1])
        runs = groupby(range(len(passages)), lambda at: (ends[at] - 1) * count // ends[-1])
        return await self._in_pieces([[passages[at] for at in run] for _, run in runs], request)

    async def status(self) -> Status:
        async def ask(child: Peer) -> Status:
            try:
                status: Status = await child.call("status")
            except EngineError as error:
                return Status({}, problem=str(error))
            return status

        others = await asyncio.gather(*map(ask, self._children))
        return reduce(Status.joined, others, self.local.status())

    def close(self) -> None:
        self._closed = True
        for process in self._processes:
            process.kill()  # It writes no file.
        for process in self._processes:
            process.wait()
        self.local.close()

    async def _start(self, settings: RunSettings) -> None:
        if self._closed:
            return
        command, pipe = [sys.executable, "-P", "-m", "tolka.processes.child"], subprocess.PIPE
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self._processes.append(
            process := subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
        )
        assert process.stdout and process.stdin
        child = Peer(process.stdout, process.stdin, self._prepare)
        await child.call("start", self._setup, settings, sys.getswitchinterval())
        self._children.append(child)

    async def _start_or_warn(self) -> None:
        try:
            await self.start()
        except (TolkaError, OSError) as error:
            if not self._closed:
                log.warning("Going on with fewer processes: %s", error)

    def _prepare(self, note: Note, name: str) -> Future[None]:
        async def load() -> None:
            async with self.local.models.use(name):
                pass

        return self.local.loop.submit(load())

    async def _in_pieces(self, pieces: Sequence[Sequence[Passage]], request: Request) -> list[Translation]:
        counts = [0] * len(pieces)

        def counted(piece: int, sentences: int) -> None:
            counts[piece] = max(counts[piece], sentences)
            if self._limit and not request.accepted and sum(counts) > self._limit:
                raise InputError(f"The request has too many sentences: the limit is {self._limit}")

        requests = [replace(request, counted=partial(counted, piece)) for piece in range(len(pieces))]
        tasks = [
            *map(
                asyncio.create_task, map(self._on_least_loaded, pieces, requests, map(total_size, pieces), strict=True)
            )
        ]
        try:
            return [translation for own in await asyncio.gather(*tasks) for translation in own]
        finally:
            for task in tasks:
                task.cancel()

    async def _on_least_loaded(self, passages: Sequence[Passage], request: Request, size: int) -> list[Translation]:
        self._loads[child := min(self.working, key=self._loads.__getitem__)] += size
        try:
            if child is None:
                return await self.local.pipeline.translate(passages, request)
            run = partial(self._threads.run, request.client, size)
            callbacks = {name: callback for name in CALLBACKS if (callback := getattr(request, name))}
            found = await child.call(
                "translate",
                await run(lambda: [*map(detached, passages)]),
                replace(request, progress=None, counted=None),
                [*callbacks],
                on_note=lambda name, amount: callbacks[name](amount),
            )
            return await run(lambda: [*map(attached, passages, found, strict=True)])
        finally:
            self._loads[child] -= size
