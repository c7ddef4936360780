"""What every dialect does with a request: admit it, queue its work, and drop that if the client leaves."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from tolka.api.access import Access, Caller
from tolka.api.metrics import Metrics
from tolka.api.parameters import read_fields
from tolka.errors import InputError, OverloadedError
from tolka.pending import Pending
from tolka.settings import ServerSettings
from tolka.translation import Translation
from tolka.translator import Translator

CLIENT_LEFT = 499

T = TypeVar("T")


@dataclass(frozen=True)
class Dialect:
    """How a protocol carries its key."""

    key: Callable[[Request, dict[str, Any]], object]
    missing_key_status: int


@dataclass(frozen=True)
class Visit:
    request: Request
    fields: dict[str, Any]
    caller: Caller


class Desk:
    def __init__(self, translator: Translator, settings: ServerSettings) -> None:
        self.translator, self.settings = translator, settings
        self.metrics, self.access = Metrics(translator), Access(settings)
        self.characters: Counter[str] = Counter()  # Translated since the start, by account.
        self.visits = 0

    @asynccontextmanager
    async def visit(self, request: Request, dialect: Dialect, limit: int | None = None) -> AsyncIterator[Visit]:
        """`limit` is the most bytes of the body, if that is not `max_body_bytes`."""
        if self.visits >= self.settings.max_requests:
            raise OverloadedError(f"{self.visits} requests are in progress, which is the limit; try again shortly")
        self.visits += 1
        try:
            async with read_fields(request, limit or self.settings.max_body_bytes) as fields:
                address = request.client.host if request.client else ""
                caller = self.access.caller(dialect.key(request, fields), address, dialect.missing_key_status)
                yield Visit(request, fields, caller)
        finally:
            self.visits -= 1

    async def run(self, visit: Visit, texts: int, work: Callable[[], T]) -> T:
        """Charge for some texts, and do `work` off the event loop."""
        if texts > self.settings.max_texts:
            raise InputError(f"The request has {texts} texts, and the limit is {self.settings.max_texts}")

        def charged() -> T:
            self.access.charge(visit.caller, texts)
            return work()

        return await run_in_threadpool(charged)

    async def translate(self, visit: Visit, texts: Sequence[str], submit: Callable[[], Pending]) -> list[Translation]:
        pending = await self.run(visit, len(texts), submit)
        results = await while_connected(visit.request, asyncio.wrap_future(pending.future))
        self.metrics.count_damage(pending.future)
        self.characters[visit.caller.account] += sum(map(len, texts))
        return results


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """Cancels `work` if the client leaves. The body must have been read."""

    async def leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, left = asyncio.ensure_future(work), asyncio.ensure_future(leaving())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HTTPException(CLIENT_LEFT, "The client has left")
        return working.result()
    finally:
        working.cancel()
        left.cancel()
