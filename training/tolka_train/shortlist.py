"""Rescored PVQ: fit the lookup-softmax to a trained output table, with no further training."""

from collections import Counter
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from tolka_models.bundle import Model
from tolka_models.spec import PVQ, Spec
from tolka_train.clustering import balanced_kmeans, centroids
from tolka_train.examples import Examples
from tolka_train.network import PAD, Network
from tolka_train.recipe import ShortlistStage

INT8 = ("pvq.exclusive",)
UNSEEN_WEIGHT = 0.2  # Added to each word's frequency, in units of the mean, so that rare names stay findable.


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


def shortlisted(spec: Spec, stage: ShortlistStage) -> Spec:
    pvq = PVQ(clusters=stage.clusters, exclusive_dims=stage.exclusive_dims, candidates=stage.candidates)
    return Spec(**{**dict(spec), "pvq": pvq})


@torch.no_grad()
def add_shortlist(
    model: Model, stage: ShortlistStage, train: Examples, dev: Examples
) -> tuple[Model, dict[str, float]]:
    """The model with fitted tables, and their recall on `dev`."""
    spec, network = shortlisted(model.description.spec, stage), Network.of(model)
    assert spec.pvq
    table = network.output_table()
    bias = torch.zeros(spec.vocab_size) if network.output_bias is None else network.output_bias.data
    weights = (_frequencies(train, spec.vocab_size) + UNSEEN_WEIGHT).sqrt()
    tables = fit_tables(table, bias, _states(network, train, stage.sentences), weights, spec.pvq, stage.rounds)
    added = {f"pvq.{field.name}": getattr(tables, field.name).numpy() for field in fields(tables)}
    added["pvq.codes"] = added["pvq.codes"].astype(np.int32)
    fitted = Model(model.description.model_copy(update={"spec": spec}), {**model.weights, **added}, model.vocabulary)
    return fitted, recall(tables, table, bias, _states(network, dev, stage.sentences), stage.candidates)


def fit_tables(table: Tensor, bias: Tensor, states: Tensor, weights: Tensor, pvq: PVQ, rounds: int) -> Tables:
    """Minimise Σ_word weight · mean over `states` of (exact logit − lookup score)².

    The patent quantizes a table's first columns, which only works if the model is trained to it.
    Here the table is whitened by the states' covariance, so that distance is logit error, and the split
    is chosen: k-means on the shared directions alternates with PCA of what the clusters leave over.
    """
    variances, axes = torch.linalg.eigh(states.T.cov().double())
    spread = variances.clamp(min=variances.max() * 1e-8).sqrt()
    points = table @ (axes * spread).float()

    codes = None
    directions, _ = _principal(points - weights @ points / weights.sum(), weights, pvq.exclusive_dims)
    for _ in range(rounds):
        shared = points - points @ directions @ directions.T
        codes = balanced_kmeans(shared, weights, pvq.clusters, 1, codes)
        rest = points - centroids(points, weights, codes, pvq.clusters)[codes]
        directions, sizes = _principal(rest, weights, pvq.exclusive_dims)
    assert codes is not None

    # Both factors become int8, so each takes the square root of a direction's size.
    balance = sizes.sqrt()
    codebook = centroids(table, weights, codes, pvq.clusters)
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


def _frequencies(examples: Examples, vocab_size: int) -> Tensor:
    """[V] with mean 1. Every target language counts the same, and so does every corpus within one."""
    corpora = Counter(corpus.pair.target for corpus, _ in examples.spans)
    total = np.zeros(vocab_size)
    for corpus, span in examples.spans:
        counts = np.bincount(examples.targets.tokens(span.start, span.stop), minlength=vocab_size)
        total += counts / counts.sum() / corpora[corpus.pair.target]
    return torch.from_numpy(total / total.mean()).float()


def _states(network: Network, examples: Examples, sentences: int) -> Tensor:
    """[tokens, D]: the decoder's final states on `sentences` random pairs of each corpus."""
    chosen = np.concatenate([span.start + torch.randperm(len(span))[:sentences].numpy() for _, span in examples.spans])
    states = []
    for indices in tqdm(examples.group(chosen, 1024), "Decoder states", disable=None):
        batch = examples.batch(indices, torch.device("cpu"))
        states.append(network(batch.source, batch.previous)[batch.target != PAD])
    return torch.cat(states)
