"""Partner streams for bidirectional training.

With the reference in both directions, each would find its next word in the other once they pass the middle.
So a reference's partner is always the model's own translation in the other direction.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import batched
from pathlib import Path

from tqdm import tqdm

from tolka import Translator
from tolka_models.bundle import Bundle
from tolka_train.corpus import Corpus
from tolka_train.examples import Examples
from tolka_train.recipe import PartnersStage

KINDS = ("reference", "forward", "backward")
CHUNK = 4096  # Sentences in the engine at a time.


def decoded_corpora(folder: Path, corpora: Sequence[Corpus]) -> list[Corpus]:
    """The references that `decode` writes, numbered as `corpora` are."""
    return [
        Corpus(corpus.pair, tuple(folder / f"{number}-{KINDS[0]}.{side}" for side in corpus.pair.languages))
        for number, corpus in enumerate(corpora, 1)
    ]


def decode(
    translator: Translator,
    bundle: Bundle,
    corpora: Sequence[Corpus],
    stage: PartnersStage,
    max_tokens: int,
    folder: Path,
) -> None:
    """Write aligned corpora of references, forward translations and backward ones, all in reading order."""
    for corpus, references in zip(corpora, decoded_corpora(folder, corpora), strict=True):
        outputs = [_sibling(references, kind) for kind in KINDS]
        pairs = tqdm(corpus.spread(stage.sentences), corpus.name, unit=" pairs")
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("w", encoding="utf-8")) for each in outputs for path in each.files]
            for chunk in batched(pairs, CHUNK, strict=False):
                for source, *targets in _translate(translator, bundle, corpus, chunk, stage.beam, max_tokens):
                    lines = (line for target in targets for line in (source, target))
                    for file, line in zip(files, lines, strict=True):
                        print(*line.split(), file=file)


def _translate(
    translator: Translator, bundle: Bundle, corpus: Corpus, pairs: Sequence[tuple[str, str]], beam: int, max_tokens: int
) -> Iterator[tuple[str, ...]]:
    """Each usable pair, with its forward and its backward translation."""
    tokenizer = bundle.tokenizer()
    unpruned = {"beam": 2 * beam, "margin": None, "length_penalty": 1.0, "max_target_tokens": max_tokens}
    search = bundle.description.search.model_copy(update=unpruned)
    pairs = [pair for pair in pairs if 0 < len(tokenizer.encode(pair[0])) <= max_tokens]
    results = translator.decode([source for source, _ in pairs], *corpus.pair.languages, search, verbatim=True)
    for pair, result in zip(pairs, results, strict=True):
        hypotheses = sorted(result.sentences[0].hypotheses, key=lambda hypothesis: hypothesis.backward)
        yield *pair, *(tokenizer.decode(hypothesis.tokens) for hypothesis in hypotheses)


class PartneredExamples(Examples):
    """Two examples for each decoded pair: the reference forward, and the reference backward."""

    def texts(self, corpus: Corpus) -> Iterator[tuple[str, ...]]:
        forwards, backwards = (_sibling(corpus, kind) for kind in KINDS[1:])
        for (source, reference), (_, forward), (_, backward) in zip(corpus, forwards, backwards, strict=True):
            yield source, reference, backward
            yield source, forward, reference


def _sibling(corpus: Corpus, kind: str) -> Corpus:
    return Corpus(corpus.pair, tuple(path.with_name(path.name.replace(KINDS[0], kind)) for path in corpus.files))
