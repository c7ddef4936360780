"""What can be wrong with a translation, judged with no reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

import regex

from tolka.languages.frequencies import is_listed, telltale_words
from tolka.languages.lengths import expected_ratio, shortfall, size
from tolka.languages.punctuation import ENDS_SENTENCE, marks_sentence_ends
from tolka.languages.scripts import UNSPACED
from tolka.pipeline.numerals import changed_quantities
from tolka.pipeline.repeats import repeated
from tolka_models.tokenizer import UNKNOWN_MARK

# Deviations below the size that a translation should have: any, one that lacks a sentence, or its last stop.
TOO_SHORT, FEWER_SENTENCES, CUT_SHORT = 3.1, 2.2, 0.8
SLACK = 6  # Letters.


class FaultKind(StrEnum):
    """Worst first."""

    SPAN = auto()
    EMPTY = auto()
    LOOP = auto()
    INVENTED = auto()
    NUMBER = auto()
    DROPPED = auto()
    UNTRANSLATED = auto()
    FOREIGN = auto()
    LETTER = auto()
    TAG = auto()


_MESSAGES = {
    FaultKind.SPAN: "protected text is lost, repeated or out of order",
    FaultKind.EMPTY: "the translation has no word",
    FaultKind.LOOP: "the translation repeats itself",
    FaultKind.INVENTED: "the translation has text that is not in the source",
    FaultKind.NUMBER: "a quantity is missing or changed",
    FaultKind.DROPPED: "the translation is short for its source, and may lack a part",
    FaultKind.UNTRANSLATED: "it seems not to be translated",
    FaultKind.FOREIGN: "it is not in the source language, so it is kept",
    FaultKind.LETTER: "a character that the model cannot write is missing",
    FaultKind.TAG: "a tag has no words to hold",
}


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    detail: str = ""

    def __str__(self) -> str:
        return _MESSAGES[self.kind] + (f" ({self.detail})" if self.detail else "")


def cost(faults: Sequence[Fault]) -> list[int]:
    """Lower is better: any number of lesser faults is better than one worse."""
    return [sum(fault.kind is kind for fault in faults) for kind in FaultKind]


_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]+")
_INNER_STOP = regex.compile(r"(?:\b\p{Ll}{3,}\.|[?!]) +\p{Lu}")  # As within a quotation. Models like to stop there.
_STOP = regex.compile(r"\p{Sentence_Terminal}+")


def faults(source: str, target: str, languages: tuple[str, str]) -> Iterator[Fault]:
    if not any(map(str.isalnum, target)):
        yield Fault(FaultKind.EMPTY)
    again = repeated(target)
    if again > min(len(target) / 5, 24) and again > 2 * repeated(source):
        yield Fault(FaultKind.LOOP)
    ratio, spread = expected_ratio(*languages)
    if size(target) > 2 * max(ratio, 1) * size(source) + 16:
        yield Fault(FaultKind.INVENTED)
    deviations = shortfall(source, target, languages, SLACK) / spread
    if deviations > CUT_SHORT and deviations > _allowed_shortfall(source, target, languages[1]):
        yield Fault(FaultKind.DROPPED)
    for quantity in changed_quantities(source, target, languages):
        yield Fault(FaultKind.NUMBER, quantity)
    if _untranslated(source, target, languages):
        yield Fault(FaultKind.UNTRANSLATED)
    if UNKNOWN_MARK in target and UNKNOWN_MARK not in source:
        yield Fault(FaultKind.LETTER)


def _allowed_shortfall(source: str, target: str, language: str) -> float:
    if ENDS_SENTENCE.match(source) and not ENDS_SENTENCE.match(target) and marks_sentence_ends(language):
        return CUT_SHORT
    inner = len(_INNER_STOP.findall(source))
    return FEWER_SENTENCES if inner and len(_STOP.findall(target)) <= inner else TOO_SHORT


def _untranslated(source: str, target: str, languages: tuple[str, str]) -> bool:
    """Nearly all its words are copies, and more than names; or most are known to be the source language's."""
    words = _WORD.findall(target)
    copied = [word for word in words if word in source]
    ordinary = "".join(word for word in copied if not word[0].isupper())
    if size("".join(copied)) > 0.9 * size("".join(words)) and size(ordinary) >= 16:
        return True
    if 2 * size(UNSPACED.sub("", target)) < size(target):  # Its own words cannot be counted.
        return False
    return all(map(is_listed, languages)) and 2 * telltale_words(words, *languages) > len(words)
