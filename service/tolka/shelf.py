"""The models in memory: loaded on first use, and unloaded to stay under a budget."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from time import monotonic, sleep

from tolka.engine.graphs import Device, Graphs
from tolka.engine.pool import Engine
from tolka.engine.scheduler import Room
from tolka.errors import EngineError, OverloadedError
from tolka.text.alphabet import Alphabet
from tolka.text.sentences import Route
from tolka_models.bundle import Bundle
from tolka_models.graph import graphs_for
from tolka_models.graph.plan import Form, Precision
from tolka_models.store import Store

PATIENCE = 60  # Seconds that a request waits for busy models to make room for its own.
RESIDENT = 2  # A loaded model takes about this many times the size of its graphs.


@dataclass(frozen=True)
class Setup:
    """How every model is run."""

    store: Store
    device: Device
    precision: Precision
    workers: int
    lane: Room
    max_queue: int | None
    sentence_bytes: int

    def graphs(self, bundle: Bundle) -> Path:
        form: Form = "cut" if self.device == "cpu" and self.precision != "float16" else "whole"
        return graphs_for(bundle, form, self.precision, self.store)


class LoadedModel:
    def __init__(self, bundle: Bundle, graphs: Path, setup: Setup) -> None:
        self.bundle, self.tokenizer = bundle, bundle.tokenizer()
        description, tokenizer, alphabet = bundle.description, self.tokenizer, Alphabet(self.tokenizer)
        self.route: Callable[[str, str], Route] = lru_cache(64)(
            lambda source, target: Route(description, description.pair(source, target), tokenizer, alphabet)
        )
        self.engine = Engine(
            Graphs(graphs, setup.device),
            description.special_tokens,
            setup.workers,
            setup.lane,
            setup.max_queue,
            setup.sentence_bytes,
        )


class Shelf:
    """A model that is in use is never unloaded. One that alone exceeds the budget is loaded alone."""

    def __init__(self, setup: Setup, budget: int) -> None:
        self._setup, self._budget = setup, budget
        self._models: dict[str, LoadedModel] = {}
        self._sizes: dict[str, int] = {}  # The least recently used first.
        self._users: Counter[str] = Counter()
        self._leaving: str | None = None  # A busy model that takes no more work, so that a waiting one gets its turn.
        self._lock, self._loading = threading.RLock(), threading.Lock()
        self._closed = False

    @property
    def loaded(self) -> dict[str, LoadedModel]:
        return self._models.copy()

    @contextmanager
    def use(self, bundle: Bundle) -> Iterator[LoadedModel]:
        """The model, which stays until the block ends and the work queued in it is done."""
        name, deadline = bundle.description.name, monotonic() + PATIENCE
        while (model := self._hold(name)) is None:
            if not self._loading.acquire(timeout=max(deadline - monotonic(), 0)):
                raise OverloadedError(f"{name} is waiting for another model to load; try again shortly")
            try:
                if name not in self._models:
                    model = self._load(bundle, deadline)
                    break
            finally:
                self._loading.release()
        try:
            yield model
        finally:
            with self._lock:
                self._users[name] -= 1

    def has_room(self, bundle: Bundle) -> bool:
        return not self._sizes or sum(self._sizes.values()) + _size(self._setup.graphs(bundle)) <= self._budget

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for model in self.loaded.values():
            model.engine.close()

    def _hold(self, name: str) -> LoadedModel | None:
        with self._lock:
            if self._closed:
                raise EngineError("The engine has stopped; make a new Translator")
            if name not in self._models or name == self._leaving:
                return None
            self._users[name] += 1
            self._sizes[name] = self._sizes.pop(name)
            return self._models[name]

    def _load(self, bundle: Bundle, deadline: float) -> LoadedModel:
        name, graphs = bundle.description.name, self._setup.graphs(bundle)
        self._make_room(name, size := _size(graphs), deadline)
        model = LoadedModel(bundle, graphs, self._setup)
        with self._lock:
            self._models[name], self._sizes[name] = model, size
            self._users[name] += 1
            if self._closed:
                model.engine.close()
        return model

    def _make_room(self, name: str, size: int, deadline: float) -> None:
        try:
            while not self._unloaded_for(size):
                if monotonic() > deadline:
                    raise OverloadedError(f"Busy models leave no memory for {name}; try again shortly")
                sleep(0.05)
        finally:
            self._leaving = None

    def _unloaded_for(self, size: int) -> bool:
        """Unload idle models until `size` fits. If it does not yet, the least recently used busy one is to leave."""
        with self._lock:
            while self._sizes and sum(self._sizes.values()) + size > self._budget:
                idle = [key for key in self._sizes if not self._users[key] and self._models[key].engine.scheduler.idle]
                if not idle:
                    self._leaving = self._leaving if self._leaving in self._sizes else next(iter(self._sizes))
                    return False
                del self._sizes[idle[0]]
                self._models.pop(idle[0]).engine.close()
            return True


def _size(graphs: Path) -> int:
    return RESIDENT * sum(path.stat().st_size for path in graphs.iterdir())
