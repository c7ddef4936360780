"""A model dense, and with each form of PVQ that `tolka pull` fits: size, BLEU and speed, taking turns."""

import math
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
import numpy as np
import onnx
from sacrebleu import corpus_bleu

from tolka import Translator
from tolka.registry.builder import log_to_stderr
from tolka.registry.compress import Fit
from tolka.registry.trial import Trial
from tolka_models.bundle import Bundle, Model
from tolka_models.files import make_once
from tolka_models.graph.export import export
from tolka_models.pvq.shortlist import usual_pvq
from tolka_models.store import Store
from tolka_train.corpus import find_corpora

STUB = 16  # Words.


def graph_bytes(model: Model) -> int:
    """Of all constants and tables that the CPU's graphs hold in memory."""
    with tempfile.TemporaryDirectory() as folder:
        export(model, "cut", "int8", Path(folder))
        graphs = [onnx.load(path, load_external_data=False).graph for path in Path(folder).glob("*.onnx")]
        tables = sum(np.load(path).nbytes for path in Path(folder).glob("*.npy"))
    size_of = onnx.helper.tensor_dtype_to_np_dtype
    return tables + sum(
        math.prod(each.dims) * size_of(each.data_type).itemsize for g in graphs for each in g.initializer
    )


def without_words(model: Model) -> Model:
    spec = model.description.spec.changed(vocab_size=STUB)
    return model.changed(spec, {name: model.weights[name][: shape[0]] for name, shape in spec.shapes()})


@click.command(help=__doc__)
@click.argument("model")
@click.option("--test", "prefixes", multiple=True, required=True, help="A corpus's prefix. May repeat.")
@click.option("--also", multiple=True, help="Another bundle with the same layers, such as t5-small-pvq.")
@click.option("--lines", type=int, help="Evenly spread.")
@click.option("--beam", type=int)
@click.option("--turn", "turns", type=int, multiple=True, default=[500], help="Lines a call. May repeat.")
@click.option("--repair", type=bool, default=True)
def main(
    model: str, prefixes: Sequence[str], also: Sequence[str], lines: int | None, turns: Sequence[int], **options: int
) -> None:
    log_to_stderr()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        dense = Store().open(model).load()
        spec, layers = dense.description.spec, graph_bytes(without_words(dense))
        fit = Fit(dense, Trial(dense, Path(tempfile.mkdtemp(dir=home))), usual_pvq(spec, dense.tokenizer()))
        models = {"dense": dense, "rescored": fit.rescored(), "residual": fit.residual()}
        models |= {name: Store().open(name).load() for name in also}
        table, translators = spec.table_rows * (spec.width + 4), {}
        for number, (name, each) in enumerate(models.items()):
            bundle = Bundle(make_once(home / str(number), partial(each.write, storage="int8")))
            stored, held = bundle.embedding_size() + 4 * spec.vocab_size, graph_bytes(each) - layers
            print(f"{name}: of the int8 table, {stored / table:.1%} stored and {held / table:.1%} in memory")
            folder = make_once(home / f"{number}-served", partial(each.write, storage=Store().source(model).storage))
            translators[name] = stack.enter_context(Translator(folder, home=home, repair=options["repair"]))
        for corpus in find_corpora(prefixes, dense.description.pairs):
            for turn in turns:
                texts, references = zip(*corpus.spread(min(lines or math.inf, 150 * turn)), strict=True)
                results, seconds = defaultdict[str, list[str]](list), Counter[str]()
                for first in range(0, len(texts), turn):
                    for name, translator in translators.items():
                        start = time.perf_counter()
                        own = translator.translate(texts[first : first + turn], *corpus.pair.languages, options["beam"])
                        seconds[name] += time.perf_counter() - start
                        results[name] += [result.text for result in own]
                for name, own in results.items():
                    bleu, speed = corpus_bleu(own, [references]).score, len(texts) / seconds[name]
                    case = f"{corpus.name}, {len(texts)} lines, {turn} a call, {name}"
                    print(f"{case}: BLEU {bleu:.2f}, {speed:.1f} lines/s", flush=True)


if __name__ == "__main__":
    main()
