"""Installing one model: read it, check it, fit PVQ to it, and put it into the store."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tolka.registry.compress import with_pvq
from tolka.registry.sanity import check_translates
from tolka.registry.trial import Trial
from tolka_models.bundle import Bundle, Model, Origin
from tolka_models.importers import IMPORTER_VERSION
from tolka_models.pvq.residual import usual_residual
from tolka_models.pvq.shortlist import usual_pvq
from tolka_models.sources import Source
from tolka_models.store import Store


@dataclass(frozen=True)
class InstallOptions:
    dense: bool = False
    skip_check: bool = False
    compact: bool = True


def install(source: Source, pair: tuple[str, str] | None, options: InstallOptions, store: Store) -> Bundle:
    """`pair` is what the model is checked on. Nothing is read if the store has this revision, made in this way."""
    pair = None if options.skip_check else pair
    origin = Origin(revision=source.revision, importer=IMPORTER_VERSION, fitted=not options.dense, checked=True)
    origin = origin.model_copy(update={"compact": origin.fitted and options.compact})
    if not pair and all(bundle.origin != origin for bundle in store.versions(source.name)):
        origin = origin.model_copy(update={"checked": False})
    bundle = store.add(partial(_prepared, source, pair, origin), source.name, origin, source.storage)
    store.install(bundle)
    return bundle


def _prepared(source: Source, pair: tuple[str, str] | None, origin: Origin, scratch: Path) -> Model:
    model = source.load()
    pvq = usual_pvq(model.description.spec, model.tokenizer()) if origin.fitted else None
    if not (pair or pvq):
        return model
    trial = Trial(model, scratch)
    if pair:
        check_translates(trial, *pair)
    if not pvq:
        return model
    return with_pvq(model, trial, pvq, usual_residual(model.description.spec, pvq) if origin.compact else None)
