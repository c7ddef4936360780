"""Compact PVQ: dynamic compression of a dense table, and freezing it into codes."""

import numpy as np
import torch
from torch import Tensor

from tolka_models.bundle import Model
from tolka_models.pvq.clustering import centroids, kmeans, spread_centres
from tolka_models.shapes import Stream
from tolka_models.spec import Array
from tolka_train.examples import Examples
from tolka_train.network import Network
from tolka_train.recipe import CompressStage
from tolka_train.states import decoder_states

REORDER_SENTENCES = 50  # Of each corpus.


def reordered(model: Model, examples: Examples) -> Model:
    """The same function with a dense table. The columns that matter most to the logits are last, to stay exclusive.

    Every weight that reads or writes the residual stream is permuted alike. Sinusoidal positions
    tie each column to its place, so such a model keeps its order.
    """
    model = model.dense()
    if model.description.spec.positions == "sinusoidal":
        return model
    network = Network.of(model)
    states = decoder_states(network, examples, REORDER_SENTENCES)
    order = (states.square().mean(0) * network.output_table().var(0)).argsort(stable=True).numpy()
    plain = network.to_model(model)
    weights = dict(plain.weights)
    for name, shape in network.spec.shapes():
        for axis, size in enumerate(shape):
            if isinstance(size, Stream):
                weights[name] = weights[name].take(order, axis)
    return Model(plain.description, weights, model.vocabulary)


def cluster_blocks(
    table: Tensor, weights: Array, stage: CompressStage, clusters: int, previous: Tensor | None = None
) -> Tensor:
    """Codes [V, blocks] for the shared columns of `table`.

    k-means starts from `previous` codes if there are any: starting afresh would break up
    clusters that the model has been learning to live with.
    """
    clusters = min(clusters, len(table))
    codes = []
    for index, block in enumerate(_blocks(table, stage)):
        if previous is None:
            centres = spread_centres(block, weights, torch.rand(clusters).numpy())
        else:
            centres = centroids(block, weights, previous[:, index].numpy(force=True), clusters)
        codes.append(kmeans(block, weights, centres, stage.rounds, stage.balanced))
    return torch.from_numpy(np.stack(codes, 1))


def collapsed(table: Tensor, weights: Array, stage: CompressStage, codes: Tensor) -> Tensor:
    """The shared columns [V, D − X], with each row's blocks replaced by their centroids."""
    return _codebooks(table, weights, stage, codes, int(codes.max()) + 1)[torch.arange(stage.blocks), codes].flatten(1)


def _blocks(table: Tensor, stage: CompressStage) -> list[Array]:
    return [block.contiguous().numpy() for block in table[:, : -stage.exclusive_dims].chunk(stage.blocks, 1)]


def _codebooks(table: Tensor, weights: Array, stage: CompressStage, codes: Tensor, clusters: int) -> Tensor:
    """[blocks, K, block width]."""
    blocks = zip(_blocks(table, stage), codes.T.numpy(), strict=True)
    return torch.from_numpy(np.stack([centroids(block, weights, own, clusters) for block, own in blocks]))


def frozen(network: Network, weights: Array, stage: CompressStage, codes: Tensor) -> Network:
    """The network with a two-part table in place of its dense one."""
    state = network.state_dict()
    table = state.pop("embedding.weight").cpu()
    codebooks = _codebooks(table, weights, stage, codes, stage.clusters)
    parts = {"pvq.codes": codes, "pvq.codebook": codebooks, "pvq.exclusive": table[:, -stage.exclusive_dims :]}
    compact = Network(stage.result(network.spec))
    compact.load_state_dict(state | parts)
    return compact
