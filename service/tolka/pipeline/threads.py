"""Work that would hold up an event loop, on threads that clients share fairly."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

from tolka.engine.fairness import admits

BRIEF = 2000  # Characters. Preparing so few takes about a millisecond.
LARGE = 100_000


class FairSemaphore:
    """Places are shared as `admits` has it. A free one goes to the waiting client that holds fewest, in turn."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def hold(self, client: str) -> AsyncIterator[None]:
        self._waiting.setdefault(client, deque()).append(place := asyncio.get_running_loop().create_future())
        self._hand_out()
        try:
            await place
            yield
        finally:
            if not place.cancelled():
                self._held -= Counter([client])
                self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting:
            client = min(self._waiting, key=self._held.__getitem__)
            if not admits(self._held, client, 1, self._limit):
                return
            places = self._waiting.pop(client)
            if not (place := places.popleft()).cancelled():
                self._held[client] += 1
                place.set_result(None)
            if places:
                self._waiting[client] = places


class FairThreads:
    """Small work and large work have `limit` places each, so that the small never waits for the large."""

    def __init__(self, limit: int) -> None:
        self._small, self._large = FairSemaphore(limit), FairSemaphore(limit)

    def place(self, client: str, size: int) -> AbstractAsyncContextManager[None]:
        return (self._large if size > LARGE else self._small).hold(client)

    async def run[T](self, client: str, size: int, work: Callable[[], T]) -> T:
        """`size` is in characters. Brief work is done at once, on the loop."""
        if size < BRIEF:
            return work()
        async with self.place(client, size):
            return await to_its_end(work)


async def to_its_end[T](work: Callable[[], T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """Run `work` on a thread. A thread cannot be stopped, so a cancelled caller keeps its place until it has ended."""
    thread = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        on_cancel()
        with suppress(Exception):
            await thread
        raise
