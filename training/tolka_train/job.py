"""Run a recipe: from text to DIR/bundle and DIR/report.json."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from tolka import InputError, Translator
from tolka_models.bundle import Bundle, Model
from tolka_models.errors import describe
from tolka_models.files import make_once
from tolka_models.overlay import write_overlay
from tolka_models.store import ALIASES, Store
from tolka_train.corpus import Corpus, find_corpora
from tolka_train.evaluation import evaluate
from tolka_train.examples import Examples
from tolka_train.recipe import Recipe
from tolka_train.shortlist import INT8, add_shortlist, shortlisted

log = logging.getLogger("tolka")


def run_job(recipe: Recipe, train: Sequence[str], dev: Sequence[str], out: Path, overwrite: bool) -> None:
    if (out / "bundle").exists() and not overwrite:
        raise InputError(f"{out / 'bundle'} exists; pass --overwrite to replace it")
    bundle = Store().open(recipe.base)
    base = bundle.load()
    try:
        for stage in recipe.stage:
            shortlisted(base.description.spec, stage)
    except ValidationError as error:
        raise InputError(f"The recipe does not fit {recipe.base}: {describe(error)}") from None
    train_corpora, dev_corpora = (find_corpora(prefixes, base.description.pairs) for prefixes in (train, dev))
    dev_examples = Examples(dev_corpora, base.tokenizer(), recipe.max_tokens)
    train_examples = Examples(train_corpora, base.tokenizer(), recipe.max_tokens)

    torch.manual_seed(recipe.seed)
    changes = {"name": recipe.name, "search": recipe.search or base.description.search}
    model = Model(base.description.model_copy(update=changes), base.weights, base.vocabulary)
    stages = []
    for stage in recipe.stage:
        model, figures = add_shortlist(model, stage, train_examples, dev_examples)
        log.info("%s: %s", stage.kind, figures)
        stages.append({"kind": stage.kind, **figures})

    for name in ("bundle", "overlay"):
        shutil.rmtree(out / name, ignore_errors=True)
    base_name = ALIASES.get(recipe.base, recipe.base)
    make_once(out / "overlay", lambda draft: write_overlay(draft, model, base, base_name, INT8))
    make_once(out / "bundle", lambda draft: model.write(draft, INT8))
    report = {
        "pairs": train_examples.count,
        "dropped": train_examples.dropped,
        "stages": stages,
        "before": _measure(bundle, dev_corpora, recipe.report_lines),
        "after": _measure(Bundle(out / "bundle"), dev_corpora, recipe.report_lines),
    }
    (out / "report.json").write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")


def _measure(bundle: Bundle, corpora: Sequence[Corpus], lines: int) -> dict[str, Any]:
    with Translator(bundle.folder) as translator:
        scores = [evaluate(translator, corpus, lines=lines) for corpus in corpora]
    for score in scores:
        log.info("%s on %s", bundle.description.name, score)
    return {
        "bytes": bundle.size(),
        "embedding_bytes": bundle.embedding_size(),
        "output_flops": bundle.description.spec.output_flops(),
        "dev": [asdict(score) for score in scores],
    }
