"""What `--languages` adds to the models that are served."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tolka.registry.builder import Builder
from tolka.registry.catalogue import Offer
from tolka.registry.install import InstallOptions, install
from tolka.registry.pulling import ALL, Puller, pairs_of
from tolka.registry.routing import Routes
from tolka_models.bundle import Bundle
from tolka_models.errors import DamagedError, DownloadError, NotFoundError
from tolka_models.languages import PIVOT, closest
from tolka_models.sources.index import read_index
from tolka_models.store import Store

log = logging.getLogger("tolka")


def offers_for(languages: str | Sequence[str], index_url: str | None, builder: Builder) -> dict[str, Offer] | None:
    """Install the named languages that the store lacks. Returns what `all` offers; None if there are no languages."""
    codes = re.findall(r"[^\s,]+", languages if isinstance(languages, str) else ",".join(languages))
    if not codes:
        return None
    named = [code for code in codes if code.lower() != ALL]
    others = [code for code in named if not closest(code, [PIVOT])] or named  # English comes with any other.
    routes = _installed(builder.store)
    missing = [[pair for pair in pairs_of(code) if not routes.has(*pair)] for code in others]
    if any(missing):
        builder.run(partial(_pull, missing, index_url))
    return _offers(index_url, builder.store) if len(named) < len(codes) else {}


def _installed(store: Store) -> Routes:
    """Without the default model, which any other beats."""
    targets = {}
    for folder in store.installed():
        with suppress(DamagedError):
            if not isinstance(folder, str):
                (bundle := Bundle(folder)).check()
                targets[bundle.description.name] = bundle.description.targets()
    return Routes(targets, follows_store=True)


def _pull(missing: Sequence[Sequence[tuple[str, str]]], index_url: str | None, store: Store) -> None:
    """`missing` has each language's pairs. One direction will do if it is all that exists, or that was there."""
    puller = Puller(store, index_url, InstallOptions())
    for pairs in missing:
        errors = []
        for pair in pairs:
            try:
                for pulled in puller.pull_pair(*pair):
                    log.info("Installed %s. %s", pulled.bundle.description.name, pulled.note)
            except DownloadError as error:
                errors.append(error)
                if len(pairs) == 2 and (len(errors) == 2 or not isinstance(error, NotFoundError)):
                    raise
                log.warning("Serving without %s. %s", "-".join(pair), error)


def _offers(index_url: str | None, store: Store) -> dict[str, Offer]:
    try:
        models = read_index(index_url)
    except DownloadError as error:
        if not _installed(store).languages():
            raise
        log.warning("Serving only the installed models. %s", error)
        return {}
    sources = [(model.source(), model.pair) for model in models]
    return {source.name: Offer(*pair, partial(install, source, pair, InstallOptions())) for source, pair in sources}
