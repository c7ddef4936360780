"""What can be wrong with a translation, judged with no reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import regex

from tolka.engine.search import Hypothesis
from tolka.languages.frequencies import is_listed, telltale_words
from tolka.languages.scripts import SYLLABIC
from tolka.pipeline.numerals import changed_numbers
from tolka_models.bundle import Invention
from tolka_models.tokenizer import UNKNOWN_MARK


class FaultKind(Enum):
    """Worst first. The value is the warning."""

    SPAN = "the model lost or repeated protected text"
    EMPTY = "the model wrote no word"
    LOOP = "the translation repeats itself"
    INVENTED = "the model wrote text that is not in the source"
    NUMBER = "a number is missing or changed"
    DROPPED = "the translation is short for its source, and may lack a part"
    UNTRANSLATED = "it seems not to be translated"
    LETTER = "a character that the model cannot write is missing"
    TAG = "a tag has no words to hold"

    @property
    def label(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    detail: str = ""


def cost(faults: Sequence[Fault]) -> list[int]:
    """Lower is better: any number of lesser faults is better than one worse."""
    return [sum(fault.kind is kind for fault in faults) for kind in FaultKind]


_WORD = regex.compile(r"\p{L}{2,}")
_INNER_STOP = regex.compile(r"(?:\b\p{Ll}{3,}\.|[?!]) +\p{Lu}")  # As within a quotation. Models like to stop there.
# A phrase twice, unless it is as short as "nous nous"; or anything three times.
_REPEAT = regex.compile(r"\b(\p{L}.{4,80}?)(?:\W+\1\b)+|(\p{L}.{1,20}?)(?:\W*\2){2,}")


def faults(source: str, target: str, languages: tuple[str, str]) -> Iterator[Fault]:
    if not any(map(str.isalnum, target)):
        yield Fault(FaultKind.EMPTY)
    repeated = _repeated(target)
    if repeated > min(len(target) / 5, 24) and repeated > 2 * _repeated(source):
        yield Fault(FaultKind.LOOP)
    ours, theirs = _size(source), _size(target)
    if theirs > 2 * ours + 16:
        yield Fault(FaultKind.INVENTED)
    if theirs < (0.85 if _INNER_STOP.search(source) else 0.65) * ours - 10:
        yield Fault(FaultKind.DROPPED)
    for number in changed_numbers(source, target, languages):
        yield Fault(FaultKind.NUMBER, number)
    if _untranslated(source, target, languages):
        yield Fault(FaultKind.UNTRANSLATED)
    if UNKNOWN_MARK in target:
        yield Fault(FaultKind.LETTER)


def doubtful(hypothesis: Hypothesis, length_penalty: float, invention: Invention) -> bool:
    """Whether the model was so unsure that its attention is worth a look."""
    return bool(hypothesis.score * (len(hypothesis.tokens) + 1) ** (length_penalty - 1) < invention.log_probability)


def ignores_source(hypothesis: Hypothesis, source_tokens: int, invention: Invention) -> bool:
    """A model that invents a text looks at its prefix and the end token, not at the `source_tokens` between them."""
    alignment = hypothesis.alignment
    return alignment is not None and bool(
        alignment[:, -1 - source_tokens : -1].sum() < invention.attention * alignment.sum()
    )


def _size(text: str) -> int:
    return len(text) + 2 * len(SYLLABIC.findall(text))


def _repeated(text: str) -> int:
    """How many characters repeat what stands just before them."""
    return sum(len(match[0]) - len(match[1] or match[2]) for match in _REPEAT.finditer(text.casefold()))


def _untranslated(source: str, target: str, languages: tuple[str, str]) -> bool:
    words = _WORD.findall(target)
    if not all(map(is_listed, languages)):  # With no word lists, only a copy shows.
        return words == _WORD.findall(source) and sum(map(str.islower, words)) >= 4
    return 2 * telltale_words(words, *languages) > len(words)
