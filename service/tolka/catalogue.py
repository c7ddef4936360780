"""Which models there are, and which of them a language pair goes through."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tolka.errors import InputError
from tolka_models.bundle import Bundle
from tolka_models.errors import DamagedError, ModelError
from tolka_models.languages import closest, language_pairs
from tolka_models.store import ALIASES, Store

PIVOT = "en"
LISTED = 30  # Pairs in a refusal.

PathName = str | os.PathLike[str]

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class Leg:
    """One model's part in a translation, with that model's own codes."""

    bundle: Bundle
    source: str
    target: str


class Catalogue:
    """A damaged model is named and left out, unless no other is left."""

    def __init__(self, store: Store, names: Sequence[PathName]) -> None:
        self.bundles: Mapping[str, Bundle] = {}
        self.problems: list[str] = []
        bundles: dict[str, Bundle] = {}
        for name in names:
            try:
                bundle = store.open(name)
                bundle.check()
            except DamagedError as error:
                self.problems.append(str(error))
                continue
            if bundles.setdefault(bundle.description.name, bundle) is not bundle:
                raise InputError(f"Two models are named {bundle.description.name}")
        if not bundles:
            raise DamagedError("\n".join(self.problems))
        for problem in self.problems:
            log.error("Leaving a model out: %s", problem)
        self.bundles = bundles
        self._targets = {name: bundle.description.targets() for name, bundle in bundles.items()}

    def drop(self, name: str, error: ModelError) -> None:
        """For damage that shows only when a model is loaded."""
        if name in self.bundles:
            log.error("Leaving %s out: %s", name, error)
            self.problems.append(str(error))
            self.bundles = {key: bundle for key, bundle in self.bundles.items() if key != name}

    def sources(self, model: str | None = None) -> list[str]:
        return list(dict.fromkeys(source for name in self._named(model) for source in self._targets[name]))

    def targets(self, model: str | None = None) -> dict[str, list[str]]:
        """The languages that each source can be translated into, directly or through English."""
        direct: dict[str, dict[str, None]] = {}
        for name in self._named(model):
            for source, targets in self._targets[name].items():
                direct.setdefault(source, {}).update(dict.fromkeys(targets))
        onward = direct.get(PIVOT, {})
        return {
            source: [code for code in (targets | onward if PIVOT in targets else targets) if code != source]
            for source, targets in direct.items()
        }

    def languages(self) -> list[str]:
        """Every source and target."""
        targets = self.targets()
        return list(dict.fromkeys(code for source in targets for code in (source, *targets[source])))

    def legs(self, source: str, target: str, model: str | None = None) -> list[Leg]:
        """The first model that has the pair, or else two through English. None, if the languages are the same."""
        names = self._named(model)
        if direct := self._leg(names, source, target):
            return [direct]
        if closest(source, [target]):
            if closest(target, self.languages()):
                return []
        elif (first := self._leg(names, source, PIVOT)) and (second := self._leg(names, PIVOT, target)):
            return [first, second]
        pairs = [*map("→".join, language_pairs(self.targets(model)))]
        offered = ", ".join(pairs[:LISTED]) + ", …" * (len(pairs) > LISTED)
        raise InputError(f"The language pair {source!r} → {target!r} is not installed; available: {offered}")

    def _named(self, model: str | None) -> Collection[str]:
        if not model:
            return self.bundles
        if (name := ALIASES.get(model, model)) not in self.bundles:
            raise InputError(f"The model {name!r} is not loaded; there are: {', '.join(self.bundles)}")
        return [name]

    def _leg(self, names: Collection[str], source: str, target: str) -> Leg | None:
        bundles = self.bundles
        for name in (name for name in names if name in bundles):
            targets = self._targets[name]
            if (own := closest(source, targets)) and (other := closest(target, targets[own])):
                return Leg(bundles[name], own, other)
        return None
