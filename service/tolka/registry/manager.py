"""The models in memory: installed and loaded on first use, and unloaded to stay under a budget."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any

from tolka.engine.pool import WorkerPool
from tolka.errors import OverloadedError
from tolka.registry.builder import Builder
from tolka.registry.catalogue import Catalogue
from tolka.registry.loaded import LoadedModel, footprint
from tolka.registry.settings import RunSettings
from tolka_models.bundle import Bundle
from tolka_models.errors import DamagedError, ModelError, TolkaError

PATIENCE = 60  # Seconds that a request waits for busy models to make room for its own.
POLL = 0.05
RETRY_SECONDS = 60

Prepare = Callable[[str], Awaitable[None]]

log = logging.getLogger("tolka")


class ModelManager:
    """A model that is in use is never unloaded. One that alone exceeds the budget is loaded alone.

    Its coroutines run on one event loop. Models are known by their bundle's version, since `pull` may renew one.
    With `prepare`, another process installs a model and builds its graphs.
    """

    def __init__(
        self, catalogue: Catalogue, builder: Builder, settings: RunSettings, prepare: Prepare | None = None
    ) -> None:
        self._catalogue, self._builder, self._settings, self._prepare = catalogue, builder, settings, prepare
        self.pool = WorkerPool(settings.threads)
        self._models: dict[str, LoadedModel] = {}
        self._sizes: dict[str, int] = {}  # The least recently used first.
        self._users: Counter[str] = Counter()
        self._leaving: str | None = None  # A busy model that takes no more work, so that a waiting one gets its turn.
        self._under_way: dict[str, asyncio.Task[None]] = {}
        self._failures: dict[str, tuple[float, str]] = {}
        self._installing, self._loading = asyncio.Lock(), asyncio.Lock()

    @property
    def loaded(self) -> dict[str, LoadedModel]:
        """By name."""
        return {model.bundle.description.name: model for model in self._models.copy().values()}

    @asynccontextmanager
    async def use(self, name: str) -> AsyncIterator[LoadedModel]:
        """The model, which stays until the block ends. Waiting for it occupies no thread."""
        if self._prepare and not ((known := self._catalogue.bundles.get(name)) and known.version in self._models):
            await self._prepare(name)
        if not (bundle := self._catalogue.bundles.get(name)):
            await self._once(name, partial(self._install, name))
            bundle = self._catalogue.bundle(name)
        while self._leaving == bundle.version:
            await asyncio.sleep(POLL)
        self._users[bundle.version] += 1
        try:
            if bundle.version not in self._models:
                await self._once(bundle.version, partial(self._load, bundle))
            self._sizes[bundle.version] = self._sizes.pop(bundle.version)
            yield self._models[bundle.version]
        finally:
            self._users[bundle.version] -= 1
            self._unload_removed()

    async def load_what_fits(self) -> None:
        for bundle in self._catalogue.bundles.values():
            with suppress(DamagedError):
                await self._load(bundle, if_it_fits=True)
        if not self._catalogue.bundles:
            raise DamagedError("\n".join(self._catalogue.problems))

    def close(self) -> None:
        self.pool.close()

    async def _once(self, key: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """All who ask at the same time wait for the same work, which goes on if they leave."""
        if key not in self._under_way:
            self._under_way[key] = asyncio.create_task(work())
            self._under_way[key].add_done_callback(lambda _: self._under_way.pop(key))
        await asyncio.shield(self._under_way[key])

    async def _install(self, name: str) -> None:
        """After a failure, requests get the same error for a while, and cause no download."""
        until, problem = self._failures.get(name, (0, ""))
        if monotonic() < until:
            raise ModelError(problem)
        async with self._installing:
            try:
                await asyncio.to_thread(self._catalogue.install, name)
            except TolkaError as error:
                log.error("%s", error)
                self._failures[name] = monotonic() + RETRY_SECONDS, str(error)
                raise

    async def _load(self, bundle: Bundle, if_it_fits: bool = False) -> None:
        try:
            async with self._loading:
                graphs = await asyncio.to_thread(self._builder.graphs, bundle, self._settings)
                size = footprint(graphs, self._settings)
                if if_it_fits and not self._fits(size):
                    return
                await self._make_room(bundle.description.name, size)
                model = await asyncio.to_thread(LoadedModel, bundle, graphs, self._settings, self.pool)
                self._models[bundle.version], self._sizes[bundle.version] = model, size
        except DamagedError as error:
            self._catalogue.drop(bundle, error)
            raise

    def _fits(self, size: int) -> bool:
        return not self._sizes or sum(self._sizes.values()) + size <= self._settings.model_memory * 10**6

    async def _make_room(self, name: str, size: int) -> None:
        """Unload idle models. While there is none, the least recently used busy one is to leave."""
        deadline = monotonic() + PATIENCE
        try:
            while not self._fits(size):
                if idle := next((version for version in self._sizes if not self._users[version]), None):
                    self._unload(idle)
                elif monotonic() > deadline:
                    raise OverloadedError(f"Busy models leave no memory for {name}; try again shortly")
                else:
                    self._leaving = self._leaving if self._leaving in self._sizes else next(iter(self._sizes))
                    await asyncio.sleep(POLL)
        finally:
            self._leaving = None

    def _unload_removed(self) -> None:
        bundles = self._catalogue.bundles
        for version, model in self._models.copy().items():
            listed = bundles.get(model.bundle.description.name)
            if not self._users[version] and (listed is None or listed.version != version):
                self._unload(version)

    def _unload(self, version: str) -> None:
        del self._sizes[version]
        self._models.pop(version).engine.close()
