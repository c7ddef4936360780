"""k-means with clusters of equal size."""

import math

import numpy as np

from tolka_models.spec import Array

CHUNK = 512  # Points whose distances stay in the processor's cache.


def word_weights(frequencies: Array) -> Array:
    """How much each word's error counts, from frequencies with mean 1. The floor keeps unseen words, such as names."""
    return frequencies + np.float32(0.2)


def centroids(points: Array, weights: Array, codes: Array, clusters: int) -> Array:
    """[K, dims]: each cluster's weighted mean, or zeros for an empty one."""
    order, means = codes.argsort(kind="stable"), np.zeros((clusters, points.shape[1]), points.dtype)
    for cluster, members in enumerate(np.split(order, np.bincount(codes, minlength=clusters).cumsum()[:-1])):
        if len(members):
            means[cluster] = weights[members] @ points[members] / weights[members].sum()
    return means


def assign(points: Array, weights: Array, centres: Array) -> Array:
    """A code for each point, with at most ⌈points / K⌉ in a cluster.

    In each round, every unplaced point asks for the nearest cluster with room. A cluster takes first
    the points that would lose most by going to their second choice.
    """
    distances, unplaced, available = _distances(points, centres), np.arange(len(points)), np.arange(len(centres))
    room = np.full(len(centres), math.ceil(len(points) / len(centres)))
    codes = np.full(len(points), -1)
    while len(unplaced):  # `distances` is [unplaced, available].
        choices = np.arange(len(unplaced)), distances.argmin(1)
        first = distances[choices]
        distances[choices] = np.inf
        regret = weights[unplaced] * (distances.min(1) - first)
        distances[choices] = first
        line = np.lexsort((-regret, choices[1]))
        wanted = available[choices[1][line]]
        taken = np.arange(len(wanted)) - np.searchsorted(wanted, wanted) < room[wanted]
        codes[unplaced[line[taken]]] = wanted[taken]
        room -= np.bincount(wanted[taken], minlength=len(centres))
        rows, columns = codes[unplaced] < 0, room[available] > 0
        distances, unplaced, available = distances[rows].compress(columns, 1), unplaced[rows], available[columns]
    return codes


def nearest(points: Array, centres: Array) -> Array:
    """Each point's nearest centre."""
    chunks = (points[first : first + CHUNK] for first in range(0, len(points), CHUNK))
    return np.concatenate([_distances(chunk, centres).argmin(1) for chunk in chunks])


def kmeans(points: Array, weights: Array, centres: Array, rounds: int, balanced: bool = True) -> Array:
    """Each point's code after `rounds` assignments, starting from `centres`."""
    for _ in range(rounds):
        codes = assign(points, weights, centres) if balanced else nearest(points, centres)
        centres = centroids(points, weights, codes, len(centres))
    return codes


def spread_centres(points: Array, weights: Array, draws: Array) -> Array:
    """k-means++: points drawn one by one, by weight times squared distance to the nearest one drawn.

    `draws` has a uniform random number for each.
    """
    chosen, gaps, lengths = [], np.ones_like(weights), np.square(points).sum(1)
    for draw in draws:
        mass = (weights * gaps).cumsum()
        chosen.append(min(int(mass.searchsorted(draw * mass[-1])), len(points) - 1))
        distances = np.maximum(lengths + _distances(points, points[chosen[-1:]])[:, 0], 0)
        gaps = distances if len(chosen) == 1 else np.minimum(gaps, distances)
    return points[chosen]


def _distances(points: Array, centres: Array) -> Array:
    """[points, K]: squared distances, less each point's own squared length."""
    distances: Array = points @ (-2 * centres.T)
    distances += np.square(centres).sum(1)
    return distances
