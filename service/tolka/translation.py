"""One text on its way through a model: to tasks, and back from hypotheses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tolka.engine.search import Hypothesis, Task
from tolka.text.segments import Segment, join, split
from tolka.text.unknowns import restore_unknowns
from tolka_models.bundle import SearchDefaults
from tolka_models.tokenizer import UNKNOWN_MARK, Pair, Tokenizer


@dataclass(frozen=True)
class Translation:
    """`warnings` describe damage in `text`, each naming the characters of the source that it concerns."""

    text: str
    alternatives: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Draft:
    def __init__(self, text: str, pair: Pair, tokenizer: Tokenizer, search: SearchDefaults, n_best: int) -> None:
        self._text = text
        self._tokenizer = tokenizer
        self._n_best = n_best
        self._segments = split(text, pair.source, tokenizer.encode, search.max_source_tokens)
        self.tasks = [
            Task(
                source=tokenizer.source(segment.tokens, pair),
                max_length=search.length_limit(len(segment.tokens)),
                beam=max(search.beam, n_best),
                n_best=n_best,
                margin=search.margin or math.inf,
                length_penalty=search.length_penalty,
            )
            for segment in self._segments
        ]

    def complete(self, results: Iterator[list[Hypothesis]]) -> Translation:
        """Take this text's results off `results`. Alternative k is every sentence's k-th hypothesis."""
        choices: list[list[str]] = []
        warnings: list[str] = []
        for segment, hypotheses in zip(self._segments, results, strict=False):
            source = self._text[segment.start : segment.end]
            runs = self._tokenizer.unknown_runs(source) if self._tokenizer.unknown in segment.tokens else []
            texts = list(dict.fromkeys(self._tokenizer.decode(hypothesis.tokens).strip() for hypothesis in hypotheses))
            choices.append([restore_unknowns(text, runs) or source for text in texts[: self._n_best]])
            warnings += _damage(segment, hypotheses[0], restore_unknowns(texts[0], runs), runs)
        versions = dict.fromkeys(
            join(self._text, self._segments, [texts[min(rank, len(texts) - 1)] for texts in choices])
            for rank in range(max(map(len, choices), default=1))
        )
        best, *alternatives = versions
        return Translation(best, tuple(alternatives), tuple(warnings))


def _damage(segment: Segment, hypothesis: Hypothesis, text: str, runs: Sequence[str]) -> Iterator[str]:
    place = f"characters {segment.start + 1}–{segment.end}"
    if hypothesis.truncated:
        yield f"{place}: the translation reached its length limit, and may repeat itself or be incomplete"
    if not text:
        yield f"{place}: left untranslated, because the model wrote nothing"
    elif lost := [run for run in runs if run not in text]:
        yield f"{place}: the translation lacks {' '.join(lost)}, which the model cannot write"
    elif UNKNOWN_MARK in text:
        yield f"{place}: {UNKNOWN_MARK} stands for a character that the model cannot write"
