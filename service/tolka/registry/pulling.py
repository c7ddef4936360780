"""From the names that `tolka pull` and `--languages` take to installed models."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from tolka.errors import InputError
from tolka.registry.install import InstallOptions, install
from tolka_models.bundle import Bundle
from tolka_models.errors import DownloadError, NotFoundError
from tolka_models.languages import PIVOT, closest, is_language, parse_pair, standard_code
from tolka_models.sources import Source
from tolka_models.sources.hub import opus_source
from tolka_models.sources.index import PREFIX, IndexedModel, find_pair, model_name, read_index
from tolka_models.sources.local import OVERLAYS, local_source
from tolka_models.store import ALIASES, Store

ALL = "all"

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class Pulled:
    bundle: Bundle
    note: str = ""


class Puller:
    """It reads the index when it first needs it."""

    def __init__(self, store: Store, index_url: str | None, options: InstallOptions) -> None:
        self._store, self._index_url, self._options = store, index_url, options

    def expand(self, name: str) -> list[str]:
        """The pairs that `all` or a language stands for. Any other name stands for itself."""
        if name == ALL:
            if isinstance(self._index, DownloadError):
                raise self._index
            return ["-".join(model.pair) for model in self._index]
        if self._is_model(name) or _pair(name) or not is_language(name):
            return [name]
        return ["-".join(pair) for pair in pairs_of(name)]

    def pull(self, name: str) -> Iterator[Pulled]:
        """One model, or two for a pair that goes through English."""
        if bundle := self._store.bundle_at(name):
            yield self._bundle(bundle)
        elif name in OVERLAYS:
            if self._options.dense:
                raise InputError(f"{name} comes with PVQ; a dense model is t5-small")
            yield self._latest(name, replace(self._options, dense=not self._options.compact))  # It needs no fit.
        elif not self._is_model(name) and (pair := _pair(name)):
            yield from self.pull_pair(*pair)
        else:
            yield self._latest(name, self._options)

    def pull_pair(self, source: str, target: str) -> Iterator[Pulled]:
        """From the index; or else from OPUS-MT; or else as two models from the index."""
        name, index = f"{source}-{target}", self._index
        if isinstance(index, DownloadError):
            if kept := self._store.versions(model_name(source, target)):
                yield self._kept(kept[0], index)
                return
            log.warning("The index of Firefox's models is unreachable, so %s comes from OPUS-MT. %s", name, index)
            index = []
        elif model := find_pair(index, source, target):
            yield self._source(model.source(), model.pair)
            return
        else:
            log.info("Firefox has no released model for %s, so it comes from OPUS-MT", name)
        try:
            yield self._source(opus_source(name), (source, target))
        except NotFoundError:
            if not (first := find_pair(index, source, PIVOT)) or not (second := find_pair(index, PIVOT, target)):
                raise
            log.info("OPUS-MT has none either, so %s goes through English", name)
            yield from (self._source(model.source(), model.pair) for model in (first, second))

    @cached_property
    def _index(self) -> list[IndexedModel] | DownloadError:
        try:
            return read_index(self._index_url)
        except DownloadError as error:
            return error

    def _is_model(self, name: str) -> bool:
        return name in ALIASES or bool(self._store.bundle_at(name) or local_source(name))

    def _latest(self, name: str, options: InstallOptions) -> Pulled:
        try:
            return Pulled(install(self._store.source(name), None, options, self._store))
        except DownloadError as error:
            if not (kept := self._store.versions(ALIASES.get(name, name))):
                raise
            return self._kept(kept[0], error)

    def _source(self, source: Source, pair: tuple[str, str] | None = None) -> Pulled:
        return Pulled(install(source, pair, self._options, self._store), source.note)

    def _bundle(self, bundle: Bundle) -> Pulled:
        """It is served from where it is, unless PVQ is fitted to a copy."""
        bundle.verify()
        if self._options.compact or self._options.sizes(bundle.description.spec, bundle.tokenizer()):
            return self._source(Source(bundle.description.name, bundle.version, bundle.load, bundle.storage()))
        self._store.install(bundle)
        return Pulled(bundle)

    def _kept(self, bundle: Bundle, error: DownloadError) -> Pulled:
        log.warning("Keeping %s as it is in the store. %s", bundle.description.name, error)
        bundle.verify()
        self._store.install(bundle)
        return Pulled(bundle)


def pairs_of(language: str) -> list[tuple[str, str]]:
    """To and from English."""
    if not is_language(language):
        raise InputError(f"{language!r} is not a language's code, such as de or zh-Hant")
    if closest(language, [PIVOT]):
        raise InputError("Every model goes to or from English: name the other language, or all")
    return [(standard_code(language), PIVOT), (PIVOT, standard_code(language))]


def _pair(name: str) -> tuple[str, str] | None:
    return parse_pair(name.removeprefix(PREFIX))
