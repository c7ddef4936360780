"""A student's first weights: each layer takes the most needed heads and neurons of some layers of the base."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from tolka_models.bundle import Model
from tolka_train.blocks import Attention, Block, FeedForward, SelfAttention, SourceAttention
from tolka_train.examples import Examples
from tolka_train.loss import Objective
from tolka_train.network import PAD, Network
from tolka_train.recipe import Steps

BATCHES, BATCH_TOKENS = 64, 1024  # The text on which need is measured.

Needs = dict[nn.Module, Tensor]  # Of each block's units, which are its heads or its neurons.


def merged(model: Model, groups: Sequence[Sequence[int]], examples: Examples) -> Model:
    """`model` with a decoder layer for each group of its own."""
    network = Network.of(model).requires_grad_(False)
    needs = _needs(network, examples) if any(len(group) > 1 for group in groups) else {}
    old: list[Any] = list(network.decoder.layers)
    network.decoder.layers = nn.ModuleList(
        nn.ModuleDict({name: _block([old[number][name] for number in group], needs) for name in old[0]})
        for group in groups
    )
    network.spec = network.spec.changed(decoder_layers=len(groups))
    return network.to_model(model)


def _needs(network: Network, examples: Examples) -> Needs:
    """Σ over sentences of (∂ loss / ∂ a unit's scale)², which estimates the loss that removing the unit adds."""
    needs: Needs = defaultdict(lambda: torch.zeros(()))

    def watch(block: Block, _: nn.Module, inputs: tuple[Tensor]) -> None:
        def add(gradient: Tensor) -> None:
            slopes = (gradient * inputs[0].detach()).flatten(1, -2).sum(1).unflatten(1, (_parts(block)[0], -1)).sum(2)
            needs[block] = needs[block] + slopes.square().sum(0)

        inputs[0].requires_grad_().register_hook(add)

    blocks = [block for block in network.decoder.modules() if isinstance(block, Block)]
    hooks = [_parts(block)[1].register_forward_pre_hook(partial(watch, block)) for block in blocks]
    objective = Objective(network, Steps(steps=0, label_smoothing=0))
    for indices in islice(examples.batches(BATCH_TOKENS, [0]), BATCHES):
        batch = examples.batch(indices, torch.device("cpu"))
        (objective(batch, None) * (batch.target != PAD).sum()).backward()
    for hook in hooks:
        hook.remove()
    return needs


def _parts(block: Block) -> tuple[int, nn.Linear, list[nn.Linear], list[nn.Linear]]:
    """The number of units, the product that sums them, those that make them of the stream, and of the source."""
    if isinstance(block, FeedForward):
        inputs = [block.up, block.multiplier] if block.spec.gated_feed_forward else [block.up]
        return block.spec.feed_forward_width, block.down, inputs, []
    assert isinstance(block, Attention), "a block is one or the other"
    if isinstance(block, SourceAttention):
        return block.spec.heads, block.output, [block.query], [block.key, block.value]
    return block.spec.heads, block.output, [block.query, block.key, block.value], []


def _block(blocks: Sequence[Block], needs: Needs) -> Block:
    result = deepcopy(blocks[-1])
    if len(blocks) == 1:
        return result
    units, output, inputs, others = _parts(result)
    need = torch.stack([needs[block] for block in blocks])
    if isinstance(result, SelfAttention):  # A head's place decides its position bias.
        chosen = need.argmax(0) * units + torch.arange(units)
    else:
        chosen = need.flatten().topk(units).indices.sort().values

    def picked(tensors: Sequence[Tensor]) -> Tensor:
        return torch.unflatten(torch.cat(list(tensors)), 0, (need.numel(), -1))[chosen].flatten(0, 1)

    _, outputs, own_inputs, own_others = zip(*map(_parts, blocks), strict=True)
    gains = torch.stack([block.get_parameter("norm.weight") for block in blocks])
    if result.spec.norm_place == "pre":  # One norm must do for all, so each block's gains move into its products.
        gains /= result.get_parameter("norm.weight").copy_(gains.square().mean(0).sqrt().clamp(min=1e-6))
    else:
        gains.fill_(1)
    for place, linear in enumerate(inputs + others):
        sources = [(first + second)[place] for first, second in zip(own_inputs, own_others, strict=True)]
        scales = gains if place < len(inputs) else torch.ones_like(gains)
        linear.weight.copy_(picked([source.weight * scale for source, scale in zip(sources, scales, strict=True)]))
        if linear.bias is not None:
            linear.bias.copy_(picked([source.bias for source in sources]))
    output.weight.copy_(picked([each.weight.T for each in outputs]).T)
    if output.bias is not None:
        output.bias.copy_(torch.stack([each.bias for each in outputs]).sum(0))
    return result
