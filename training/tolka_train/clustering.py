"""k-means with clusters of equal size."""

import math

import torch
from torch import Tensor


def word_weights(frequencies: Tensor) -> Tensor:
    """How much each word's error counts. The floor keeps words that the text lacks, such as names, usable."""
    return frequencies + 0.2


def centroids(points: Tensor, weights: Tensor, codes: Tensor, clusters: int) -> Tensor:
    """[K, dims]: each cluster's weighted mean."""
    sums = points.new_zeros(clusters, points.shape[1]).index_add_(0, codes, points * weights[:, None])
    return sums / weights.new_zeros(clusters).index_add_(0, codes, weights).clamp(min=1e-30)[:, None]


def assign(points: Tensor, weights: Tensor, centres: Tensor) -> Tensor:
    """A code for each point, with at most ⌈points / K⌉ in a cluster.

    In each round, every unplaced point asks for the nearest cluster with room. A cluster takes first
    the points that would lose most by going to their second choice.
    """
    distances = _distances(points, centres)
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


def kmeans(points: Tensor, weights: Tensor, centres: Tensor, rounds: int, balanced: bool = True) -> Tensor:
    """Each point's code after `rounds` assignments, starting from `centres`."""
    for _ in range(rounds):
        codes = assign(points, weights, centres) if balanced else _distances(points, centres).min(1).indices
        centres = centroids(points, weights, codes, len(centres))
    return codes


def spread_centres(points: Tensor, weights: Tensor, clusters: int) -> Tensor:
    """k-means++: points drawn one by one, by weight times squared distance to the nearest one drawn."""
    chosen, nearest = [], torch.ones_like(weights)
    for _ in range(clusters):
        mass = (weights * nearest).cumsum(0)
        chosen.append(int(torch.searchsorted(mass, torch.rand(()) * mass[-1])))
        distances = (points - points[chosen[-1]]).square_().sum(1)
        nearest = distances if len(chosen) == 1 else nearest.minimum(distances)
    return points[chosen]


def _distances(points: Tensor, centres: Tensor) -> Tensor:
    """[points, K]: squared distances, less each point's own squared length."""
    return torch.addmm(centres.square().sum(1), points, centres.T, alpha=-2)
