"""A folder of Firefox's files in Tolka, fxtranslate and Bergamot: the same lines, greedy, taking turns."""

import json
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import click
import fxtranslate
import numpy as np
from sacrebleu import corpus_bleu

from benchmarks.engines import Order, by_http
from tests.support.firefox import spelled
from tolka import Translator
from tolka.registry.install import InstallOptions, install
from tolka_models.store import Store
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora

Translate = Callable[[Sequence[str]], list[str]]


def installed(folder: Path, home: str, dense: bool) -> str:
    store = Store(Path(home, "dense" if dense else "fitted"))
    return str(install(store.source(str(folder)), None, InstallOptions(dense), store).folder)


def open_tolka(stack: ExitStack, bundle: str, repair: bool, processes: int = 1) -> Translate:
    translator = stack.enter_context(Translator(bundle, processes=processes, repair=repair))
    return lambda texts: [result.text for result in translator.translate(texts, *translator.pairs[0])]


def open_clients(stack: ExitStack, bundle: str, pair: Pair, repair: bool) -> Translate:
    engine = stack.enter_context(by_http(bundle, "cpu", 32, repair))
    return lambda texts: engine(Order(texts, pair.target, "", 1, pair.source)).texts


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
@click.option("--turn", default=1001, help="Lines in each call. With 1, the speed is the median call's.")
@click.option("--rounds", default=1, help="Times through the text. The speed is the median round's.")
@click.option("--all", "everything", is_flag=True, help="Also fxtranslate, and Tolka without PVQ.")
@click.option("--clients", is_flag=True, help="Also a server with 32 clients, a line each, on the same cores.")
def main(
    folder: Path,
    prefixes: Sequence[str],
    python: str,
    lines: int | None,
    turn: int,
    rounds: int,
    everything: bool,
    clients: bool,
) -> None:
    """Print a Markdown table."""
    with ExitStack() as stack:
        fitted = installed(folder, home := stack.enter_context(tempfile.TemporaryDirectory()), dense=False)
        (pair,), engines = Store().open(fitted).description.pairs, {"Bergamot": open_bergamot(stack, folder, python)}
        if everything:
            engines["fxtranslate"] = open_fxtranslate(folder)
        for repair, ending in ((True, ""), (False, ", no repairs")):
            engines[f"Tolka{ending}"] = open_tolka(stack, fitted, repair)
            if turn > 1:
                engines[f"Tolka, two processes{ending}"] = open_tolka(stack, fitted, repair, processes=2)
            if everything:
                engines[f"Tolka, dense{ending}"] = open_tolka(stack, installed(folder, home, dense=True), repair)
            if clients:
                engines[f"Tolka, 32 clients{ending}"] = open_clients(stack, fitted, pair, repair)
        print("| Text | Engine | BLEU | Lines/s | Ratio |\n|---|---|---:|---:|---:|")
        for corpus in find_corpora(prefixes, [pair]):
            texts, references = zip(*corpus.spread(lines), strict=True)
            results, calls = defaultdict[str, list[str]](list), defaultdict[str, list[float]](list)
            for translate in engines.values():
                translate(texts[:16])
            for first in [*range(0, len(texts), turn)] * rounds:
                for name, translate in engines.items():
                    start = time.perf_counter()
                    results[name] += translate(texts[first : first + turn])
                    calls[name].append(time.perf_counter() - start)
            speeds = {
                name: 1 / median(own) if turn == 1 else len(texts) / median(np.reshape(own, (rounds, -1)).sum(1))
                for name, own in calls.items()
            }
            for name, own in results.items():
                figures = f"{corpus_bleu(own[: len(texts)], [references]).score:.2f} | {speeds[name]:.0f}"
                print(f"| {corpus.name} | {name} | {figures} | {speeds[name] / speeds['Bergamot']:.2f} |", flush=True)


if __name__ == "__main__":
    main()
