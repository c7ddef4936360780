"""One text on its way through a model: to sentences, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from tolka.text.detection import Detection
from tolka.text.glossary import Glossary
from tolka.text.inline import Item, Passage
from tolka.text.masked import Masked
from tolka.text.protect import protect
from tolka.text.sentences import Outcome, Sentences

UNSPACED_LANGUAGES = ("zh", "ja", "yue")


@dataclass(frozen=True)
class Translation:
    """`warnings` describe the damage that is left in `text`. `repairs` has the kind of each fault that was mended."""

    text: str
    alternatives: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # The kind of each warning.
    detected: Detection | None = None  # The source language, if it was not stated.
    items: Sequence[Item] = field(default=(), repr=False, compare=False)  # `text`, before its format wrote it.

    def after(self, first: "Translation") -> "Translation":
        """As the second half of a translation through another language."""
        return replace(
            self,
            warnings=first.warnings + self.warnings,
            repairs=first.repairs + self.repairs,
            faults=first.faults + self.faults,
        )


class Draft:
    def __init__(self, passage: Passage, sentences: Sentences, glossary: Glossary | None) -> None:
        masked = protect(Masked.of(passage.items), sentences.route.alphabet, glossary)
        parts = masked.cut(sentences.route.sentences(masked.text, passage.ends))
        self._write, self._gaps = passage.write, parts[::2]
        # Where sentences touch in the source, as in Chinese, the target may need a space between them.
        source, target = (code.partition("-")[0] in UNSPACED_LANGUAGES for code in sentences.route.languages)
        for index in range(1, len(self._gaps) - 1) if source and not target else ():
            self._gaps[index] = replace(self._gaps[index], text=self._gaps[index].text or " ")
        self.routines = [sentences.translate(part) for part in parts[1::2]]

    def complete(self, results: Iterator[Outcome]) -> Translation:
        """Take this text's outcomes off `results`. Alternative k is every sentence's k-th version."""
        outcomes = list(islice(results, len(self.routines)))
        versions = []
        for rank in range(max((len(outcome.versions) for outcome in outcomes), default=1)):
            versions.append(items := self._gaps[0].items())
            for outcome, gap in zip(outcomes, self._gaps[1:], strict=True):
                items += [*outcome.versions[min(rank, len(outcome.versions) - 1)], *gap.items()]
        best, *alternatives = dict.fromkeys(map(self._write, versions))
        return Translation(
            text=best,
            alternatives=tuple(alternatives),
            warnings=tuple(warning for outcome in outcomes for warning in outcome.warnings()),
            repairs=tuple(harm.name.lower() for outcome in outcomes for harm in outcome.repaired),
            faults=tuple(fault.harm.name.lower() for outcome in outcomes for fault, _ in outcome.faults),
            items=versions[0],
        )
