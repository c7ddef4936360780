"""Installing one model: read it, check it, fit PVQ to it, and put it into the store."""

import logging
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tolka.registry.compress import Fit
from tolka.registry.sanity import check_translates
from tolka.registry.trial import Trial
from tolka_models.bundle import Bundle, Model, Origin
from tolka_models.errors import ModelError
from tolka_models.importers import IMPORTER_VERSION
from tolka_models.pvq.shortlist import usual_pvq
from tolka_models.sources import Source
from tolka_models.spec import RescoredPVQ, Spec
from tolka_models.store import Store
from tolka_models.tokenizer import Tokenizer

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class InstallOptions:
    dense: bool = False
    skip_check: bool = False
    compact: bool = False

    def sizes(self, spec: Spec, tokenizer: Tokenizer) -> RescoredPVQ | None:
        """Of the lookup-softmax to fit, if there is one."""
        if self.compact:
            return usual_pvq(spec.without_shortlist(), tokenizer, worthwhile=math.inf)
        return None if self.dense else usual_pvq(spec, tokenizer)


def install(source: Source, pair: tuple[str, str] | None, options: InstallOptions, store: Store) -> Bundle:
    """`pair` is what the model is checked on. Nothing is read if the store has this revision, made in this way."""
    pair, how = None if options.skip_check else pair, {"fitted": not options.dense, "compact": options.compact}
    origin = Origin(revision=source.revision, importer=IMPORTER_VERSION, checked=True, **how)
    if not pair and all(bundle.origin != origin for bundle in store.versions(source.name)):
        origin = origin.model_copy(update={"checked": False})
    bundle = store.add(partial(_prepared, source, pair, options), source.name, origin, source.storage)
    store.install(bundle)
    return bundle


def _prepared(source: Source, pair: tuple[str, str] | None, options: InstallOptions, scratch: Path) -> Model:
    model = source.load()
    if lookup := options.sizes(model.description.spec, model.tokenizer()):
        model = model.without_shortlist()
    trial = Trial(model, scratch) if pair or lookup else None
    if trial and pair:
        check_translates(trial, *pair)
    if trial and lookup:
        fit = Fit(model, trial, lookup)
        model = (fit.residual() if options.compact else fit.rescored()) or model
    spec = model.description.spec
    if options.compact and not spec.without_shortlist().pvq:
        raise ModelError(f"The table of {source.name} is too small for --compact: its codebooks would outweigh it")
    if lookup:
        log.info(f"Fitted {spec.pvq.mode} PVQ" if spec.pvq else "It stays dense")
    return model
