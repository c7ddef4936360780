"""Fine-tune any model on a translation memory, with no recipe."""

import json
import logging
import math
import random
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import torch

from tolka import InputError, Translator
from tolka.registry.compress import Fit
from tolka.registry.trial import Trial
from tolka_models.bundle import Bundle, Model
from tolka_models.files import make_once
from tolka_models.tokenizer import Pair
from tolka_train.adapting_text import Pairs, as_the_model_reads, general_sentences, write_corpus
from tolka_train.corpus import Corpus
from tolka_train.evaluation import dev_bleu, evaluate
from tolka_train.examples import Examples
from tolka_train.processes import Processes
from tolka_train.recipe import TrainStage
from tolka_train.trainer import Setting, Trainer

FEWEST = 100  # Entries.
HELD_OUT, MOST_HELD_OUT = 0.1, 500
EPOCHS, MOST_STEPS, BATCH_TOKENS = 6, 3000, 1024
RATE = 3e-3  # For a weight's size.
GENERAL, MOST_GENERAL = 0.6, 20_000  # General sentences for each entry.
SHARE = 0.6  # Of each weight's change that is kept. That keeps most of the gain, and undoes most of the forgetting.
MAX_TOKENS = 128

log = logging.getLogger("tolka")


def adapt(base: Bundle, pair: Pair, entries: Pairs, out: Path, processes: Processes) -> None:
    """Write out/bundle and out/report.json. The model also rehearses its own translations of general text."""
    if len(entries) < FEWEST:
        raise InputError(f"Adapting needs {FEWEST} approved translations or more, and there are {len(entries)}")
    if base.description.spec.bidirectional:
        raise InputError("A bidirectional model needs a recipe with a partners stage")
    entries = random.Random(0).sample(entries, len(entries))
    count = min(round(HELD_OUT * len(entries)), MOST_HELD_OUT)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out) as name:
        work = Path(name)
        held_out = write_corpus(work / "held-out", pair, entries[:count])
        with Translator(base.folder, home=work) as translator:
            before = evaluate(translator, held_out)
            sources = general_sentences(pair.source, base.tokenizer(), min(round(GENERAL * len(entries)), MOST_GENERAL))
            results = translator.decode(sources, *pair.languages, base.description.search)
        general = [(source, result.text) for source, result in zip(sources, results, strict=True) if result.text]
        text = [*as_the_model_reads(entries[count:], base, pair), *general]
        model = _trained(base, write_corpus(work / "train", pair, text), held_out, work, out, processes)
        if pvq := base.description.spec.rescored:
            model = Fit(model, Trial(model, Path(mkdtemp(dir=work))), pvq).rescored() or model
        bundle = make_once(work / "bundle", partial(model.write, storage="int8"))
        with Translator(bundle, home=work) as translator:
            after = evaluate(translator, held_out)
        report = {"entries": len(entries), "before": asdict(before), "after": asdict(after)}
        (out / "report.json").write_text(json.dumps(report, indent=2) + "\n", "utf-8")
        if (out / "bundle").exists():
            (out / "bundle").rename(work / "old")
        bundle.rename(out / "bundle")
    for label, scores in (("Before", before), ("After", after)):
        print(f"{label}: BLEU {scores.bleu:.1f}, chrF {scores.chrf:.1f} on {scores.lines} held-out translations")
    if after.bleu <= before.bleu or after.chrf <= before.chrf:
        print("The adapted model is no better. Keep the one that you have, and use the memory with --memory.")
    log.info("Wrote %s", out / "bundle")


def _trained(base: Bundle, train: Corpus, held_out: Corpus, work: Path, out: Path, processes: Processes) -> Model:
    model = base.load().without_shortlist()
    changes = {"name": out.resolve().name, "pairs": (train.pair,), "languages": None}
    model = Model(model.description.model_copy(update=changes), model.weights, model.vocabulary)
    examples = Examples([train], base.tokenizer(), MAX_TOKENS)
    steps = min(EPOCHS * len(examples.group(np.arange(examples.count), BATCH_TOKENS)), MOST_STEPS)
    stage = TrainStage(
        kind="train",
        steps=steps,
        batch_tokens=BATCH_TOKENS,
        learning_rate=RATE,
        relative_rate=True,
        warmup_steps=steps // 10,
        frozen=("embedding",),
        validate_every=math.ceil(steps / 3),
        average=1,
    )
    setting = Setting(
        examples=examples,
        validate=partial(dev_bleu, corpora=[held_out], lines=MOST_HELD_OUT, scratch=work),
        processes=processes,
        bfloat16=processes.gains_from_bfloat16(),
        seed=(1,),
        checkpoints=work / "checkpoints",
        encodings=work / "encodings",
        logs=out / "logs",
    )
    torch.manual_seed(1)
    before = {name: np.array(weight, np.float32) for name, weight in model.weights.items() if weight.dtype.kind == "f"}
    tuned, _ = Trainer(model, None, stage, setting).run()
    blended = {name: weight + SHARE * (tuned.weights[name] - weight) for name, weight in before.items()}
    return Model(tuned.description, {**tuned.weights, **blended}, tuned.vocabulary)
