"""Compact PVQ: dynamic compression of a dense table, and freezing it into codes."""

import re

import torch
from torch import Tensor

from tolka_models.bundle import Model
from tolka_train.clustering import centroids, kmeans, spread_centres
from tolka_train.examples import Examples
from tolka_train.network import Network
from tolka_train.recipe import CompressStage
from tolka_train.states import decoder_states

REORDER_SENTENCES = 50  # Of each corpus.


def reordered(model: Model, examples: Examples) -> Model:
    """The same function, with the columns that matter most to the logits last, where they stay exclusive.

    Every weight that reads or writes the residual stream is permuted alike. Sinusoidal positions
    tie each column to its place, so such a model is returned as it is.
    """
    if model.description.spec.positions == "sinusoidal":
        return model
    network = Network.of(model)
    states = decoder_states(network, examples, REORDER_SENTENCES)
    order = (states.square().mean(0) * network.output_table().var(0)).argsort(stable=True).numpy()
    weights = network.arrays()
    for name, array in weights.items():
        if re.search(r"\.(output|down)\.", name):
            weights[name] = array[order]
        elif re.search(r"\.norm\.|\.weight$", name):
            weights[name] = array[..., order]
    return Model(network.to_model(model).description, weights, model.vocabulary)


def cluster_blocks(table: Tensor, weights: Tensor, stage: CompressStage, clusters: int) -> tuple[Tensor, Tensor]:
    """Codes [V, blocks] and codebooks [blocks, K, block width] for the shared columns of `table`."""
    clusters = min(clusters, len(table))
    blocks = [block.contiguous() for block in table[:, : -stage.exclusive_dims].chunk(stage.blocks, 1)]
    codes = [
        kmeans(block, weights, spread_centres(block, weights, clusters), stage.rounds, stage.balanced)
        for block in blocks
    ]
    codebooks = [centroids(block, weights, own, clusters) for block, own in zip(blocks, codes, strict=True)]
    return torch.stack(codes, 1), torch.stack(codebooks)


def collapsed(table: Tensor, weights: Tensor, stage: CompressStage, step: int) -> Tensor:
    """The shared columns [V, D − X] with each row's blocks replaced by their centroids, as due after `step` steps."""
    codes, codebooks = cluster_blocks(table, weights, stage, stage.clusters_at(step))
    return codebooks[torch.arange(stage.blocks), codes].flatten(1)


def frozen(network: Network, weights: Tensor, stage: CompressStage) -> Network:
    """The network with a two-part table in place of its dense one."""
    state = network.state_dict()
    table = state.pop("embedding.weight").cpu()
    codes, codebooks = cluster_blocks(table, weights, stage, stage.clusters)
    parts = {"pvq.codes": codes, "pvq.codebook": codebooks, "pvq.exclusive": table[:, -stage.exclusive_dims :]}
    compact = Network(stage.result(network.spec))
    compact.load_state_dict(state | parts)
    return compact
