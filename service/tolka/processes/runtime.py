"""What one process translates with: its models, their pipeline, and its event loop."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tolka.memories import Memories
from tolka.pipeline.detection import detector_for
from tolka.pipeline.loop import BackgroundLoop
from tolka.pipeline.pipeline import Pipeline
from tolka.registry.builder import Builder, PathName
from tolka.registry.catalogue import Catalogue, Offer
from tolka.registry.manager import ModelManager, Prepare
from tolka.registry.settings import RunSettings


@dataclass(frozen=True)
class Setup:
    """What all processes are given."""

    builder: Builder
    models: Sequence[PathName]
    offers: Mapping[str, Offer] | None
    glossaries: Mapping[str, Mapping[str, str]]
    memories: Sequence[PathName]
    repair: bool


@dataclass(frozen=True)
class Status:
    counts: Mapping[str, Counter[str]]  # By model, as Engine has them.
    full: frozenset[str] = frozenset()  # The models whose queue could refuse even a new client.
    problem: str = ""  # Why it has stopped.
    pids: tuple[int, ...] = ()

    def joined(self, other: Status) -> Status:
        """Of two processes."""
        names, none = (*self.counts, *other.counts), Counter[str]()
        counts = {name: self.counts.get(name, none) + other.counts.get(name, none) for name in names}
        return Status(counts, self.full & other.full, self.problem or other.problem, self.pids + other.pids)


class Runtime:
    def __init__(self, setup: Setup, settings: RunSettings, prepare: Prepare | None = None) -> None:
        self.catalogue = Catalogue(setup.builder, setup.models, setup.offers)
        sources = tuple(self.catalogue.routes.sources())
        memories = Memories(setup.memories, lambda texts: detector_for(sources, None).pooled(texts))
        self.models, self.loop = ModelManager(self.catalogue, setup.builder, settings, prepare), BackgroundLoop()
        try:
            self.pipeline = Pipeline(self.catalogue, self.models, settings, setup.glossaries, memories, setup.repair)
            if self.catalogue.loads_at_start:
                self.loop.submit(self.models.load_what_fits()).result()
        except BaseException:
            self.close()
            raise

    def status(self) -> Status:
        engines = {name: model.engine for name, model in self.models.loaded.items()}
        full = frozenset(name for name, engine in engines.items() if engine.scheduler.full)
        counts = {name: engine.counts() for name, engine in engines.items()}
        return Status(counts, full, self.models.pool.stopped, (os.getpid(),))

    def close(self) -> None:
        self.loop.close()
        self.models.close()
