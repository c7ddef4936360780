"""k-means with clusters of equal size."""

import math

import torch
from torch import Tensor


def centroids(points: Tensor, weights: Tensor, codes: Tensor, clusters: int) -> Tensor:
    """[K, dims]: each cluster's weighted mean."""
    sums = points.new_zeros(clusters, points.shape[1]).index_add_(0, codes, points * weights[:, None])
    return sums / weights.new_zeros(clusters).index_add_(0, codes, weights).clamp(min=1e-30)[:, None]


def assign(points: Tensor, weights: Tensor, centres: Tensor) -> Tensor:
    """A code for each point, with at most ⌈points / K⌉ in a cluster.

    In each round, every unplaced point asks for the nearest cluster with room. A cluster takes first
    the points that would lose most by going to their second choice.
    """
    distances = centres.square().sum(1) - 2 * points @ centres.T
    room = torch.full((len(centres),), math.ceil(len(points) / len(centres)), device=points.device)
    codes = torch.full((len(points),), -1, device=points.device)
    while len(unplaced := (codes < 0).nonzero()[:, 0]):
        available = room.nonzero()[:, 0]
        nearest, choices = distances[unplaced][:, available].topk(min(2, len(available)), largest=False)
        by_regret = (weights[unplaced] * (nearest[:, -1] - nearest[:, 0])).argsort(descending=True, stable=True)
        wanted, by_cluster = available[choices[by_regret, 0]].sort(stable=True)
        place_in_line = torch.arange(len(wanted), device=points.device) - torch.searchsorted(wanted, wanted)
        taken = place_in_line < room[wanted]
        codes[unplaced[by_regret[by_cluster]][taken]] = wanted[taken]
        room -= wanted[taken].bincount(minlength=len(centres))
    return codes


def balanced_kmeans(points: Tensor, weights: Tensor, clusters: int, rounds: int, codes: Tensor | None = None) -> Tensor:
    """Improve `codes`, or start from centres drawn by weight."""
    if codes is None:
        codes = assign(points, weights, points[weights.multinomial(clusters)])
    for _ in range(rounds):
        codes = assign(points, weights, centroids(points, weights, codes, clusters))
    return codes
