"""Twenty copies of a model in one server, beside one: the same requests, of mixed sizes, from 32 clients."""

import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from benchmarks.engines import peak
from tests.support.server import running_server
from tolka_models.files import make_once
from tolka_models.store import Store
from tolka_train.corpus import find_corpora

MODELS, CLIENTS = 20, 32


@click.command(help=__doc__)
@click.argument("model")
@click.option("--test", required=True, help="A corpus's prefix, for the model's first pair.")
@click.option("--size", "sizes", multiple=True, default=(1, 1, 1, 5, 20, 100), help="Lines in a request. May repeat.")
@click.option("--lines", default=4000, help="In each turn.")
@click.option("--rounds", default=3)
@click.option("--repair", default=True, type=bool)
def main(model: str, test: str, sizes: Sequence[int], lines: int, rounds: int, repair: bool) -> None:
    original, rng = Store().open(model).load(), random.Random(0)
    (corpus,) = find_corpora([test], original.description.pairs[:1])
    texts, requests = [text for text, _ in corpus], list[list[str]]()
    while sum(map(len, requests)) < lines:
        requests.append(rng.sample(texts, rng.choice(sizes)))
    with tempfile.TemporaryDirectory() as home:
        options = ["--home", home, "--sentence-cache", "0", "--repair", str(repair)]
        for number in range(MODELS):
            copy = replace(original, description=original.description.model_copy(update={"name": f"copy-{number}"}))
            options += ["--model", str(make_once(Path(home, str(number)), partial(copy.write, storage="int8")))]
        with running_server(*options, stderr=subprocess.DEVNULL) as server, ThreadPoolExecutor(CLIENTS) as threads:

            def ask(models: int, number: int) -> None:
                body = {"q": requests[number], "source": corpus.pair.source, "target": corpus.pair.target}
                server.client.post("/translate", json=body | {"model": f"copy-{number % models}"}).raise_for_status()

            def speed(models: int) -> float:
                start = time.perf_counter()
                list(threads.map(partial(ask, models), range(len(requests))))
                return sum(map(len, requests)) / (time.perf_counter() - start)

            speed(MODELS)
            turns = [(speed(1), speed(MODELS)) for _ in range(rounds)]
            loaded = sum(each["loaded"] for each in server.client.get("/models").json())
            one, many = map(statistics.median, zip(*turns, strict=True))
            print(f"Lines/s: one model {one:.0f}, {loaded} models {many:.0f}", end="; ")
            print(f"{statistics.median(b / a for a, b in turns):.0%}; peak {peak(server.process.pid):.0f} MB")


if __name__ == "__main__":
    main()
