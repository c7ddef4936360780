"""Making what the store lacks: bundles and graphs."""

import logging
import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tolka.engine.pool import WorkerPool
from tolka.registry.loaded import LoadedModel
from tolka.registry.settings import RunSettings
from tolka_models.bundle import Bundle
from tolka_models.errors import ModelError, NotBuiltError
from tolka_models.graph import graphs_for
from tolka_models.store import Store

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Builder:
    """Converting and compiling leave hundreds of MB behind, so a server does them `in_child` processes."""

    home: PathName | None = None
    in_child: bool = False

    @property
    def store(self) -> Store:
        """For looking only."""
        return Store(self.home, builds=False)

    def open(self, name: PathName) -> Bundle:
        with suppress(NotBuiltError):
            return self.store.open(name)
        return self.run(partial(Store.open, model=name))

    def graphs(self, bundle: Bundle, settings: RunSettings) -> Path:
        with suppress(NotBuiltError):
            return graphs_for(bundle, *settings.graph_kind, self.store)
        return self.run(partial(_compiled if self.in_child else _graphs, bundle, settings))

    def run[T](self, work: Callable[[Store], T]) -> T:
        if not self.in_child:
            return work(Store(self.home))
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        with ProcessPoolExecutor(1, get_context("spawn"), log_to_stderr) as child:
            try:
                return child.submit(work, Store(self.home)).result()
            except BrokenProcessPool:
                raise ModelError("The process that converts models was killed, perhaps for lack of memory") from None


def log_to_stderr() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tolka").setLevel(logging.INFO)


def _graphs(bundle: Bundle, settings: RunSettings, store: Store) -> Path:
    return graphs_for(bundle, *settings.graph_kind, store)


def _compiled(bundle: Bundle, settings: RunSettings, store: Store) -> Path:
    """Running the graphs once puts their kernels into Numba's cache on disk."""
    graphs = _graphs(bundle, settings, store)
    with closing(WorkerPool(1)) as pool:
        LoadedModel(bundle, graphs, settings, pool)
    return graphs
