"""Models beside their controls: quality, faithfulness and speed, with no repairs by the text layer."""

import re
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

import click
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from tolka import Translator
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora

Pairs = Sequence[tuple[list[str], list[str]]]  # A translation's words and its reference's.
ROUNDS = 3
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
    right = sum(sum(map(str.__eq__, ours[::order][:EDGE], reference[::order])) for ours, reference in pairs)
    return 100 * right / sum(len(reference[:EDGE]) for _, reference in pairs)


def describe(texts: Sequence[str], references: Sequence[str]) -> list[str]:
    pairs = sorted(zip(map(words, texts), map(words, references), strict=True), key=lambda pair: len(pair[1]))
    halves = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    return [
        *(f"{metric().corpus_score(texts, [references]).score:.2f}" for metric in (BLEU, CHRF)),
        *(" / ".join(f"{count(half):.1f}" for half in halves) for count in (dropped, repeated)),
        *(f"{edge_accuracy(pairs, order):.1f}" for order in (1, -1)),
    ]


def gain(control: Sequence[str], texts: Sequence[str], references: Sequence[str]) -> str:
    """In BLEU, with its p-value by 1,000 paired bootstrap samples."""
    test = PairedTest([("control", control), ("model", texts)], {"BLEU": BLEU()}, [references], "bs", n_samples=1000)
    theirs, ours = test()[1]["BLEU"]
    return f"{ours.score - theirs.score:+.2f} (p = {ours.p_value:.2f})"


@click.command()
@click.option("--test", required=True, help="The corpus's prefix.")
@click.option("--from", "source", default="en")
@click.option("--to", "target", default="de")
@click.option("--pair", "pairs", nargs=2, multiple=True, required=True, help="A control and a model. May repeat.")
@click.option("--beam", default=4)
def main(test: str, source: str, target: str, pairs: Sequence[tuple[str, str]], beam: int) -> None:
    """Print a Markdown table. The models take turns, and each one's speed is its median."""
    (corpus,) = find_corpora([test], [Pair(source=source, target=target)])
    texts, references = zip(*corpus, strict=True)
    controls = {model: control for control, model in pairs}
    seconds: dict[str, list[float]] = {model: [] for pair in pairs for model in pair}
    outputs, names = {}, {}
    with ExitStack() as stack:
        translators = {model: stack.enter_context(Translator(model, repair=False)) for model in seconds}
        for model, translator in [*translators.items()] * ROUNDS:
            start = time.perf_counter()
            outputs[model] = [result.text for result in translator.translate(texts, source, target, beam)]
            seconds[model].append(time.perf_counter() - start)
            (names[model],) = translator.models
    print("| Model | BLEU | chrF | Dropped | Repeated | First four | Last four | Sentences/s | Over its control |")
    print("|---|" + "---:|" * 8)
    for model, times in seconds.items():
        speed = f"{len(texts) / statistics.median(times):.0f}"
        over = gain(outputs[controls[model]], outputs[model], references) if model in controls else ""
        print("| " + " | ".join([names[model], *describe(outputs[model], references), speed, over]) + " |")


if __name__ == "__main__":
    main()
