"""The largest values that a model computes in float32 on real text. Past 65,504, float16 would overflow."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import click
import torch
from torch import Tensor, nn

from tolka_models.bundle import Model
from tolka_models.store import Store
from tolka_models.tokenizer import Pair
from tolka_train.blocks import Attention, Block
from tolka_train.corpus import find_corpora
from tolka_train.network import PAD, Network, pad

STREAM, DOWN = "residual stream", "last feed-forward product"


@torch.no_grad()
def peaks(model: Model, pair: Pair, texts: Sequence[tuple[str, str]]) -> dict[str, float]:
    network, tokenizer, found = Network.of(model), model.tokenizer(), defaultdict[str, float](float)

    def note(kind: str, *tensors: Tensor) -> None:
        found[kind] = max(found[kind], *(float(tensor.abs().max()) for tensor in tensors))

    def attend(block: Attention, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        note("attention scores", query @ key.mT * block.spec.attention_scale)
        return Attention.attend(block, query, key, value, bias)

    for name, module in network.named_modules():
        if isinstance(module, nn.Linear):
            kind = DOWN if name.endswith(".down") else "other products"
            module.register_forward_hook(lambda _, inputs, output, kind=kind: note(kind, *inputs, output))
        if isinstance(module, Block):
            module.register_forward_hook(lambda _, inputs, output: note(STREAM, output))
        if isinstance(module, Attention):
            module.attend = partial(attend, module)
    for source, target in texts:
        previous = pad([[tokenizer.special.start, *pair.opening, *tokenizer.encode(target, "target")]])
        states = network(pad([tokenizer.source(tokenizer.encode(source), pair)]), previous)
        note("logits", network.logits(states[previous != PAD]))
    return dict(found)


@click.command()
@click.option("--test", required=True, help="The corpus's prefix.")
@click.option("--from", "source", default="en")
@click.option("--to", "target", default="de")
@click.option("--lines", default=100)
@click.argument("models", nargs=-1, required=True)
def main(test: str, source: str, target: str, lines: int, models: Sequence[str]) -> None:
    for name in models:
        model = Store().open(name).load()
        (corpus,) = find_corpora([test], [model.description.pair(source, target)])
        found = peaks(model, corpus.pair, list(corpus.spread(lines)))
        print(f"{name}: " + "; ".join(f"{kind} {peak:,.0f}" for kind, peak in sorted(found.items())), flush=True)


if __name__ == "__main__":
    main()
