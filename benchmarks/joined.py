"""Write a corpus of long sentences, each joined of several lines of another."""

from pathlib import Path

import click

from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora


@click.command(help=__doc__)
@click.argument("prefix")
@click.argument("out")
@click.option("--lines", default=3, help="In each sentence.")
@click.option("--every", default=1, help="A sentence begins at every so many lines.")
def main(prefix: str, out: str, lines: int, every: int) -> None:
    (corpus,) = find_corpora([prefix], [Pair(source="en", target="de")])
    for language, texts in zip(corpus.pair.languages, zip(*corpus, strict=True), strict=True):
        runs = (texts[first : first + lines] for first in range(0, len(texts) - lines + 1, every))
        joined = ("; ".join([*(text.rstrip(". ") for text in run[:-1]), run[-1]]) + "\n" for run in runs)
        Path(f"{out}.{language}").write_text("".join(joined), "utf-8")


if __name__ == "__main__":
    main()
