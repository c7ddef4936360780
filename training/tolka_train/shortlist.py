"""Rescored PVQ: fit the lookup-softmax to a trained output table, with no further training."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from tolka_models.bundle import Model
from tolka_train.clustering import assign, centroids, word_weights
from tolka_train.examples import Examples
from tolka_train.network import Network
from tolka_train.recipe import ShortlistStage
from tolka_train.states import decoder_states


@dataclass(frozen=True)
class Tables:
    """The weights named pvq.* in the spec."""

    codes: Tensor
    codebook: Tensor
    basis: Tensor
    exclusive: Tensor
    bias: Tensor

    def expanded(self) -> Tensor:
        """The [V, D] table that these stand for."""
        return self.codebook[self.codes] + self.exclusive @ self.basis


@torch.no_grad()
def add_shortlist(
    model: Model, stage: ShortlistStage, train: Examples, dev: Examples
) -> tuple[Model, dict[str, float]]:
    """The model with fitted tables, and their recall on `dev`."""
    spec, network = stage.result(model.description.spec), Network.of(model)
    table = network.output_table()
    bias = network.bias().detach()
    # Rescoring forgives errors but not omissions, so rare words count for more than their frequency.
    weights = word_weights(train.frequencies(train.targets, spec.vocab_size)).sqrt()
    tables = fit_tables(table, bias, decoder_states(network, train, stage.sentences), weights, stage)
    added = {f"pvq.{field.name}": getattr(tables, field.name).numpy() for field in fields(tables)}
    added["pvq.codes"] = added["pvq.codes"].astype(np.int32)
    fitted = Model(model.description.model_copy(update={"spec": spec}), {**model.weights, **added}, model.vocabulary)
    return fitted, recall(tables, table, bias, decoder_states(network, dev, stage.sentences), stage.candidates)


def fit_tables(table: Tensor, bias: Tensor, states: Tensor, weights: Tensor, stage: ShortlistStage) -> Tables:
    """Minimise Σ_word weight · mean over `states` of (exact logit − lookup score)².

    The patent quantizes a table's first columns, which only works if the model is trained to it.
    Here the table is whitened by the states' covariance, so that distance is logit error, and the split
    is chosen: k-means on the shared directions alternates with PCA of what the clusters leave over.
    """
    variances, axes = torch.linalg.eigh(states.T.cov().double())
    spread = variances.clamp(min=variances.max() * 1e-8).sqrt()
    points = table @ (axes * spread).float()

    codes = None
    directions, _ = _principal(points - weights @ points / weights.sum(), weights, stage.exclusive_dims)
    for _ in range(stage.rounds):
        shared = points - points @ directions @ directions.T
        if codes is None:
            codes = assign(shared, weights, shared[weights.multinomial(stage.clusters)])
        codes = assign(shared, weights, centroids(shared, weights, codes, stage.clusters))
        rest = points - centroids(points, weights, codes, stage.clusters)[codes]
        directions, sizes = _principal(rest, weights, stage.exclusive_dims)
    assert codes is not None

    # Both factors become int8, so each takes the square root of a direction's size.
    balance = sizes.sqrt()
    codebook = centroids(table, weights, codes, stage.clusters)
    basis = (directions * balance).T @ (axes / spread).T.float()
    exclusive = rest @ directions / balance
    mean_error = (table - codebook[codes] - exclusive @ basis) @ states.mean(0)
    return Tables(codes, codebook, basis, exclusive, bias + mean_error)


def recall(tables: Tables, table: Tensor, bias: Tensor, states: Tensor, size: int) -> dict[str, float]:
    """How often the exact best word is first and is shortlisted, and the probability that the shortlist holds."""
    expanded, totals = tables.expanded(), torch.zeros(3)
    for chunk in states.split(512):
        exact = torch.addmm(bias, chunk, table.T)
        listed = torch.addmm(tables.bias, chunk, expanded.T).topk(min(size, len(table))).indices
        found = listed == exact.argmax(1, keepdim=True)
        totals += torch.stack([found[:, 0].sum(), found.sum(), exact.softmax(1).gather(1, listed).sum()])
    return dict(zip(("best_first", "best_listed", "probability_listed"), (totals / len(states)).tolist(), strict=True))


def _principal(points: Tensor, weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` directions [dims, count] of most weighted variance, and the deviation along each."""
    variances, axes = torch.linalg.eigh((points.T * (weights / weights.sum())) @ points)
    return axes[:, -count:], variances[-count:].clamp(min=1e-12).sqrt()
