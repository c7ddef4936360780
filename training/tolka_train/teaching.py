"""A teacher's lessons: its translations of some text, made by our own engine, and the words that it weighed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from tolka import Translator
from tolka.pipeline.request import Decoding
from tolka_models.bundle import Bundle
from tolka_models.description import SearchDefaults
from tolka_models.files import digest, make_once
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

        def chunks(corpus: Corpus) -> Iterator[Path]:
            sources = (source for source, _ in tqdm(corpus.spread(teacher.sentences), corpus.name, unit=" lines"))
            for lines in map(list, batched(sources, CHUNK, strict=False)):
                order = ("in reading order",) * bundle.description.spec.bidirectional
                name = digest(repr((bundle.manifest.sha256, search.beam, corpus.pair.languages, lines, *order)))
                yield make_once(folder / name[:16], partial(_write, translator, corpus.pair, search, lines))

        return [Taught(corpus.pair, tuple(chunks(corpus)), title=corpus.name) for corpus in corpora]


def _write(translator: Translator, pair: Pair, search: SearchDefaults, lines: Sequence[str], folder: Path) -> None:
    """A sentence whose translation has a fault gives no lesson, and leaves its line's target blank."""
    results = translator.decode(lines, *pair.languages, search, CHOICES)
    for name, texts in (("source", lines), ("target", [result.text for result in results])):
        (folder / name).write_text("".join(" ".join(text.split()) + "\n" for text in texts), "utf-8")
    lessons = [_lesson(sentence) for result in results for sentence in result.sentences if not sentence.faulty]
    none = np.zeros((0, CHOICES))
    saved: dict[str, Array] = {
        "lengths": np.array([(len(each.source), len(each.target)) for each in lessons], np.int32).reshape(-1, 2),
        "source": np.fromiter(chain.from_iterable(each.source for each in lessons), np.int32),
        "target": np.fromiter(chain.from_iterable(each.target for each in lessons), np.int32),
        "words": np.concatenate([none, *(each.words for each in lessons)]).astype(np.int32),
        "probabilities": np.concatenate([none, *(each.probabilities for each in lessons)]).astype(np.float16),
    }
    save_file(saved, folder / TOKENS)


def _lesson(sentence: Decoding) -> Lesson:
    best = sentence.hypotheses[0]
    assert best.choices, "they were asked for"
    probabilities = np.exp(best.choices.log_probs)
    if best.backward:  # Its last step weighed what might come before the first word. With none, the end is certain.
        probabilities[-1] = 0
    return Lesson(sentence.source, best.tokens, best.choices.words, probabilities)
