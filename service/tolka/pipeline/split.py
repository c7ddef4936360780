"""A passage taken apart into sentences, and put together from their translations."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tolka.languages.lengths import size
from tolka.pipeline.checks import Fault, FaultKind
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.masked import Masked
from tolka.pipeline.memory import is_carried, unpacked
from tolka.pipeline.notation import Notation
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.passage import Item, Kind, Passage, Tag, plain
from tolka.pipeline.patterns import unprotected
from tolka.pipeline.protect import protect
from tolka.pipeline.request import Translation
from tolka.pipeline.seams import sewn
from tolka.pipeline.sentences import Outcome
from tolka.pipeline.wrapping import rewrapped

FOREIGN_LETTERS = 16  # So many between two sentences, in a script that the model lacks, are more than a name.

Recall = Callable[[Sequence[Item]], list[Item] | None]


class SplitPassage:
    """Its sentences are counted before they are cut out, so that too many can be refused cheaply."""

    def __init__(self, passage: Passage, pair: ModelPair, glossary: Glossary | None) -> None:
        self._write, self._languages = passage.write, pair.languages
        self._carries = any(map(is_carried, passage.items))
        self._notation = Notation(passage, pair.languages)
        self._masked = protect(Masked.of(self._notation.items), pair.alphabet, glossary, pair.pair.source)
        self._ranges = pair.sentences(self._masked.text, passage.ends)
        self._wraps: dict[int, list[tuple[float, Tag]]] = {}  # By sentence, each with how far into it it stood.
        self._known: dict[int, Outcome] = {}
        self.count = len(self._ranges)

    def cut(self, recall: Recall | None = None) -> list[Masked]:
        """The sentences, but for those that `recall` has a translation of."""
        parts = self._masked.cut(self._ranges)
        self._gaps, sentences = parts[::2], parts[1::2]
        del self._masked, self._ranges  # Thousands of passages may wait in a queue.
        for index, each in enumerate(sentences):
            if wraps := [
                (placed.at / len(each.text), placed.tag) for placed in each.tags if placed.tag.kind is Kind.WRAP
            ]:
                self._wraps[index] = wraps
                sentences[index] = replace(each, tags=[own for own in each.tags if own.tag.kind is not Kind.WRAP])
        for index, each in enumerate(sentences if recall else ()):
            if recall and (known := recall(each.items(as_written=True))):
                self._known[index] = Outcome([known])
        self.count -= len(self._known)
        return [each for index, each in enumerate(sentences) if index not in self._known]

    def joined(self, outcomes: Sequence[Outcome]) -> Translation:
        """Takes an outcome for each sentence. Alternative k is every sentence's k-th version."""
        if self._known:
            rest = iter(outcomes)
            outcomes = [self._known.get(index) or next(rest) for index in range(len(self._gaps) - 1)]
        ranks = range(max((len(outcome.versions) for outcome in outcomes), default=1))
        versions = [self._notation.restored(self._version(outcomes, rank)) for rank in ranks]
        if self._carries:
            versions = [*map(unpacked, versions)]
        best, *alternatives = dict.fromkeys(map(self._write, versions))
        kept = Outcome([], [(Fault(FaultKind.FOREIGN), gap) for gap in self._gaps if gap.masks and _is_foreign(gap)])
        return Translation(
            text=best,
            alternatives=tuple(alternatives),
            warnings=tuple(warning for outcome in (*outcomes, kept) for warning in outcome.warnings()),
            repairs=tuple(kind.value for outcome in outcomes for kind in outcome.repaired),
            faults=tuple(fault.kind.value for outcome in (*outcomes, kept) for fault, _ in outcome.faults),
            confidence=round(min(outcome.confidence for outcome in (*outcomes, kept)), 3),
            items=versions[0],
        )

    def _version(self, outcomes: Sequence[Outcome], rank: int) -> list[Item]:
        parts = [self._gaps[0].items()]
        for index, (outcome, gap) in enumerate(zip(outcomes, self._gaps[1:], strict=True)):
            items = outcome.versions[min(rank, len(outcome.versions) - 1)]
            parts += [rewrapped(items, self._wraps[index]) if index in self._wraps else items, gap.items()]
        return sewn(parts, self._languages)


def _is_foreign(gap: Masked) -> bool:
    text = unprotected(" ".join(plain(mask.items) for mask in gap.masks.values() if not mask.term))
    return size("".join(letter for letter in text if letter.isalpha() and letter > "\u036f")) >= FOREIGN_LETTERS
