"""A passage in stretches of one language each, and their translations as one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import regex

from tolka.pipeline.atoms import Atoms
from tolka.pipeline.detection import Detection, Detector
from tolka.pipeline.passage import Ends, Passage, merged, plain
from tolka.pipeline.request import Translation

MAX_PARAGRAPHS = 2000  # A text with more has several in each part.

_BLOCK_END = regex.compile(r"\x1c++")
_LINE_END = regex.compile(r"\x1c++|\n\s*\n|[\p{Sentence_Terminal}:][^\w\n]{0,4}\n")


@dataclass(frozen=True)
class Stretch:
    owner: int  # The number of its passage.
    passage: Passage
    language: str


def stretches(
    passages: Sequence[Passage], detector: Detector, usual: str | None
) -> tuple[list[Detection], list[Stretch]]:
    """Each passage's main language, and their stretches. `usual` is the language of the file that they are from."""
    texts = [plain(passage.items) for passage in passages]
    found = [detector.within(text, Detection(usual, 100.0)) for text in texts] if usual else detector.each(texts)
    return found, [
        Stretch(owner, *each)
        for owner, (passage, whole) in enumerate(zip(passages, found, strict=True))
        for each in _by_language(passage, detector, whole)
    ]


def _by_language(passage: Passage, detector: Detector, whole: Detection) -> list[tuple[Passage, str]]:
    atoms = Atoms(passage.items)
    ends = [match.end() for match in (_LINE_END if Ends.LINES in passage.ends else _BLOCK_END).finditer(atoms.text)]
    ranges = list(pairwise([0, *ends[:: 1 + len(ends) // MAX_PARAGRAPHS], len(atoms.text)])) if ends else []
    runs = groupby(ranges, lambda each: detector.within(atoms.text[slice(*each)], whole).language)
    found = [(language, list(own)) for language, own in runs]
    if all(language == whole.language for language, _ in found):
        return [(passage, whole.language)]
    return [
        (replace(passage, items=merged(atoms.items[own[0][0] : own[-1][1]]), original=None), language)
        for language, own in found
    ]


def as_one(passage: Passage, parts: Sequence[tuple[Stretch, Translation]]) -> Translation:
    """From those of its stretches."""
    first, *rest = translations = [translation for _, translation in parts]
    if rest and any(translation.sentences for translation in translations):
        sentences = [each for part, translation in parts for each in translation.parts(plain(part.passage.items))]
    else:
        sentences = list(first.sentences)
    for following in rest:
        first = replace(following.after(first), items=[*first.items, *following.items], alternatives=())
    return replace(first, text=passage.write(first.items), sentences=sentences) if rest else first
