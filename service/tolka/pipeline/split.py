"""A passage taken apart into sentences, and put together from their translations."""

from collections.abc import Sequence
from dataclasses import replace

from tolka.languages.scripts import spaces_sentences
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.masked import Masked
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.passage import Passage
from tolka.pipeline.protect import protect
from tolka.pipeline.request import Translation
from tolka.pipeline.sentences import Outcome


class SplitPassage:
    """Its sentences are counted before they are cut out, so that too many can be refused cheaply."""

    def __init__(self, passage: Passage, pair: ModelPair, glossary: Glossary | None) -> None:
        self._write, self._languages = passage.write, pair.languages
        self._masked = protect(Masked.of(passage.items), pair.alphabet, glossary)
        self._ranges = pair.sentences(self._masked.text, passage.ends)
        self.count = len(self._ranges)

    def cut(self) -> list[Masked]:
        """The sentences."""
        parts = self._masked.cut(self._ranges)
        self._gaps = gaps = parts[::2]
        del self._masked, self._ranges  # Thousands of passages may wait in a queue.
        # Where sentences touch in the source, as in Chinese, the target may need a space between them.
        if self.count > 1 and not spaces_sentences(self._languages[0]) and spaces_sentences(self._languages[1]):
            gaps[1:-1] = [replace(gap, text=gap.text or " ") for gap in gaps[1:-1]]
        return parts[1::2]

    def joined(self, outcomes: Sequence[Outcome]) -> Translation:
        """Takes an outcome for each sentence. Alternative k is every sentence's k-th version."""
        gaps, versions = self._gaps, []
        for rank in range(max((len(outcome.versions) for outcome in outcomes), default=1)):
            versions.append(items := gaps[0].items())
            for outcome, gap in zip(outcomes, gaps[1:], strict=True):
                items += [*outcome.versions[min(rank, len(outcome.versions) - 1)], *gap.items()]
        best, *alternatives = dict.fromkeys(map(self._write, versions))
        return Translation(
            text=best,
            alternatives=tuple(alternatives),
            warnings=tuple(warning for outcome in outcomes for warning in outcome.warnings()),
            repairs=tuple(kind.label for outcome in outcomes for kind in outcome.repaired),
            faults=tuple(fault.kind.label for outcome in outcomes for fault, _ in outcome.faults),
            items=versions[0],
        )
