"""Which models there are: those that were named, those in the store, and those that are installed on first use."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from tolka.errors import InputError, OverloadedError
from tolka.registry.builder import Builder, PathName
from tolka.registry.routing import Routes
from tolka_models.bundle import Bundle
from tolka_models.errors import DamagedError, ModelError, NotBuiltError
from tolka_models.sources.local import DEFAULT_MODEL
from tolka_models.store import Store

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class Offer:
    """A model that can be installed."""

    source: str
    target: str
    install: Callable[[Store], Bundle]


class Catalogue:
    """With no `names`, or with `offers`, it follows what the store has installed. Any thread may ask it.

    A damaged model is named and left out, unless no other is left.
    """

    def __init__(
        self, builder: Builder, names: Sequence[PathName] = (), offers: Mapping[str, Offer] | None = None
    ) -> None:
        self._builder, self._offers, self._follows = builder, offers or {}, not names or offers is not None
        self.problems: list[str] = []
        self.installing: Offer | None = None
        self._dropped: set[str] = set()  # Versions.
        self._lock = threading.Lock()
        self._named = self._opened(names, builder.open)
        if len(set(seen := [bundle.description.name for bundle in self._named])) < len(seen):
            raise InputError(f"Two models are named {max(seen, key=seen.count)}")
        self._stamp = builder.store.installed_stamp()
        installed = builder.store.installed() if self._follows else []
        self._installed = self._opened(installed, builder.open if offers is None else builder.store.open)
        self._list()
        if not self._bundles and not self._offers:
            raise DamagedError("\n".join(self.problems))
        self.loads_at_start = bool(names) or offers == {} or (len(self._bundles) == 1 and not offers)

    @property
    def bundles(self) -> Mapping[str, Bundle]:
        """By name, the preferred first."""
        self._refresh()
        return self._bundles

    @property
    def routes(self) -> Routes:
        self._refresh()
        return self._routes

    def bundle(self, name: str) -> Bundle:
        if not (bundle := self.bundles.get(name)):
            raise OverloadedError(f"{name} has just been removed; try again")
        return bundle

    def install(self, name: str) -> None:
        """If it is on offer."""
        if name in self._offers:
            self.installing = self._offers[name]
            try:
                self._builder.run(self.installing.install)
            finally:
                self.installing = None

    def pending(self) -> list[Offer]:
        """The offers that a request for their pair would install."""
        bundles, routes = self.bundles, self.routes
        waiting = [(name, offer) for name, offer in self._offers.items() if name not in bundles]
        return [each for name, each in waiting if name in [hop.model for hop in routes.hops(each.source, each.target)]]

    def drop(self, bundle: Bundle, error: ModelError) -> None:
        """For damage that shows only when a model is loaded."""
        with self._lock:
            self._leave_out(error)
            self._dropped.add(bundle.version)
            self._list()

    def _refresh(self) -> None:
        if self._follows and (stamp := self._builder.store.installed_stamp()) != self._stamp:
            with self._lock:
                if stamp != self._stamp:
                    self._dropped &= {bundle.version for bundle in self._named}  # `pull` may have mended the others.
                    store, checked = self._builder.store, {bundle.version for bundle in self._installed}
                    self._installed = self._opened(store.installed(), store.open, checked)
                    self._list()
                    self._stamp = stamp

    def _opened(
        self, names: Sequence[PathName], open: Callable[[PathName], Bundle], checked: Collection[str] = ()
    ) -> list[Bundle]:
        bundles = []
        for name in names:
            try:
                if (bundle := open(name)).version not in checked:
                    bundle.check()
                    if self._builder.store.is_outdated(bundle):
                        log.info("An earlier release imported %s; pull it again to renew it", bundle.description.name)
                bundles.append(bundle)
            except DamagedError as error:
                self._leave_out(error)
            except NotBuiltError:  # The default model, which is made only at the start, and not if there are offers.
                continue
        return bundles

    def _leave_out(self, error: ModelError) -> None:
        if str(error) not in self.problems:
            log.error("Leaving a model out until it is pulled again: %s", error)
            self.problems.append(str(error))

    def _list(self) -> None:
        bundles: dict[str, Bundle] = {}
        for bundle in (*self._named, *self._installed):
            if bundle.version not in self._dropped:
                bundles.setdefault(bundle.description.name, bundle)
        targets = {name: bundle.description.targets() for name, bundle in bundles.items()}
        for name, offer in self._offers.items():
            targets.setdefault(name, {offer.source: [offer.target]})
        if DEFAULT_MODEL in targets and bundles[DEFAULT_MODEL] not in self._named:
            targets[DEFAULT_MODEL] = targets.pop(DEFAULT_MODEL)  # Any other model is better.
        self._bundles, self._routes = bundles, Routes(targets, self._follows)
