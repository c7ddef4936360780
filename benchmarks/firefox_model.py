"""Train a German → English model of Firefox's `tiny` shape, and write Firefox's files for it."""

import io
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import click
import numpy as np
import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from torch import Tensor

from tests.support.firefox import Shape, activation_peaks, firefox_spec, model_file, model_items, previous, write_folder
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora
from tolka_train.network import PAD, Network, pad
from tolka_train.processes import Processes

TINY = Shape(width=256, layers=(6, 2), feed_forward=1536, heads=8)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH_TOKENS, DROPOUT = (8192, 0.1) if DEVICE == "cuda" else (2048, 0.0)
MAX_TOKENS, RATE = 80, 2e-3
LISTED = 50  # Target words for each source word.

Example = tuple[list[int], list[int]]


def vocabulary(texts: Sequence[str]) -> bytes:
    model, special = io.BytesIO(), {"eos_id": 0, "unk_id": 1, "bos_id": -1}
    options = {"vocab_size": TINY.pieces, "byte_fallback": True, "split_digits": True, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=iter(texts), model_writer=model, **special, **options)
    return model.getvalue()


def batches(examples: list[Example]) -> Iterator[tuple[Tensor, Tensor]]:
    """Without end. Each has sentences of about one length, which rarely changes its shape."""
    while True:
        random.shuffle(examples)
        by_length, whole = dict[int, list[Example]](), []
        for example in examples:
            length = -(-max(map(len, example)) // 2) * 2
            by_length.setdefault(length, []).append(example)
            if len(by_length[length]) == BATCH_TOKENS // length:
                whole.append(by_length.pop(length))
        for batch in random.sample(whole, len(whole)):
            yield tuple(pad(side) for side in zip(*batch, strict=True))


def trained(examples: list[Example], steps: int) -> Network:
    network = Network(firefox_spec(TINY, TINY.pieces))
    torch.nn.init.normal_(network.embedding.weight, std=TINY.width**-0.5)
    network.to(DEVICE).set_dropout(DROPOUT)
    named = dict(network.named_parameters())
    matrices = [named.pop(name) for name in [*named] if ".layers." in name and named[name].ndim == 2]
    for name, weight in network.named_parameters():
        weight.data *= 0.2 if name.endswith(("output.weight", "down.weight")) else 1
    optimizers = [
        torch.optim.Muon(matrices, RATE, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(named.values(), RATE, (0.9, 0.98), fused=True),
    ]
    bfloat16 = Processes(torch.device(DEVICE)).gains_from_bfloat16()
    for step, batch in enumerate(islice(batches(examples), steps)):
        sources, targets = (side.to(DEVICE) for side in batch)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
            logits = network.logits(network(sources, previous(targets)))
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=PAD)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = RATE * min((step + 1) / 150, 1, 1.5 * (1 - step / steps))
            optimizer.step()
            optimizer.zero_grad()
        if step % 100 == 0:
            print(f"Step {step}: loss {loss.item():.2f}", flush=True)
    return network.cpu().eval()


def shortlist(examples: Sequence[Example]) -> bytes:
    """For each source word, the target words that occur with it most, by Dice's coefficient."""
    together, counts = np.zeros((TINY.pieces,) * 2, np.float32), np.ones((2, TINY.pieces), np.float32)
    for example in examples:
        sides = [np.unique(side) for side in example]
        together[np.ix_(*sides)] += 1
        counts[0, sides[0]] += 1
        counts[1, sides[1]] += 1
    words = [
        np.sort(np.argsort(-row / (own + counts[1]))[:LISTED]) for row, own in zip(together, counts[0], strict=True)
    ]
    head = [0xF11A48D5013417F5, 0, LISTED, LISTED, TINY.pieces + 1, TINY.pieces * LISTED]
    offsets = range(0, TINY.pieces * LISTED + 1, LISTED)
    return np.array([*head, *offsets], "<u8").tobytes() + np.array(words, "<u4").tobytes()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("prefixes", nargs=-1, required=True)
@click.option("--steps", default=4000)
def main(folder: Path, prefixes: Sequence[str], steps: int) -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pairs = [pair for corpus in find_corpora(prefixes, [Pair(source="de", target="en")]) for pair in corpus]
    pieces = vocabulary([text for pair in random.sample(pairs, min(len(pairs), 100_000)) for text in pair])
    encode = SentencePieceProcessor(model_proto=pieces).encode
    examples = [([*encode(source), 0], [*encode(target), 0]) for source, target in pairs]
    examples = [example for example in examples if max(map(len, example)) <= MAX_TOKENS]
    files = {"vocab.deen.spm": pieces, "lex.50.50.deen.s2t.bin": shortlist(examples)}
    network = trained(examples, steps)
    # As Firefox's are made, each activation's scale is the mean and 1.1 deviations of its peaks.
    peaks = [activation_peaks(network, [batch]) for batch in islice(batches(examples), 100_000 // BATCH_TOKENS)]
    scales = {name: (own := np.array([each[name] for each in peaks])).mean() + 1.1 * own.std() for name in peaks[0]}
    weights = network.arrays()
    items = model_items(TINY, weights, [weights["embedding.weight"]], scales)
    write_folder(folder, files | {"model.deen.intgemm.alphas.bin": model_file(items)})


if __name__ == "__main__":
    main()
