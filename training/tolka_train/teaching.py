"""A teacher's lessons: its translations of some text, made by our own engine, and the words that it weighed."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from tolka import Translator
from tolka.engine.scheduler import Routine
from tolka.engine.search import Hypothesis
from tolka.shelf import LoadedModel
from tolka.text.inline import Passage
from tolka.text.sentences import Outcome, Sentences
from tolka.translation import Draft
from tolka_models.bundle import Bundle
from tolka_models.files import make_once
from tolka_models.spec import Array
from tolka_models.tokenizer import Pair
from tolka_train.corpus import Corpus
from tolka_train.recipe import Teacher

CHUNK = 2048  # Lines that are translated and saved at a time.
CHOICES = 16  # Words kept of each of the teacher's distributions.
TOKENS = "tokens.safetensors"


@dataclass(frozen=True)
class Lesson:
    """One sentence in the teacher's tokens, as it reaches the model: with stand-ins for what is protected."""

    source: Sequence[int]
    target: Sequence[int]
    words: Array  # [target tokens and the end, CHOICES]
    probabilities: Array


@dataclass(frozen=True)
class Taught(Corpus):
    """A corpus with the teacher's translations for references. Each of `files` is a chunk's folder."""

    title: str = ""

    @property
    def name(self) -> str:
        return self.title

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for folder in self.files:
            yield from Corpus(self.pair, (folder / "source", folder / "target"))

    def lessons(self) -> Iterator[Lesson]:
        for folder in self.files:
            saved = load_file(folder / TOKENS)
            sources, targets = saved["lengths"].T
            parts = zip(
                ("source", "target", "words", "probabilities"), (sources, targets, *[targets + 1] * 2), strict=True
            )
            columns = [np.split(saved[name], lengths.cumsum())[:-1] for name, lengths in parts]
            for source, target, *choices in zip(*columns, strict=True):
                yield Lesson(source.tolist(), target.tolist(), *choices)


def teach(bundle: Bundle, teacher: Teacher, corpora: Sequence[Corpus], folder: Path) -> list[Taught]:
    """Chunks are named by what they are made of, so any job can use those that it finds in `folder`."""
    search = bundle.description.search
    search = search.model_copy(update={"beam": teacher.beam or search.beam})
    with Translator(bundle.folder, home=folder) as translator:
        (model,) = translator.models.values()

        def chunks(corpus: Corpus) -> Iterator[Path]:
            sentences = Sentences(model.route(*corpus.pair.languages), search, n_best=1, repair=False)
            sources = (source for source, _ in tqdm(corpus.spread(teacher.sentences), corpus.name, unit=" lines"))
            while lines := list(islice(sources, CHUNK)):
                digest = hashlib.sha256(
                    repr((bundle.manifest.sha256, search.beam, corpus.pair.languages, lines)).encode()
                )
                yield make_once(folder / digest.hexdigest()[:16], partial(_write, model, sentences, lines))

        return [Taught(corpus.pair, tuple(chunks(corpus)), title=corpus.name) for corpus in corpora]


def _write(model: LoadedModel, sentences: Sentences, lines: Sequence[str], folder: Path) -> None:
    """A sentence whose translation has a fault gives no lesson, and leaves its line's target blank."""
    drafts, pair = [Draft(Passage([line]), sentences, None) for line in lines], sentences.route.pair
    prefix = len(model.tokenizer.source([], pair)) - 1
    results = model.engine.run(
        [_watched(routine, prefix, pair) for draft in drafts for routine in draft.routines]
    ).result()
    outcomes = (outcome for outcome, _ in results)
    translations = [draft.complete(outcomes) for draft in drafts]
    for name, texts in (("source", lines), ("target", ["" if each.warnings else each.text for each in translations])):
        (folder / name).write_text("".join(" ".join(text.split()) + "\n" for text in texts), "utf-8")
    lessons = [lesson for outcome, lesson in results if not outcome.faults]
    none = np.zeros((0, CHOICES))
    saved: dict[str, Array] = {
        "lengths": np.array([(len(each.source), len(each.target)) for each in lessons], np.int32).reshape(-1, 2),
        "source": np.fromiter(chain.from_iterable(each.source for each in lessons), np.int32),
        "target": np.fromiter(chain.from_iterable(each.target for each in lessons), np.int32),
        "words": np.concatenate([none, *(each.words for each in lessons)]).astype(np.int32),
        "probabilities": np.concatenate([none, *(each.probabilities for each in lessons)]).astype(np.float16),
    }
    save_file(saved, folder / TOKENS)


def _watched(routine: Routine[Outcome], prefix: int, pair: Pair) -> Routine[tuple[Outcome, Lesson]]:
    """A routine that makes no repairs, and so has one task."""
    task = next(routine)
    hypotheses: list[Hypothesis] = yield replace(task, choices=CHOICES)
    try:
        routine.send(hypotheses)
    except StopIteration as stop:
        best, first = hypotheses[0], pair.forced is not None
        assert best.choices, "the task asked for them"
        words, probabilities = best.choices.words[first:], np.exp(best.choices.log_probs[first:])
        return stop.value, Lesson(task.source[prefix:-1], best.tokens, words, probabilities)
    raise AssertionError("the routine asked for a repair")
