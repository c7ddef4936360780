"""How many of the worst tenth of translations, by chrF, are among the least confident quarter."""

import click
import numpy as np
from sacrebleu import CHRF

from tolka import Translator
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora


@click.command(help=__doc__)
@click.argument("prefix")
@click.option("--from", "source", default="en")
@click.option("--to", "target", default="de")
@click.option("--model")
def main(prefix: str, source: str, target: str, model: str | None) -> None:
    (corpus,) = find_corpora([prefix], [Pair(source=source, target=target)])
    sources, references = zip(*corpus, strict=True)
    with Translator(model) as translator:
        results = translator.translate(sources, source, target)
    scores = [CHRF().sentence_score(each.text, [own]).score for each, own in zip(results, references, strict=True)]
    worst = np.argsort(scores, kind="stable")[: len(scores) // 10]
    unsure = np.argsort([each.confidence for each in results], kind="stable")[: len(scores) // 4]
    print(f"{corpus.name}: {np.isin(worst, unsure).mean():.1%} of {len(worst)}")


if __name__ == "__main__":
    main()
