"""Score a bundle through the engine that serves it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from sacrebleu import BLEU, CHRF

from tolka import InputError, Translator
from tolka_train.corpus import Corpus


@dataclass(frozen=True)
class Scores:
    corpus: str
    lines: int
    bleu: float
    chrf: float
    sentences_per_second: float
    signature: str

    def __str__(self) -> str:
        return (
            f"{self.corpus}: BLEU {self.bleu:.2f}  chrF {self.chrf:.2f}  "
            f"{self.sentences_per_second:.1f} sentences/s  ({self.lines} lines, {self.signature})"
        )


def sample(corpus: Corpus, lines: int | None) -> Sequence[tuple[str, str]]:
    """All pairs, or at most `lines` of them, evenly spread."""
    total = sum(1 for _ in corpus)
    if not total:
        raise InputError(f"{corpus.files[-1]} is empty")
    return list(islice(corpus, 0, None, -(-total // (lines or total))))


def evaluate(translator: Translator, corpus: Corpus, beam: int | None = None, lines: int | None = None) -> Scores:
    sources, references = zip(*sample(corpus, lines), strict=True)
    start = time.perf_counter()
    results = translator.translate(sources, corpus.pair.source, corpus.pair.target, beam)
    seconds = time.perf_counter() - start
    texts, bleu = [result.text for result in results], BLEU()
    return Scores(
        corpus=corpus.name,
        lines=len(texts),
        bleu=round(bleu.corpus_score(texts, [references]).score, 2),
        chrf=round(CHRF().corpus_score(texts, [references]).score, 2),
        sentences_per_second=round(len(texts) / seconds, 1),
        signature=str(bleu.get_signature()),
    )
