"""What every protocol does with a request: admit it, charge for it, and wait for it while its client does."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from tolka.api.access import Access, Caller
from tolka.api.admission import Arrivals, Quota, places_for
from tolka.api.metrics import Metrics
from tolka.api.parameters import Body, is_multipart
from tolka.api.settings import ServerSettings
from tolka.errors import InputError
from tolka.pipeline.loop import Pending
from tolka.pipeline.request import Translation
from tolka.pipeline.threads import FairThreads
from tolka.translator import Translator

CLIENT_LEFT = 499
TEXT_CHARACTERS = 250  # A rate limit counts so many as one text.
USUAL_BEAM = 4  # With a wider one, a request may be only so much shorter.
MIN_ARRIVALS = 100
THREADS = 2


@dataclass(frozen=True)
class KeyScheme:
    """How a protocol carries its key."""

    key: Callable[[Request, dict[str, Any]], object]
    missing_key_status: int


@dataclass(frozen=True)
class Call:
    """A request that has been read and admitted."""

    request: Request
    fields: dict[str, Any]
    size: int  # Of its body and query.
    caller: Caller


class Service:
    def __init__(self, translator: Translator, settings: ServerSettings) -> None:
        self.translator, self.settings = translator, settings
        self.metrics, self.access = Metrics(), Access(settings)
        self.characters: Counter[str] = Counter()  # Translated since the start, by account.
        self.in_progress = Quota(settings.max_requests, "requests in progress")
        self._arrivals = Arrivals(max(settings.max_requests, MIN_ARRIVALS))
        self._threads = FairThreads(THREADS)

    @asynccontextmanager
    async def admit(self, request: Request, scheme: KeyScheme, upload: bool = False) -> AsyncIterator[Call]:
        """An uploaded file is open until the block ends."""
        address, settings = request.client.host if request.client else "", self.settings
        limit = settings.max_file_bytes if upload and is_multipart(request) else settings.max_body_bytes
        async with Body(request, limit, upload) as body:
            async with self._arrivals.track(address) as arrival:
                fields = await body.fields(lambda: self._arrivals.grow(arrival, body.in_memory))
            caller = self.access.caller(scheme.key(request, fields), address, scheme.missing_key_status)
            with self.in_progress.hold(caller.name, places_for(body.in_memory)):
                yield Call(request, fields, body.size + len(request.scope["query_string"]), caller)

    async def charge(self, call: Call, lengths: Iterable[int]) -> None:
        """Count texts of these lengths against the caller's rate limits."""
        if self.access.is_limited(call.caller):
            cost = sum(max(1, -(-length // TEXT_CHARACTERS)) for length in lengths)
            await run_in_threadpool(self.access.charge, call.caller, cost)

    async def run[T](self, call: Call, work: Callable[[], T], size: int = 0) -> T:
        """Off the event loop, unless both the request and `size` are small."""
        return await self._threads.run(call.caller.name, max(call.size, size), work)

    def check_count(self, texts: Sequence[str]) -> None:
        if len(texts) > self.settings.max_texts:
            raise InputError(f"The request has {len(texts)} texts, and the limit is {self.settings.max_texts}")

    async def translate(
        self, call: Call, texts: Sequence[str], submit: Callable[[], Pending[list[Translation]]], beam: int = 1
    ) -> list[Translation]:
        self.check_count(texts)
        characters, limit = sum(map(len, texts)), self.settings.max_body_bytes * USUAL_BEAM // beam
        if characters > limit:
            raise InputError(f"The request has {characters} characters, and at a beam of {beam} the limit is {limit}")
        await self.charge(call, map(len, texts))
        pending = await self.run(call, submit)
        results = await while_connected(call.request, asyncio.wrap_future(pending.future))
        for result in results:
            self.metrics.count_damage(result)
        self.characters[call.caller.account] += characters
        return results


async def while_connected[T](request: Request, work: Awaitable[T]) -> T:
    """Cancels `work` if the client leaves, and waits for it to end. The body must have been read."""

    async def leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, left = asyncio.ensure_future(work), asyncio.ensure_future(leaving())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        if working.cancel():
            await asyncio.wait([working])
            raise HTTPException(CLIENT_LEFT, "The client has left")
        return working.result()
    finally:
        working.cancel()
        left.cancel()
