"""A model as `tolka pull` installs it, beside the same model dense: BLEU and speed, taking turns."""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack

import click
from sacrebleu import corpus_bleu

from tolka import Translator
from tolka.registry.builder import log_to_stderr
from tolka.registry.install import InstallOptions, install
from tolka_models.store import Store
from tolka_train.corpus import find_corpora

TURN = 500  # Lines.


@click.command()
@click.argument("model")
@click.option("--test", "prefixes", multiple=True, required=True, help="A corpus's prefix. May repeat.")
@click.option("--lines", type=int, help="Evenly spread.")
@click.option("--beam", type=int)
def main(model: str, prefixes: Sequence[str], lines: int | None, beam: int | None) -> None:
    """Print Markdown rows: model, text, lines, BLEU dense and with PVQ, lines/s dense and with PVQ."""
    log_to_stderr()
    with ExitStack() as stack:
        translators = []
        for dense in (True, False):
            store = Store(home := stack.enter_context(tempfile.TemporaryDirectory()))
            bundle = install(store.source(model), None, InstallOptions(dense), store)
            translators.append(stack.enter_context(Translator(bundle.folder, home=home)))
        for corpus in find_corpora(prefixes, bundle.description.pairs):
            texts, references = zip(*corpus.spread(lines), strict=True)
            results, seconds = defaultdict[Translator, list[str]](list), Counter[Translator]()
            for first in range(0, len(texts), TURN):
                for translator in translators:
                    start = time.perf_counter()
                    own = translator.translate(texts[first : first + TURN], *corpus.pair.languages, beam)
                    seconds[translator] += time.perf_counter() - start
                    results[translator] += [result.text for result in own]
            figures = [f"{corpus_bleu(results[each], [references]).score:.2f}" for each in translators]
            figures += [f"{len(texts) / seconds[each]:.0f}" for each in translators]
            print(f"| {model} | {corpus.name} | {len(texts)} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
