"""Bounds on the requests in progress, which no client can use to lock others out."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from tolka.engine.fairness import NEWCOMER, admits
from tolka.errors import OverloadedError

PLACE_BYTES = 100_000  # A request takes one place, and one more for so many bytes of its body in memory.


class Quota:
    """Places that are refused, not waited for, and shared as `admits` has it."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._what = limit, what
        self.held: Counter[str] = Counter()

    @property
    def full(self) -> bool:
        """Even to a client that holds nothing."""
        return not admits(self.held, NEWCOMER, 1, self._limit)

    @contextmanager
    def hold(self, client: str, places: int = 1) -> Iterator[None]:
        if not admits(self.held, client, places, self._limit):
            raise OverloadedError(f"The limit of {self._limit} {self._what} is reached; try again shortly")
        self.held[client] += places
        try:
            yield
        finally:
            self.held -= Counter({client: places})


@dataclass(eq=False)
class Arrival:
    """A request whose body has not all come."""

    address: str
    deadline: asyncio.Timeout
    places: int = 0


class Arrivals:
    """A body may hold its key, so until it has come a request is anyone's, and must keep no one out.

    Past the limit, the address with most places therefore loses the request that has been silent longest.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._places: Counter[str] = Counter()
        self._arrivals: dict[Arrival, None] = {}  # The last to be heard from is last.

    @asynccontextmanager
    async def track(self, address: str) -> AsyncIterator[Arrival]:
        try:
            async with asyncio.timeout(None) as deadline:
                self._arrivals[arrival := Arrival(address, deadline)] = None
                try:
                    self.grow(arrival, 0)
                    yield arrival
                finally:
                    self._forget(arrival)
        except TimeoutError:
            raise OverloadedError("Too many requests are still being sent; try again shortly") from None

    def grow(self, arrival: Arrival, size: int) -> None:
        """Its body now takes `size` bytes of memory."""
        if self._forget(arrival):
            arrival.places, self._arrivals[arrival] = places_for(size), None
            self._places[arrival.address] += arrival.places
        while self._places.total() > self._limit and len(self._arrivals) > 1:
            ((address, _),) = self._places.most_common(1)
            self._forget(dropped := next(each for each in self._arrivals if each.address == address))
            dropped.deadline.reschedule(0)

    def _forget(self, arrival: Arrival) -> bool:
        if tracked := arrival in self._arrivals:
            del self._arrivals[arrival]
            self._places[arrival.address] -= arrival.places
            if not self._places[arrival.address]:
                del self._places[arrival.address]
        return tracked


def places_for(size: int) -> int:
    return 1 + size // PLACE_BYTES
