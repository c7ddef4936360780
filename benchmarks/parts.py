"""Where one worker's time goes, and how much of the speed is from the engine, from pruning and from PVQ."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import click
from llvmlite import binding, ir
from numba import njit, types
from numba.extending import intrinsic
from sacrebleu.metrics import BLEU

from tolka import Translator
from tolka.engine.engine import Engine
from tolka.engine.runners import CutRunner
from tolka.pipeline.sentences import SentenceTranslator
from tolka_models.spec import Spec
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora

PARTS = {
    "encoder": (CutRunner, "_encode"),
    "decoder": (CutRunner, "_decode"),
    "attention, in both": (CutRunner, "_attend"),
    "output layer, in the decoder": (CutRunner, "choose"),
    "checks": (SentenceTranslator, "_faults"),
}
SETUPS = {"dense, no pruning": ("t5-small", False), "dense": ("t5-small", True), "PVQ": ("t5-small-pvq", True)}
REGISTERS = range(2, 16)
binding.initialize_native_asmparser()


@intrinsic
def _multiply(_: Any) -> Any:
    """Independent AVX-512 VNNI instructions, of 128 operations each."""
    code = "\n".join(f"vpdpbusd %zmm0, %zmm1, %zmm{number}" for number in REGISTERS)
    changed = ",".join(f"~{{xmm{number}}}" for number in REGISTERS)

    def emit(context: Any, builder: Any, *_: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), code, changed, [], side_effect=True)

    return types.none(), emit


@njit("void(int64)" if binding.get_host_cpu_features().get("avx512vnni") else [])
def _spin(rounds: int) -> None:
    for _ in range(rounds):
        _multiply()


def peak_operations(rounds: int = 10**8) -> float:
    """A core's int8 operations a second, or NaN without AVX-512 VNNI."""
    if not _spin.signatures:
        return math.nan
    start = time.perf_counter()
    _spin(rounds)
    return rounds * len(REGISTERS) * 128 / (time.perf_counter() - start)


def operations(spec: Spec, source_tokens: int, rows: int) -> int:
    """Of the int8 products."""
    total = spec.output_flops() * rows
    for name, shape in spec.shapes():
        if ".layers." in name and len(shape) == 2:
            in_encoder = (
                name.startswith("encoder") or "source_attention.key" in name or "source_attention.value" in name
            )
            total += 2 * math.prod(shape) * (source_tokens if in_encoder else rows)
    return total


def timed(stack: ExitStack, seconds: Counter[str], part: str) -> None:
    method = getattr(*PARTS[part])

    def wrapper(*arguments: Any) -> Any:
        start, result = time.perf_counter(), method(*arguments)
        seconds[part] += time.perf_counter() - start
        return result

    stack.enter_context(patch.object(*PARTS[part], wrapper))


def measure(model: str, prunes: bool, texts: Sequence[str], references: Sequence[str], beam: int) -> dict[str, str]:
    seconds, checked = Counter[str](), Engine._checked
    with Translator(model, 1) as translator, ExitStack() as stack:
        translator.translate(["Open the window.", *texts[:15]], "en", "de", beam)
        (loaded,) = translator.models.values()
        before = loaded.engine.counts()
        for part in PARTS:
            timed(stack, seconds, part)
        if not prunes:
            stack.enter_context(
                patch.object(Engine, "_checked", lambda engine, task: checked(engine, replace(task, margin=math.inf)))
            )
        start = time.perf_counter()
        results = [result.text for result in translator.translate(texts, "en", "de", beam)]
        whole = time.perf_counter() - start
    counts = loaded.engine.counts() - before
    done = operations(loaded.bundle.description.spec, counts["source_tokens"], counts["rows"])
    return {
        "Sentences/s": f"{len(texts) / whole:.1f}",
        "BLEU": f"{BLEU().corpus_score(results, [references]).score:.2f}",
        **{f"Time: {part}": f"{seconds[part] / whole:.0%}" for part in PARTS},
        "Output layer, µs a row": f"{1e6 * seconds['output layer, in the decoder'] / counts['rows']:.1f}",
        "Of the int8 peak": f"{done / whole / peak_operations():.0%}",
    }


@click.command()
@click.option("--test", required=True, help="An English–German corpus's prefix.")
@click.option("--lines", default=501)
@click.option("--beam", default=2)
def main(test: str, lines: int, beam: int) -> None:
    """Print a Markdown table."""
    (corpus,) = find_corpora([test], [Pair(source="en", target="de")])
    texts, references = zip(*corpus.spread(lines), strict=True)
    columns = [measure(*setup, texts, references, beam) for setup in SETUPS.values()]
    print(f"Peak: {peak_operations() / 1e9:.0f} GOP/s\n\n| | {' | '.join(SETUPS)} |\n|---|{'---:|' * len(SETUPS)}")
    for figure in columns[0]:
        print(f"| {figure} | {' | '.join(column[figure] for column in columns)} |")


if __name__ == "__main__":
    main()
