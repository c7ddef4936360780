"""Score a bundle through the engine that serves it."""

import logging
import statistics
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sacrebleu import BLEU, CHRF

from tolka import Translator
from tolka.languages.scripts import UNSPACED_SCRIPTS
from tolka_models.bundle import Bundle, Model
from tolka_models.languages import script_of
from tolka_train.corpus import Corpus

log = logging.getLogger("tolka")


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


def bleu_for(language: str) -> BLEU:
    """With sacreBLEU's tokenizer for Chinese, and by character for the other scripts that space no words."""
    script = script_of(language)
    return BLEU(tokenize="zh" if script in ("Hans", "Hant") else "char" if script in UNSPACED_SCRIPTS else "13a")


def evaluate(translator: Translator, corpus: Corpus, beam: int | None = None, lines: int | None = None) -> Scores:
    sources, references = zip(*corpus.spread(lines), strict=True)
    start = time.perf_counter()
    results = translator.translate(sources, corpus.pair.source, corpus.pair.target, beam)
    seconds = time.perf_counter() - start
    texts, bleu = [result.text for result in results], bleu_for(corpus.pair.target)
    return Scores(
        corpus=corpus.name,
        lines=len(texts),
        bleu=round(bleu.corpus_score(texts, [references]).score, 2),
        chrf=round(CHRF().corpus_score(texts, [references]).score, 2),
        sentences_per_second=round(len(texts) / seconds, 1),
        signature=str(bleu.get_signature()),
    )


def dev_bleu(model: Model, corpora: Sequence[Corpus], lines: int, scratch: Path) -> float:
    """Mean greedy BLEU of a model in training, exported and run in int8 as it will be served, with no repairs."""
    with TemporaryDirectory(dir=scratch) as folder:
        model.write(Path(folder))
        with Translator(folder, device="cpu", home=folder, repair=False) as translator:
            return round(statistics.mean(evaluate(translator, corpus, 1, lines).bleu for corpus in corpora), 2)


def measure(label: str, bundle: Bundle, corpora: Sequence[Corpus], lines: int, scratch: Path) -> dict[str, Any]:
    """A bundle's size, and its scores with default settings."""
    with Translator(bundle.folder, home=scratch) as translator:
        scores = [evaluate(translator, corpus, lines=lines) for corpus in corpora]
    for score in scores:
        log.info("%s (%.1f MB), on %s", label, bundle.size() / 1e6, score)
    return {
        "bytes": bundle.size(),
        "embedding_bytes": bundle.embedding_size(),
        "embedding_parameters": bundle.description.spec.embedding_parameters(),
        "output_flops": bundle.description.spec.output_flops(),
        "dev": [asdict(score) for score in scores],
    }
