"""Small random models, and ways to run any model below the text layer."""

import functools
import io
import tempfile
from pathlib import Path

import numpy as np
import torch
from sentencepiece import SentencePieceTrainer

from tests.support.samples import many_sentences
from tolka.engine.graphs import Graphs
from tolka.engine.runners import make_runner
from tolka.engine.search import Search
from tolka.engine.slots import ENDED, Step
from tolka_models.bundle import Model
from tolka_models.description import Description
from tolka_models.graph.export import export
from tolka_models.shapes import BLOCK_CODES, LEVELS
from tolka_models.spec import Spec
from tolka_models.tokenizer import PIECES, Pair, SpecialTokens
from tolka_train.network import Network, pad

SPECIAL = SpecialTokens(start=0, end=1)
SIZES = {
    "vocab_size": 80,
    "width": 32,
    "heads": 2,
    "head_width": 16,
    "feed_forward_width": 48,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "attention_scale": 0.25,
}


@functools.cache
def vocabulary():
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(many_sentences(300)),
        model_writer=model,
        vocab_size=80,
        bos_id=0,
        eos_id=1,
        unk_id=2,
        minloglevel=2,
    )
    return model.getvalue()


def tiny_model(seed=0, name="tiny", **options):
    spec, rng = Spec(**SIZES | options), np.random.default_rng(seed)
    weights = {key: rng.normal(0, shape[-1] ** -0.5, shape).astype(np.float32) for key, shape in spec.shapes()}
    weights |= {key: 1 + value for key, value in weights.items() if key.endswith("norm.weight")}
    if spec.pvq:
        weights["pvq.codes"] = rng.integers(spec.pvq.clusters, size=weights["pvq.codes"].shape, dtype=np.int32)
    if spec.residual:
        for name, count in (("pvq.levels", LEVELS), ("pvq.block_codes", BLOCK_CODES)):
            weights[name] = rng.integers(count, size=weights[name].shape, dtype=np.uint8)
        weights["pvq.level_scales"] /= 4
        clusters, common = spec.residual.clusters, spec.residual.common
        weights["pvq.parents"] = np.append(np.arange(clusters), weights["pvq.codes"][:common]).astype(np.int32)
        weights["pvq.codes"][:common] = clusters + np.arange(common)
    pairs = (Pair(source="en", target="xx"),)
    return Model(
        Description(name=name, pairs=pairs, spec=spec, special_tokens=SPECIAL), weights, {PIECES: vocabulary()}
    )


def open_graphs(model, form, precision, parent):
    folder = Path(tempfile.mkdtemp(dir=parent))
    export(model, form, precision, folder)
    return Graphs(folder, "cpu")


@torch.no_grad()
def network_log_probs(model, sources, targets):
    """[streams, L, V] from the PyTorch network, for each target and the token after it.

    A bidirectional model takes two targets for each source: forward, then backward.
    """
    network, previous = Network.of(model), pad([[0, *target] for target in targets])
    states = network(pad(sources), previous.unflatten(0, (len(sources), -1)).squeeze(1))
    return normalised(model, network.logits(states).flatten(0, -3))


def normalised(model, logits):
    logits[..., model.tokenizer().unwritable(logits.shape[-1])] = -torch.inf
    return logits.log_softmax(-1).numpy()


def forced_steps(graphs, sources, targets, special=SPECIAL):
    """Feed each target through the cache, sentence s starting at step s. Yields (i, position, words, log_probs)."""
    runner, rows, streams = make_runner(graphs, 1024, len(sources)), [], len(targets) // len(sources)
    fed = [[special.start, *target] for target in targets]
    for step in range(len(sources) + max(map(len, targets)) + 1):
        if step < len(sources):
            runner.admit(np.array([step], np.int32), [sources[step]])
        before, rows = rows, [i for i in reversed(range(len(targets))) if 0 <= step - i // streams <= len(targets[i])]
        for sentence in {i // streams for i in before} - {i // streams for i in rows}:
            runner.release(sentence)
        columns = [
            (sentence, before.index(i) if i in before else 0, fed[i][step - sentence], step - sentence, i % streams)
            for i in rows
            for sentence in [i // streams]
        ]
        if rows:
            partners = np.array([rows.index(i ^ 1) if i ^ 1 in rows else ENDED for i in rows]) if streams == 2 else None
            words, log_probs, _ = runner.step(Step(*np.array(columns, np.int32).T.copy(), partners), 17)
            yield from zip(rows, [step - i // streams for i in rows], words, log_probs, strict=True)


def search_all(graphs, tasks, special=SPECIAL):
    """Each task's hypotheses, and the rows that were run in all."""
    search = Search(make_runner(graphs, sum(task.slots for task in tasks), len(tasks)), special)
    sentences, results, rows = search.admit(tasks), {}, 0
    while len(results) < len(tasks):
        rows += len(search.row_sentence_ids)
        results |= search.step()
    return [results[sentence] for sentence in sentences], rows
