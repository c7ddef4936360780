"""A passage taken apart into sentences, and put together from their translations."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tolka.languages.lengths import size
from tolka.pipeline.casing import formatted_like
from tolka.pipeline.checks import Fault, FaultKind
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.masked import Masked
from tolka.pipeline.memory import is_carried, unpacked
from tolka.pipeline.notation import Notation
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.passage import Item, Kind, Passage, Tag, plain
from tolka.pipeline.patterns import unprotected
from tolka.pipeline.protect import protect
from tolka.pipeline.request import Sentence, Translation
from tolka.pipeline.seams import sewn
from tolka.pipeline.sentences import Outcome
from tolka.pipeline.wrapping import rewrapped

FOREIGN_LETTERS = 16  # So many between two sentences, in a script that the model lacks, are more than a name.

_EDGE = Tag(Kind.MARK, "")

Recall = Callable[[Sequence[Item]], list[Item] | None]


class SplitPassage:
    """Its sentences are counted before they are cut out, so that too many can be refused cheaply."""

    def __init__(self, passage: Passage, pair: ModelPair, glossary: Glossary | None, by_sentence: bool = False) -> None:
        self._write, self._languages, self._tokenizer = passage.write, pair.languages, pair.tokenizer
        self._by_sentence, self._keeps_formatting = by_sentence, passage.keeps_formatting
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
        needs_sources = self._by_sentence or self._keeps_formatting
        self._sources = [each.items(as_written=True) for each in sentences] if needs_sources else []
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
        versions = [self._restored(self._version(outcomes, rank)) for rank in ranks]
        best, *alternatives = dict.fromkeys(map(self._write, versions))
        kept = Outcome([], [fault for gap in self._gaps if gap.masks for fault in _faults(gap)])
        return Translation(
            text=best,
            alternatives=tuple(alternatives),
            warnings=tuple(warning for outcome in (*outcomes, kept) for warning in outcome.warnings()),
            repairs=tuple(kind.value for outcome in outcomes for kind in outcome.repaired),
            faults=tuple(fault.kind.value for outcome in (*outcomes, kept) for fault, _ in outcome.faults),
            confidence=round(min(outcome.confidence for outcome in (*outcomes, kept)), 3),
            items=versions[0],
            sentences=self._sentences(outcomes, best) if self._by_sentence else (),
        )

    def _version(self, outcomes: Sequence[Outcome], rank: int) -> list[list[Item]]:
        sentences = []
        for index, outcome in enumerate(outcomes):
            items = outcome.versions[min(rank, len(outcome.versions) - 1)]
            if self._keeps_formatting:
                items = formatted_like(plain(self._sources[index]), items, self._tokenizer, self._languages[1])
            sentences.append(rewrapped(items, self._wraps[index]) if index in self._wraps else items)
        return sentences

    def _restored(self, sentences: Sequence[Sequence[Item]]) -> Sequence[Item]:
        parts: list[Sequence[Item]] = [self._gaps[0].items()]
        for sentence, gap in zip(sentences, self._gaps[1:], strict=True):
            parts += [sentence, gap.items()]
        items = self._notation.restored(sewn(parts, self._languages))
        return unpacked(items) if self._carries else items

    def _texts(self, sentences: Sequence[Sequence[Item]]) -> list[str]:
        """Of a gap, a sentence, a gap and so on, as they stand in the result."""
        parts: list[list[Item]] = [[]]
        for item in self._restored([[_EDGE, *sentence, _EDGE] for sentence in sentences]):
            parts.append([]) if item is _EDGE else parts[-1].append(item)
        return [*map(plain, parts)]

    def _sentences(self, outcomes: Sequence[Outcome], whole: str) -> list[Sentence]:
        """None if a notation, such as an ICU plural, does not keep them apart."""
        texts, sources = self._texts(self._version(outcomes, 0)), self._texts(self._sources)
        if "".join(texts) != whole or not len(texts) == len(sources) == 2 * len(outcomes) + 1:
            return []
        parts = []
        for index, text in enumerate(texts):
            outcome = outcomes[index // 2] if index % 2 else Outcome([], _faults(self._gaps[index // 2]))
            warnings = tuple(str(fault) for fault, _ in outcome.faults)
            parts.append(Sentence(text, sources[index].strip() * (index % 2), round(outcome.confidence, 3), warnings))
        return parts


def _faults(gap: Masked) -> list[tuple[Fault, Masked]]:
    text = unprotected(" ".join(plain(mask.items) for mask in gap.masks.values() if not mask.term))
    letters = size("".join(letter for letter in text if letter.isalpha() and letter > "\u036f"))
    return [(Fault(FaultKind.FOREIGN), gap)] * (letters >= FOREIGN_LETTERS)
