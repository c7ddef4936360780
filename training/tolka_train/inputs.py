"""What a job works from: its base model, its teacher and its text."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tolka import InputError
from tolka_models.bundle import Model
from tolka_models.files import sha256
from tolka_models.languages import language_pairs
from tolka_models.store import Store
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora
from tolka_train.examples import Examples
from tolka_train.merging import merged
from tolka_train.processes import Processes
from tolka_train.recipe import Recipe, Steps
from tolka_train.scratch import adapted, new_model
from tolka_train.teaching import teach
from tolka_train.variants import variants

MAX_PAIRS = 100


class JobInputs:
    """Creating one checks the recipe against the models, and reads all the text once."""

    def __init__(self, recipe: Recipe, train: Sequence[str], dev: Sequence[str], lessons: Path) -> None:
        self.recipe, self._lessons = recipe, lessons
        self.base = Store().open(recipe.base) if recipe.base is not None else None
        self._pairs = self._choose_pairs()
        spec = self.base.description.spec if self.base else recipe.architecture
        assert spec, "a recipe has a base or an architecture"
        self.spec = recipe.check(spec)
        self.teacher = Store().open(recipe.teacher.model or recipe.base) if recipe.teacher else None
        steps = [stage for stage in recipe.stage if isinstance(stage, Steps)]
        distils = bool(self.teacher) and any(stage.distillation for stage in steps)
        self.saves_distributions = distils and self.spec.directions == 1  # A lesson has only one direction's.
        if self.teacher and distils:
            sizes = {bundle.description.spec.vocab_size for bundle in (self.base, self.teacher) if bundle}
            if not self.base or len(sizes) > 1 or self.base.vocabulary() != self.teacher.vocabulary():
                raise InputError("distillation needs a teacher with the base's vocabulary")
        self.train, self.dev = (find_corpora(each, self._pairs, bool(self.teacher)) for each in (train, dev))
        for corpus in (*self.train, *self.dev):
            corpus.count()
        self.references = [corpus for corpus in self.train if not corpus.untranslated]
        if not self.references and any(stage.only_references for stage in steps):
            raise InputError("A stage has only_references, but no training corpus has a target side")
        text = [[sha256(path) for corpus in part for path in corpus.files] for part in (self.train, self.dev)]
        taught_by = [self.teacher.manifest.sha256] if self.teacher else []
        base = self.base and self.base.manifest.sha256
        self.identity = (recipe.model_dump_json(exclude_defaults=True), base, *taught_by, text)

    def teach(self, processes: Processes) -> None:
        """Replace the training text, and any dev text that has no references, with the teacher's."""
        if self.teacher and (teacher := self.recipe.teacher):
            train = [*self.train, *variants(self.train, teacher.variants)]
            corpora = [*train, *(corpus for corpus in self.dev if corpus.untranslated)]
            results = iter(processes.once(partial(teach, self.teacher, teacher, corpora, self._lessons)))
            self.train = [*(next(results) for _ in train), *(self.references if teacher.references else ())]
            self.dev = [next(results) if corpus.untranslated else corpus for corpus in self.dev]

    def first_model(self) -> Model:
        recipe = self.recipe
        torch.manual_seed(recipe.seed)
        if self.base:
            model = self.base.load()
            if recipe.student:
                text = Examples(self.train, model.tokenizer(), recipe.max_tokens, model.description.spec.directions)
                model = merged(model, recipe.student.groups, text)
            model = adapted(model, self.spec)
        else:
            model = new_model(recipe.name, self.spec, self.train)
        changes: dict[str, Any] = {"name": recipe.name, "pairs": self._pairs, "languages": None}
        changes["search"] = recipe.search or model.description.search
        return Model(model.description.model_copy(update=changes), model.weights, model.vocabulary)

    def _choose_pairs(self) -> tuple[Pair, ...]:
        source, target = self.recipe.source, self.recipe.target
        if self.base is None:
            return (Pair(source=str(source), target=str(target)),)
        description = self.base.description
        if source is None or target is None:
            pairs = [description.pair(*pair) for pair in language_pairs(description.targets())]
            if len(pairs) > MAX_PAIRS:
                raise InputError(
                    f"{self.recipe.base} has {len(pairs)} pairs, so the recipe needs a source and a target"
                )
            return tuple(pairs)
        if target not in description.targets().get(source, ()):
            raise InputError(f"{self.recipe.base} does not translate {source} → {target}")
        return (description.pair(source, target),)
