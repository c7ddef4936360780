"""Tolka beside CTranslate2: the same lines at the same beam, taking turns."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version

import click
import httpx
import joblib
from sacrebleu.metrics import BLEU

from peer import Peer
from server import running_server
from tolka import Translator
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora

Translate = Callable[[Sequence[str], str, str, int], list[str]]


def through_python(translator: Translator, texts: Sequence[str], source: str, target: str, beam: int) -> list[str]:
    return [result.text for result in translator.translate(texts, source, target, beam)]


def through_http(client: httpx.Client, texts: Sequence[str], source: str, target: str, beam: int) -> list[str]:
    reply = client.post("/translate", json={"q": texts, "source": source, "target": target, "beam": beam})
    return reply.raise_for_status().json()["translatedText"]


def through_cli(model: str, texts: Sequence[str], source: str, target: str, beam: int) -> list[str]:
    """Each call pays for starting the process and loading the model."""
    options = ["--model", model, "--from", source, "--to", target, "--beam", str(beam)]
    command = [sys.executable, "-m", "tolka", "translate", *options]
    done = subprocess.run(command, input="\n".join(texts), capture_output=True, encoding="utf-8", check=True)
    return done.stdout.split("\n")


def open_interface(stack: ExitStack, interface: str, model: str) -> Translate:
    if interface == "python":
        return partial(through_python, stack.enter_context(Translator(model)))
    if interface == "http":
        return partial(
            through_http, stack.enter_context(running_server("--model", model, "--sentence-cache", "0")).client
        )
    return partial(through_cli, model)


@click.command()
@click.option("--test", required=True, help="The corpus's prefix.")
@click.option("--from", "source", default="en")
@click.option("--to", "target", default="de")
@click.option("--model", "models", multiple=True, default=["t5-small-pvq"])
@click.option(
    "--interface", "interfaces", multiple=True, default=["python"], type=click.Choice(["python", "http", "cli"])
)
@click.option("--beam", "beams", multiple=True, type=int, default=[2, 4])
@click.option("--lines", type=int, help="Use this many lines, evenly spread.")
@click.option("--turn", default=1001, help="Lines in each call. With 1, the median call is the latency.")
@click.option("--peer-model", default="google-t5/t5-small")
@click.option("--peer-batch", default=32)
def main(
    test: str,
    source: str,
    target: str,
    models: Sequence[str],
    interfaces: Sequence[str],
    beams: Sequence[int],
    lines: int | None,
    turn: int,
    peer_model: str,
    peer_batch: int,
) -> None:
    """Print each engine's speed and BLEU as a Markdown table."""
    (corpus,) = find_corpora([test], [Pair(source=source, target=target)])
    texts, references = zip(*corpus.spread(lines), strict=True)
    bleu = BLEU(references=[references])
    packages = ", ".join(f"{name} {version(name)}" for name in ("tolka", "onnxruntime", "ctranslate2"))
    print(f"{corpus.name}, {len(texts)} lines, {joblib.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; {packages}")
    print(f"BLEU: {bleu.get_signature()}\n")
    print("| Beam | Engine | Sentences/s | Ratio | Median call (ms) | BLEU |\n|---:|---|---:|---:|---:|---:|")
    with ExitStack() as stack:
        engines: dict[str, Translate] = {"CTranslate2": Peer(peer_model, peer_batch).translate}
        engines |= {f"{model}, {way}": open_interface(stack, way, model) for model in models for way in interfaces}
        for beam in beams:
            outputs: dict[str, list[str]] = {name: [] for name in engines}
            seconds: dict[str, list[float]] = {name: [] for name in engines}
            for translate in engines.values():
                translate(texts[:16], source, target, beam)
            for first in range(0, len(texts), turn):
                for name, translate in engines.items():
                    start = time.perf_counter()
                    outputs[name] += translate(texts[first : first + turn], source, target, beam)
                    seconds[name].append(time.perf_counter() - start)
            for name, times in seconds.items():
                speed, ratio = len(texts) / sum(times), sum(seconds["CTranslate2"]) / sum(times)
                score, median = bleu.corpus_score(outputs[name], None).score, 1000 * statistics.median(times)
                print(f"| {beam} | {name} | {speed:.1f} | {ratio:.2f} | {median:.0f} | {score:.2f} |", flush=True)


if __name__ == "__main__":
    main()
