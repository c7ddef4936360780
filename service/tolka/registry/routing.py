"""Which models a language pair goes through."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from tolka.errors import InputError, NotInstalledError
from tolka_models.languages import PIVOT, closest, is_language, language_pairs, standard_code
from tolka_models.store import ALIASES

LISTED = 30  # Pairs in a refusal.


@dataclass(frozen=True)
class Hop:
    """One model's part in a translation, with that model's own codes."""

    model: str
    source: str
    target: str


class Routes:
    """`models` has each model's targets by source, the preferred model first."""

    def __init__(self, models: Mapping[str, Mapping[str, Collection[str]]], follows_store: bool) -> None:
        self._models, self._follows_store = models, follows_store

    def sources(self, model: str | None = None) -> list[str]:
        return list(dict.fromkeys(source for name in self._named(model) for source in self._models[name]))

    def targets(self, model: str | None = None) -> dict[str, list[str]]:
        """The languages that each source can be translated into, directly or through English."""
        direct: dict[str, dict[str, None]] = {}
        for name in self._named(model):
            for source, targets in self._models[name].items():
                direct.setdefault(source, {}).update(dict.fromkeys(targets))
        onward = direct.get(PIVOT, {})
        return {
            source: [code for code in (targets | onward if PIVOT in targets else targets) if code != source]
            for source, targets in direct.items()
        }

    def languages(self) -> list[str]:
        """Every source and target."""
        codes = (code for each in self._models.values() for source in each for code in (source, *each[source]))
        return list(dict.fromkeys(codes))

    def hops(self, source: str, target: str, model: str | None = None) -> list[Hop]:
        """The first model that has the pair, or else two through English. None, if the languages are the same."""
        names = self._named(model)
        if direct := self._hop(names, source, target):
            return [direct]
        if closest(source, [target]):
            if closest(target, self.languages()):
                return []
        elif (first := self._hop(names, source, PIVOT)) and (second := self._hop(names, PIVOT, target)):
            return [first, second]
        pairs = [*map("→".join, language_pairs(self.targets(model)))]
        available = ", ".join(pairs[:LISTED]) + ", …" * (len(pairs) > LISTED) or "none"
        problem = f"The language pair {source!r} → {target!r} is not installed. {self._remedy(source, target, model)}"
        raise NotInstalledError(problem, available)

    def has(self, source: str, target: str) -> bool:
        with suppress(NotInstalledError):
            return bool(self.hops(source, target))
        return False

    def _remedy(self, source: str, target: str, model: str | None) -> str:
        if not (is_language(source) and is_language(target)):
            return "Use language codes such as en and de"
        source, target = standard_code(source), standard_code(target)
        pairs = [pair for pair in ((source, PIVOT), (PIVOT, target)) if not closest(pair[0], [pair[1]])]
        missing = ["-".join(pair) for pair in pairs if not self._hop(self._models, *pair)]
        if not missing:
            return "Name no model, or another" if model else f"To install a language, run: tolka pull {target}"
        return self._command(*missing)

    def _command(self, *names: str) -> str:
        options = " ".join(f"--model {name}" for name in names)
        return f"To install it, run: tolka pull {' '.join(names)}" + (
            f", and add {options}" * (not self._follows_store)
        )

    def _named(self, model: str | None) -> Collection[str]:
        if not model:
            return self._models
        if (name := ALIASES.get(model, model)) not in self._models:
            remedy = self._command(name if re.fullmatch(r"\w[\w./-]*", name, re.ASCII) else "MODEL")
            raise InputError(f"The model {name!r} is not loaded. {remedy}; there are: {', '.join(self._models)}")
        return [name]

    def _hop(self, names: Collection[str], source: str, target: str) -> Hop | None:
        for name in names:
            targets = self._models[name]
            if (own := closest(source, targets)) and (other := closest(target, targets[own])):
                return Hop(name, own, other)
        return None
