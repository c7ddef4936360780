"""Models beside their controls: quality, faithfulness and speed, with no repairs by the text layer."""

import math
import re
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import click
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from tolka import Translator
from tolka_models.store import Store
from tolka_models.tokenizer import Pair
from tolka_train.corpus import Corpus, find_corpora

Pairs = Sequence[tuple[list[str], list[str]]]  # A translation's words and its reference's.
EDGE = 4


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def dropped(pairs: Pairs) -> float:
    """The percentage of the references' words that their translations lack."""
    lacking = sum((Counter(reference) - Counter(ours)).total() for ours, reference in pairs)
    return 100 * lacking / sum(len(reference) for _, reference in pairs)


def repeated(pairs: Pairs) -> float:
    """The percentage of words that are a second or later use, beyond those that the reference has."""
    surplus = sum((Counter(ours) - (Counter(reference) | Counter(set(ours)))).total() for ours, reference in pairs)
    return 100 * surplus / sum(len(ours) for ours, _ in pairs)


def edge_accuracy(pairs: Pairs, order: int) -> float:
    """The percentage of the references' first four words, or with order −1 their last, that are in the same place."""
    right = sum(
        sum(map(str.__eq__, ours[::order][:EDGE], reference[::order], strict=False)) for ours, reference in pairs
    )
    return 100 * right / sum(len(reference[:EDGE]) for _, reference in pairs)


def describe(texts: Sequence[str], references: Sequence[str]) -> list[str]:
    pairs = list(zip(map(words, texts), map(words, references), strict=True))
    return [
        *(f"{metric().corpus_score(texts, [references]).score:.2f}" for metric in (BLEU, CHRF)),
        *(f"{count(pairs):.1f}" for count in (dropped, repeated)),
        *(f"{edge_accuracy(pairs, order):.1f}" for order in (1, -1)),
    ]


def gain(control: Sequence[str], texts: Sequence[str], references: Sequence[str]) -> str:
    """In BLEU, with its p-value by 1,000 paired bootstrap samples."""
    test = PairedTest([("control", control), ("model", texts)], {"BLEU": BLEU()}, [references], "bs", n_samples=1000)
    theirs, ours = test()[1]["BLEU"]
    return f"{ours.score - theirs.score:+.2f} (p = {ours.p_value:.2f})"


def table(corpus: Corpus, pairs: Sequence[tuple[str, str]], beam: int, equal_rows: bool, rounds: int) -> None:
    texts, references = zip(*corpus, strict=True)
    controls = {model: control for control, model in pairs}
    seconds: dict[str, list[float]] = {model: [] for pair in pairs for model in pair}
    outputs, specs = {}, {model: Store().open(model).description.spec for model in seconds}
    with ExitStack() as stack:
        translators = {model: stack.enter_context(Translator(model, repair=False)) for model in seconds}
        for model, translator in [*translators.items()] * rounds:
            start, rows = time.perf_counter(), beam * (specs[model].directions if equal_rows else 1)
            outputs[model] = [result.text for result in translator.translate(texts, *corpus.pair.languages, rows)]
            seconds[model].append(time.perf_counter() - start)
    columns = "Parameters | BLEU | chrF | Dropped | Repeated | First four | Last four | Sentences/s | Over its control"
    print(f"| {corpus.name} | {columns} |\n|---|" + "---:|" * 9)
    for model, times in seconds.items():
        size, speed = sum(math.prod(shape) for _, shape in specs[model].shapes()), len(texts) / statistics.median(times)
        over = gain(outputs[controls[model]], outputs[model], references) if model in controls else ""
        print(
            "| " + " | ".join([model, f"{size:,}", *describe(outputs[model], references), f"{speed:.0f}", over]) + " |"
        )


@click.command()
@click.option("--test", "prefixes", multiple=True, required=True, help="A corpus's prefix. May repeat.")
@click.option("--from", "source", default="en")
@click.option("--to", "target", default="de")
@click.option("--pair", "pairs", nargs=2, multiple=True, required=True, help="A control and a model. May repeat.")
@click.option("--beam", default=4)
@click.option("--equal-rows", is_flag=True, help="Each direction has the whole beam.")
@click.option("--rounds", default=3)
def main(prefixes: Sequence[str], source: str, target: str, **options: Any) -> None:
    """Print a Markdown table for each corpus. The models take turns, and each one's speed is its median."""
    for corpus in find_corpora(prefixes, [Pair(source=source, target=target)]):
        table(corpus, **options)


if __name__ == "__main__":
    main()
