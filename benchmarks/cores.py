"""How much of a translator's time holds the GIL, and two processes of one worker beside one process of two."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

from tolka import Translator
from tolka_models.store import Store
from tolka_train.corpus import find_corpora

RATE, SECONDS = 200, 8  # Of sampling.


def gil_share(work: Callable[[], object]) -> float:
    """Of this process's processor time, by py-spy's samples."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as threads:
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking", "--format", "raw"]
        spy += ["--rate", str(RATE), "--duration", str(SECONDS), "--pid", str(os.getpid()), "--output", f"{folder}/out"]
        sampling = threads.submit(subprocess.check_output, spy, text=True)
        wall, processor = time.perf_counter(), time.process_time()
        while not sampling.done():
            work()
        cores = (time.process_time() - processor) / (time.perf_counter() - wall)
    # A sample whose stack changed while it was read is an error, but its thread did hold the GIL.
    held = sum(map(int, re.search(r"Samples: (\d+) Errors: (\d+)", sampling.result()).groups()))
    return held / (RATE * SECONDS) / cores


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("model")
@click.option("--test", required=True, help="A corpus's prefix, for the model's first pair.")
@click.option("--words", type=int, help="Take only lines of so many words.")
@click.option("--lines", default=1500)
@click.option("--rounds", default=5)
def main(model: str, test: str, words: int | None, lines: int, rounds: int) -> None:
    (corpus,) = find_corpora([test], Store().open(model).description.pairs[:1])
    texts: Sequence[str] = [text for text, _ in corpus if words in (None, len(text.split()))][:lines]
    with Translator(model, 1) as one, Translator(model, 2) as threads, Translator(model, 2, processes=2) as processes:
        work = [partial(each.translate, texts, *corpus.pair.languages) for each in (one, threads, processes)]
        times = [[*map(seconds, work)] for _ in range(1 + rounds)][1:]
        share = gil_share(work[0])
    speeds = [len(texts) / statistics.median(own) for own in zip(*times, strict=True)]
    print("Lines/s: one worker {:.0f}, two {:.0f}, two processes {:.0f}".format(*speeds))
    print(f"Two processes keep {statistics.median(each[1] / each[2] for each in times):.0%} of two workers' speed")
    print(f"The GIL is held for {share:.0%} of the time, which allows {1 / share:.1f} cores")


if __name__ == "__main__":
    main()
