"""A folder of Firefox's files in Tolka, fxtranslate and Bergamot: the same lines, greedy, taking turns."""

import json
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import click
import fxtranslate
from sacrebleu import corpus_bleu

from tests.support.firefox import spelled
from tolka import Translator
from tolka.registry.install import InstallOptions, install
from tolka_models.store import Store
from tolka_train.corpus import find_corpora

Translate = Callable[[Sequence[str]], list[str]]


def open_tolka(stack: ExitStack, folder: Path, dense: bool, repair: bool) -> Translate:
    store = Store(home := stack.enter_context(tempfile.TemporaryDirectory()))
    bundle = install(store.source(str(folder)), None, InstallOptions(dense), store)
    translator = stack.enter_context(Translator(bundle.folder, home=home, repair=repair))
    return lambda texts: [result.text for result in translator.translate(texts, *translator.pairs[0])]


def open_fxtranslate(folder: Path) -> Translate:
    vocabularies = [path.read_bytes() for path in sorted(folder.glob("*vocab*.spm"))]
    engine = fxtranslate.Translator(next(folder.glob("model.*.bin")).read_bytes(), vocabularies[0], vocabularies[-1])
    return lambda texts: [spelled(engine.translate_long(text)) for text in texts]


def open_bergamot(stack: ExitStack, folder: Path, python: str) -> Translate:
    command, pipe = [python, Path(__file__).with_name("bergamot_peer.py"), folder], subprocess.PIPE
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

    def translate(texts: Sequence[str]) -> list[str]:
        print(json.dumps(texts), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return translate


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--test", "prefixes", multiple=True, required=True, help="A corpus's prefix. May repeat.")
@click.option("--bergamot", "python", required=True, help="A Python 3.10 that has the bergamot package.")
@click.option("--lines", type=int, help="Evenly spread.")
@click.option("--turn", default=1001, help="Lines in each call.")
def main(folder: Path, prefixes: Sequence[str], python: str, lines: int | None, turn: int) -> None:
    """Print a Markdown table."""
    with ExitStack() as stack:
        engines = {
            "fxtranslate": open_fxtranslate(folder),
            "Bergamot": open_bergamot(stack, folder, python),
            "Tolka, dense, no repairs": open_tolka(stack, folder, dense=True, repair=False),
            "Tolka, dense": open_tolka(stack, folder, dense=True, repair=True),
            "Tolka, PVQ, no repairs": open_tolka(stack, folder, dense=False, repair=False),
            "Tolka": open_tolka(stack, folder, dense=False, repair=True),
        }
        pairs = Store(stack.enter_context(tempfile.TemporaryDirectory())).open(folder).description.pairs
        print("| Text | Engine | BLEU | Lines as in fxtranslate | Lines/s |\n|---|---|---:|---:|---:|")
        for corpus in find_corpora(prefixes, pairs):
            texts, references = zip(*corpus.spread(lines), strict=True)
            results, seconds = defaultdict[str, list[str]](list), Counter[str]()
            for translate in engines.values():
                translate(texts[:16])
            for first in range(0, len(texts), turn):
                for name, translate in engines.items():
                    start = time.perf_counter()
                    results[name] += translate(texts[first : first + turn])
                    seconds[name] += time.perf_counter() - start
            for name, own in results.items():
                same = sum(map(str.__eq__, own, results["fxtranslate"])) / len(own)
                figures = f"{corpus_bleu(own, [references]).score:.2f} | {same:.0%} | {len(own) / seconds[name]:.0f}"
                print(f"| {corpus.name} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
