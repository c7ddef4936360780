"""Run a recipe: from text to DIR/bundle and DIR/report.json.

Work in progress lies in DIR/tolka-work/<job>, where <job> is a digest of the recipe, the base model, the text
and the number of processes. The same command therefore resumes, and any other starts afresh.
"""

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
from tolka_models.files import digest, make_once
from tolka_models.overlay import shares_encoder, write_overlay
from tolka_train.compact import reordered
from tolka_train.corpus import Corpus
from tolka_train.evaluation import dev_bleu, measure
from tolka_train.examples import Examples
from tolka_train.inputs import JobInputs
from tolka_train.lessons import TaughtExamples
from tolka_train.partners import PartneredExamples, decode, decoded_corpora
from tolka_train.processes import Processes
from tolka_train.recipe import CompressStage, PartnersStage, ShortlistStage, Stage, Steps, TrainStage
from tolka_train.scratch import adapted
from tolka_train.shortlist import add_shortlist
from tolka_train.trainer import Setting, Trainer

FIGURES = "figures.json"
COMPRESSING = ("compress", "shortlist")

log = logging.getLogger("tolka")


class Job:
    def __init__(self, inputs: JobInputs, out: Path, processes: Processes) -> None:
        self._inputs, self._recipe, self._out, self._processes = inputs, inputs.recipe, out, processes
        self._work = out / "tolka-work" / digest(repr((inputs.identity, processes.count)))[:12]

    def run(self) -> None:
        self._out.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._out / ".lock").acquire(timeout=0) if self._processes.first else nullcontext()
        except Timeout:
            raise InputError(f"Another job is running in {self._out}") from None
        with lock:
            self._inputs.teach(self._processes)
            self._processes.once(partial(make_once, self._work / "0", self._start))
            if not self._inputs.base:
                self._recipe.check(self._after(0).description.spec)  # A learned vocabulary may be smaller.
            for number, stage in enumerate(self._recipe.stage, 1):
                if not self._processes.once((self._work / str(number)).exists):
                    self._run_stage(number, stage)
            self._processes.once(self._publish)

    def _start(self, folder: Path) -> None:
        self._inputs.first_model().write(folder)

    def _after(self, number: int) -> Bundle:
        return Bundle(self._work / str(number))

    def _uncompressed(self, number: int) -> Bundle:
        """The last model before stage `number` with no compression stage behind it."""
        kinds = [stage.kind for stage in self._recipe.stage[: number - 1]]
        return self._after(next((index for index, kind in enumerate(kinds) if kind in COMPRESSING), len(kinds)))

    def _read(self, corpora: Sequence[Corpus], kind: type[Examples] = Examples) -> Examples:
        return kind(corpora, self._after(0).tokenizer(), self._recipe.max_tokens, self._inputs.spec.directions)

    @cached_property
    def _examples(self) -> Examples:
        return self._read(self._inputs.train, TaughtExamples if self._inputs.saves_distributions else Examples)

    def _examples_for(self, number: int, stage: Stage) -> Examples:
        if partners := self._partners(number):
            return self._read(decoded_corpora(partners, self._inputs.train), PartneredExamples)
        if isinstance(stage, Steps) and stage.only_references:
            return self._read(self._inputs.references)
        return self._examples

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
            model, figures = once(
                partial(add_shortlist, model, stage, examples, self._read(self._inputs.dev), self._recipe.seed)
            )
        else:
            model, figures = self._take_steps(number, stage, model)
        log.info("Stage %d (%s): %s", number, stage.kind, figures or "done")
        once(partial(make_once, self._work / str(number), partial(_record, model, stage, figures)))

    def _decode(self, number: int, stage: PartnersStage, folder: Path) -> None:
        with Translator((bundle := self._after(number - 1)).folder, device="cpu", home=self._work) as translator:
            decode(translator, bundle, self._inputs.train, stage, self._recipe.max_tokens, folder)

    def _take_steps(self, number: int, stage: TrainStage | CompressStage, model: Model) -> tuple[Model, dict[str, Any]]:
        recipe, inputs, examples = self._recipe, self._inputs, self._examples_for(number, stage)
        if isinstance(stage, CompressStage):
            model = self._processes.once(partial(reordered, model, examples))
        setting = Setting(
            examples=examples,
            validate=partial(dev_bleu, corpora=inputs.dev, lines=recipe.dev_lines, scratch=self._work),
            processes=self._processes,
            bfloat16=recipe.precision == "bfloat16"
            or (recipe.precision == "auto" and self._processes.gains_from_bfloat16()),
            seed=(recipe.seed, number),
            checkpoints=self._work / f"checkpoints-{number}",
            encodings=self._work / f"encodings-{number}",
            logs=self._out / "logs" / f"{number}-{stage.kind}",
        )
        teacher = inputs.teacher or (inputs.base if recipe.student else None) or self._uncompressed(number)
        live = stage.distillation and not isinstance(examples, TaughtExamples)
        return Trainer(model, teacher.load() if live else None, stage, setting).run()

    def _publish(self) -> None:
        """Make everything in the work folder, and move it into place with the bundle last."""
        recipe, inputs, last = self._recipe, self._inputs, len(self._recipe.stage)
        model, results = self._after(last).load(), self._work / "results"
        bundle = Bundle(make_once(results / "bundle", partial(model.write, storage=recipe.storage)))
        if inputs.base and shares_encoder(model, base := inputs.base.load().without_shortlist()):
            make_once(results / "overlay", partial(write_overlay, model=model, base=base, storage=recipe.storage))
        if partners := self._partners(last + 1):
            shutil.copytree(partners, results / "partners", dirs_exist_ok=True)
        before = inputs.base or self._uncompressed(last + 1)
        score = partial(measure, corpora=inputs.dev, lines=recipe.dev_lines, scratch=self._work)
        report = {
            "pairs": self._examples.count,
            "dropped": self._examples.dropped,
            "stages": [json.loads((self._work / str(number) / FIGURES).read_bytes()) for number in range(1, last + 1)],
            "before": score("Before", before),
            "after": score("After", bundle),
        }
        if inputs.teacher and recipe.teacher and recipe.teacher.model:
            report["teacher"] = score("Teacher", inputs.teacher)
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
