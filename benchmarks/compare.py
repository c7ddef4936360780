"""Tolka beside CTranslate2: the same lines at the same beam, taking turns."""

import os
import shutil
import statistics
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path

import click

from benchmarks.engines import Engine, Order, Result, as_file, as_list, as_peer, by_command, by_http, in_process

DEFAULT, SMALL, BASE = "t5-small-pvq", "google-t5/t5-small", "google-t5/t5-base"
FILES = ("txt", "html", "md", "srt", "vtt", "po", "xlf", "docx")


@dataclass(frozen=True)
class Case:
    """`ways` are Tolka's interfaces. One may name its model after a colon."""

    ways: Sequence[str]
    beams: Sequence[int] = (2,)
    corpus: str = "de"
    lines: int | None = None  # Evenly spread.
    turn: int = 1001  # Lines in each call.
    joined: int = 0  # If set, lines are joined into sentences of so many words.
    repeated: int = 0  # If set, the lines are repeated until they are so many.
    peer: str = SMALL
    cores: int | None = None
    device: str = "cpu"


CASES = {
    "bulk": Case(["python", f"python:{SMALL}"], beams=(1, 2, 4)),
    "lists": Case(["python", "http"]),
    "one-call": Case(["python"], beams=(1, 2), turn=100_000),
    "single": Case(["python", "http"], beams=(4,), lines=200, turn=1),
    "clients": Case(["clients", "http"], beams=(4,), lines=1001),
    "french": Case(["python"], corpus="fr", lines=1001),
    "romanian": Case(["python"], corpus="ro", lines=1000),
    "short": Case(["python", "http"], corpus="short", lines=3000),
    "long": Case(["python"], lines=1001, joined=100),
    "files": Case(FILES, lines=501),
    "command": Case(["cli"], corpus="short", repeated=100_000, turn=100_000),
    "start": Case(["cli"], corpus="short", lines=9, turn=1),
    "t5-base": Case([f"python:{BASE}"], beams=(2, 4), lines=501, peer=BASE),
    "one-core": Case(["python"], lines=501, cores=1),
    "gpu": Case(["python"], beams=(1, 2, 4), device="cuda"),
}


def converted(model: str) -> str:
    import ctranslate2

    from tolka_models.store import Store
    from tolka_models.tokenizer import PIECES

    def convert(folder: Path) -> None:
        ctranslate2.converters.TransformersConverter(model).convert(str(folder), quantization="int8", force=True)
        shutil.copy(Store().open(model).folder / PIECES, folder)

    return str(Store().derive("peer", model, f"{ctranslate2.__version__} {PIECES}", convert))


def open_peer(case: Case) -> AbstractContextManager[Engine]:
    folder, script = converted(case.peer), str(Path(__file__).with_name("peer.py"))
    if "cli" in case.ways:
        return by_command(lambda order: [script, folder, order.prefix, str(order.beam)])
    return in_process(as_peer, folder, case.device)


def open_way(way: str, model: str, device: str) -> AbstractContextManager[Engine]:
    way, _, named = way.partition(":")
    model = named or model
    if way == "cli":
        command = ["-m", "tolka", "translate", "--model", model, "--from", "en"]
        return by_command(lambda order: [*command, "--to", order.target, "--beam", str(order.beam)])
    if way in ("http", "clients"):
        return by_http(model, device, clients=32 * (way == "clients"))
    return in_process(as_list, model, device) if way == "python" else in_process(as_file, model, device, way)


def read(case: Case, prefix: str, target: str) -> list[tuple[str, str]]:
    from tolka_models.tokenizer import Pair
    from tolka_train.corpus import find_corpora

    (corpus,) = find_corpora([prefix], [Pair(source="en", target=target)])
    pairs = list(corpus.spread(case.lines))
    if case.corpus == "short":
        pairs = [pair for pair in corpus if len(pair[0].split()) == 3][: case.lines]
    if case.joined:
        rest, pairs = pairs, [("", "")]
        for pair in rest:
            if len(pairs[-1][0].split()) >= case.joined:
                pairs.append(("", ""))
            pairs[-1] = tuple(
                f"{old.rstrip('.')}; {new}".lstrip("; ") for old, new in zip(pairs[-1], pair, strict=True)
            )
    return list(islice(cycle(pairs), case.repeated or len(pairs)))


def measure(name: str, case: Case, prefix: str, model: str) -> None:
    from sacrebleu.metrics import BLEU

    from tolka_models.store import Store

    target = "de" if case.corpus == "short" else case.corpus
    texts, references = zip(*read(case, prefix, target), strict=True)
    order = Order(
        ["Open the window.", *texts[:15]], target, Store().open(SMALL).description.pair("en", target).prefix, 2
    )
    with ExitStack() as stack:
        engines = {"CTranslate2": stack.enter_context(open_peer(case))}
        engines |= {way: stack.enter_context(open_way(way, model, case.device)) for way in case.ways}
        for engine in engines.values():
            engine(order)
        for beam in case.beams:
            results: dict[str, list[Result]] = {way: [] for way in engines}
            for first in range(0, len(texts), case.turn):
                for way, engine in engines.items():
                    results[way].append(engine(order._replace(texts=texts[first : first + case.turn], beam=beam)))
            average = statistics.median if case.turn == 1 else sum
            seconds = {way: average(result.seconds for result in results[way]) for way in engines}
            for way, calls in results.items():
                speed = f"{1000 * seconds[way]:.0f} ms" if case.turn == 1 else f"{len(texts) / seconds[way]:.1f}/s"
                bleu = BLEU().corpus_score([text for call in calls for text in call.texts], [references]).score
                figures = [
                    speed,
                    f"{seconds['CTranslate2'] / seconds[way]:.2f}",
                    f"{bleu:.2f}",
                    f"{calls[-1].peak:.0f}",
                ]
                print("|", " | ".join([name, str(len(texts)), str(beam), way, *figures]), "|", flush=True)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--de", help="The prefix of an English–German test corpus.")
@click.option("--fr", help="Likewise for French.")
@click.option("--ro", help="Likewise for Romanian.")
@click.option("--short", help="An English–German corpus, whose three-word lines are used.")
@click.option("--model", default=DEFAULT)
@click.option("--beam", "beams", multiple=True, type=int, help="In place of each case's own.")
@click.option("--lines", type=int, help="In place of each case's own.")
def main(names: Sequence[str], model: str, beams: Sequence[int], lines: int | None, **prefixes: str | None) -> None:
    """Print the cases NAMES, or all, as a Markdown table. One whose corpus or device is lacking is skipped."""
    from tolka.engine.devices import choose_device

    cores = sorted(os.sched_getaffinity(0))
    packages = ", ".join(f"{name} {version(name)}" for name in ("tolka", "onnxruntime", "ctranslate2", "sacrebleu"))
    print(f"{len(cores)} cores; {packages}\n")
    print("| Case | Lines | Beam | Engine | Speed, or median call | Ratio | BLEU | Peak MB |")
    print("|---|---:|---:|---|---:|---:|---:|---:|")
    for name in names or CASES:
        case = replace(CASES[name], beams=beams or CASES[name].beams, lines=lines or CASES[name].lines)
        if (prefix := prefixes[case.corpus]) and case.device in ("cpu", choose_device("auto")):
            os.sched_setaffinity(0, cores[: case.cores])
            measure(name, case, prefix, model)
        else:
            click.echo(f"Skipping {name}, which needs --{case.corpus} and the device {case.device}", err=True)


if __name__ == "__main__":
    main()
