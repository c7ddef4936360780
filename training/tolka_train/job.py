"""Run a recipe: from text to DIR/bundle and DIR/report.json.

Work in progress lies in DIR/tolka-work/<job>, where <job> is a digest of the recipe, the base model, the text
and the number of processes. The same command therefore resumes, and any other starts afresh.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from tolka import InputError, Translator
from tolka_models.bundle import Bundle, Model
from tolka_models.files import make_once, sha256
from tolka_models.languages import language_pairs
from tolka_models.overlay import shares_encoder, write_overlay
from tolka_models.store import Store
from tolka_models.tokenizer import Pair
from tolka_train.compact import reordered
from tolka_train.corpus import Corpus, find_corpora
from tolka_train.evaluation import dev_bleu, measure
from tolka_train.examples import Examples
from tolka_train.lessons import TaughtExamples
from tolka_train.merging import merged
from tolka_train.partners import PartneredExamples, decode, decoded_corpora
from tolka_train.processes import Processes
from tolka_train.recipe import CompressStage, PartnersStage, Recipe, ShortlistStage, Stage, Steps, TrainStage
from tolka_train.scratch import adapted, new_model
from tolka_train.shortlist import add_shortlist
from tolka_train.teaching import teach
from tolka_train.trainer import Setting, Trainer
from tolka_train.variants import variants

FIGURES = "figures.json"
MAX_PAIRS = 100
COMPRESSING = ("compress", "shortlist")

log = logging.getLogger("tolka")


class Job:
    """Creating one checks the recipe against the model, and reads all the text once."""

    def __init__(
        self, recipe: Recipe, train: Sequence[str], dev: Sequence[str], out: Path, lessons: Path, processes: Processes
    ) -> None:
        self._recipe, self._out, self._lessons, self._processes = recipe, out, lessons, processes
        self._base = Store().open(recipe.base) if recipe.base is not None else None
        self._pairs = self._choose_pairs()
        spec = self._base.description.spec if self._base else recipe.architecture
        assert spec, "a recipe has a base or an architecture"
        self._spec = recipe.check(spec)
        self._teacher = Store().open(recipe.teacher.model or recipe.base) if recipe.teacher else None
        steps = [stage for stage in recipe.stage if isinstance(stage, Steps)]
        self._distils = bool(self._teacher) and any(stage.distillation for stage in steps)
        if self._teacher and self._distils:
            sizes = {bundle.description.spec.vocab_size for bundle in (self._base, self._teacher) if bundle}
            if not self._base or len(sizes) > 1 or self._base.vocabulary() != self._teacher.vocabulary():
                raise InputError("distillation needs a teacher with the base's vocabulary")
        self._train, self._dev = (find_corpora(each, self._pairs, bool(self._teacher)) for each in (train, dev))
        for corpus in (*self._train, *self._dev):
            corpus.count()
        self._references = [corpus for corpus in self._train if not corpus.untranslated]
        if not self._references and any(stage.only_references for stage in steps):
            raise InputError("A stage has only_references, but no training corpus has a target side")
        text = [[sha256(path) for corpus in part for path in corpus.files] for part in (self._train, self._dev)]
        taught_by = [self._teacher.manifest.sha256] if self._teacher else []
        base = self._base and self._base.manifest.sha256
        identity = (recipe.model_dump_json(exclude_defaults=True), base, *taught_by, text)
        self._work = out / "tolka-work" / hashlib.sha256(repr((identity, processes.count)).encode()).hexdigest()[:12]

    def run(self) -> None:
        self._out.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._out / ".lock").acquire(timeout=0) if self._processes.first else nullcontext()
        except Timeout:
            raise InputError(f"Another job is running in {self._out}") from None
        with lock:
            self._teach()
            self._processes.once(lambda: make_once(self._work / "0", lambda draft: self._start().write(draft)))
            if not self._base:
                self._recipe.check(self._after(0).description.spec)  # A learned vocabulary may be smaller.
            for number, stage in enumerate(self._recipe.stage, 1):
                if not self._processes.once((self._work / str(number)).exists):
                    self._run_stage(number, stage)
            self._processes.once(self._publish)

    def _choose_pairs(self) -> tuple[Pair, ...]:
        source, target = self._recipe.source, self._recipe.target
        if self._base is None:
            return (Pair(source=str(source), target=str(target)),)
        description = self._base.description
        if source is None or target is None:
            pairs = [description.pair(*pair) for pair in language_pairs(description.targets())]
            if len(pairs) > MAX_PAIRS:
                raise InputError(
                    f"{self._recipe.base} has {len(pairs)} pairs, so the recipe needs a source and a target"
                )
            return tuple(pairs)
        if target not in description.targets().get(source, ()):
            raise InputError(f"{self._recipe.base} does not translate {source} → {target}")
        return (description.pair(source, target),)

    def _teach(self) -> None:
        """Replace the training text, and any dev text that has no references, with the teacher's."""
        if self._teacher and (teacher := self._recipe.teacher):
            train = [*self._train, *variants(self._train, teacher.variants)]
            corpora = [*train, *(corpus for corpus in self._dev if corpus.untranslated)]
            results = iter(self._processes.once(partial(teach, self._teacher, teacher, corpora, self._lessons)))
            self._train = [*(next(results) for _ in train), *(self._references if teacher.references else ())]
            self._dev = [next(results) if corpus.untranslated else corpus for corpus in self._dev]

    def _start(self) -> Model:
        recipe = self._recipe
        torch.manual_seed(recipe.seed)
        if self._base:
            model = self._base.load()
            if recipe.student:
                text = Examples(
                    self._train, self._base.tokenizer(), recipe.max_tokens, model.description.spec.directions
                )
                model = merged(model, recipe.student.groups, text)
            model = adapted(model, self._spec)
        else:
            model = new_model(recipe.name, self._spec, self._train)
        changes: dict[str, Any] = {"name": recipe.name, "pairs": self._pairs, "languages": None}
        changes["search"] = recipe.search or model.description.search
        return Model(model.description.model_copy(update=changes), model.weights, model.vocabulary)

    def _after(self, number: int) -> Bundle:
        return Bundle(self._work / str(number))

    def _uncompressed(self, number: int) -> Bundle:
        """The last model before stage `number` with no compression stage behind it."""
        kinds = [stage.kind for stage in self._recipe.stage[: number - 1]]
        return self._after(next((index for index, kind in enumerate(kinds) if kind in COMPRESSING), len(kinds)))

    def _read(self, corpora: Sequence[Corpus], kind: type[Examples] = Examples) -> Examples:
        return kind(corpora, self._after(0).tokenizer(), self._recipe.max_tokens, self._spec.directions)

    @cached_property
    def _examples(self) -> Examples:
        """A teacher's saved distributions are of one direction only."""
        return self._read(self._train, TaughtExamples if self._distils and self._spec.directions == 1 else Examples)

    def _examples_for(self, number: int, stage: Stage) -> Examples:
        if partners := self._partners(number):
            return self._read(decoded_corpora(partners, self._train), PartneredExamples)
        return self._read(self._references) if isinstance(stage, Steps) and stage.only_references else self._examples

    def _partners(self, number: int) -> Path | None:
        """The decoded text of the last partners stage before stage `number`."""
        earlier = [index for index in range(1, number) if self._recipe.stage[index - 1].kind == "partners"]
        return self._work / f"partners-{earlier[-1]}" if earlier else None

    def _run_stage(self, number: int, stage: Stage) -> None:
        model, once = self._after(number - 1).load(), self._processes.once
        torch.manual_seed(self._recipe.seed)
        figures: dict[str, Any] = {}
        if isinstance(stage, PartnersStage):
            once(partial(make_once, self._work / f"partners-{number}", partial(self._decode, number, stage)))
            model = adapted(model, stage.result(model.description.spec))
        elif isinstance(stage, ShortlistStage):
            examples = self._examples_for(number, stage)
            model, figures = once(partial(add_shortlist, model, stage, examples, self._read(self._dev)))
        else:
            model, figures = self._take_steps(number, stage, model)
        log.info("Stage %d (%s): %s", number, stage.kind, figures or "done")
        once(partial(make_once, self._work / str(number), partial(_record, model, stage, figures)))

    def _decode(self, number: int, stage: PartnersStage, folder: Path) -> None:
        with Translator(self._after(number - 1).folder, device="cpu", home=self._work) as translator:
            decode(translator, self._train, stage, self._recipe.max_tokens, folder)

    def _take_steps(self, number: int, stage: TrainStage | CompressStage, model: Model) -> tuple[Model, dict[str, Any]]:
        recipe, examples = self._recipe, self._examples_for(number, stage)
        if isinstance(stage, CompressStage):
            model = self._processes.once(partial(reordered, model, examples))
        setting = Setting(
            examples=examples,
            validate=partial(dev_bleu, corpora=self._dev, lines=recipe.dev_lines, scratch=self._work),
            processes=self._processes,
            bfloat16=recipe.precision == "bfloat16"
            or (recipe.precision == "auto" and self._processes.gains_from_bfloat16()),
            seed=(recipe.seed, number),
            checkpoints=self._work / f"checkpoints-{number}",
            encodings=self._work / f"encodings-{number}",
            logs=self._out / "logs" / f"{number}-{stage.kind}",
        )
        teacher = self._teacher or (self._base if recipe.student else None) or self._uncompressed(number)
        live = stage.distillation and not isinstance(examples, TaughtExamples)
        return Trainer(model, teacher.load() if live else None, stage, setting).run()

    def _publish(self) -> None:
        """Make everything in the work folder, and move it into place with the bundle last."""
        recipe, last = self._recipe, len(self._recipe.stage)
        model, results = self._after(last).load(), self._work / "results"
        bundle = Bundle(make_once(results / "bundle", partial(model.write, storage=recipe.storage)))
        if self._base and shares_encoder(model, base := self._base.load()):
            make_once(results / "overlay", partial(write_overlay, model=model, base=base, storage=recipe.storage))
        if partners := self._partners(last + 1):
            shutil.copytree(partners, results / "partners", dirs_exist_ok=True)
        before = self._base or self._uncompressed(last + 1)
        report = {
            "pairs": self._examples.count,
            "dropped": self._examples.dropped,
            "stages": [json.loads((self._work / str(number) / FIGURES).read_bytes()) for number in range(1, last + 1)],
            "before": measure("Before", before, self._dev, recipe.dev_lines, self._work),
            "after": measure("After", bundle, self._dev, recipe.dev_lines, self._work),
        }
        if self._teacher and recipe.teacher and recipe.teacher.model:
            report["teacher"] = measure("Teacher", self._teacher, self._dev, recipe.dev_lines, self._work)
        (results / "report.json").write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
        for name in ("overlay", "partners", "report.json", "bundle"):
            if (self._out / name).is_dir():
                shutil.rmtree(results / f"old-{name}", ignore_errors=True)
                (self._out / name).rename(results / f"old-{name}")
            if (results / name).exists():
                (results / name).replace(self._out / name)
        shutil.rmtree(self._work.parent)
        log.info("Wrote %s", self._out / "bundle")


def _record(model: Model, stage: Stage, figures: dict[str, Any], folder: Path) -> None:
    model.write(folder)
    (folder / FIGURES).write_text(json.dumps({"kind": stage.kind} | figures), encoding="utf-8")
