"""Training text made by a teacher, which translates the source side with our own engine."""

from collections.abc import Sequence
from functools import partial
from itertools import count, islice
from pathlib import Path

from tqdm import tqdm

from tolka import Translator
from tolka_models.files import make_once
from tolka_train.corpus import Corpus
from tolka_train.recipe import Teacher

CHUNK = 2048  # Lines that are translated and saved at a time.


def taught(folder: Path, corpora: Sequence[Corpus]) -> list[Corpus]:
    """What `teach` writes."""
    return [
        Corpus(corpus.pair, tuple(folder / str(number) / f"{corpus.name}.{side}" for side in corpus.pair.languages))
        for number, corpus in enumerate(corpora, 1)
    ]


def teach(model: Path, teacher: Teacher, corpora: Sequence[Corpus], folder: Path) -> None:
    """A translation that comes with a warning is left blank, and so is not trained on."""
    with Translator(model, home=folder) as translator:

        def translate(corpus: Corpus, sources: list[str], part: Path) -> None:
            results = translator.translate(sources, *corpus.pair.languages, teacher.beam)
            for side, lines in enumerate((sources, ["" if result.warnings else result.text for result in results])):
                (part / str(side)).write_text("".join(" ".join(line.split()) + "\n" for line in lines), "utf-8")

        def fill(corpus: Corpus, result: Corpus, draft: Path) -> None:
            sources = (source for source, _ in tqdm(corpus.spread(teacher.sentences), corpus.name, unit=" lines"))
            for number in count():
                if not (chunk := list(islice(sources, CHUNK))):
                    return
                part = folder / "parts" / f"{result.files[0].parent.name}-{number}"
                make_once(part, partial(translate, corpus, chunk))
                for side, path in enumerate(result.files):
                    with (draft / path.name).open("ab") as file:
                        file.write((part / str(side)).read_bytes())

        for corpus, result in zip(corpora, taught(folder, corpora), strict=True):
            make_once(result.files[0].parent, partial(fill, corpus, result))
