"""Fit the lookup-softmax to a trained output table, with no further training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tolka_models.bundle import Model
from tolka_models.pvq.clustering import assign, centroids, word_weights
from tolka_models.spec import Array, RescoredPVQ, ResidualPVQ, Spec
from tolka_models.tokenizer import Tokenizer

CLUSTER_WORDS, MAX_CLUSTERS = 128, 512
EXCLUSIVE_SHARE = 0.28  # Of the width.
CANDIDATES = (96, 192, 384)  # The shortlists to try.
WORTHWHILE = 0.6  # Of the dense layer's arithmetic, at most.
CHUNK = 2**23  # Logits at a time.


@dataclass(frozen=True)
class Tables:
    """A lookup-softmax, with the names that rescored PVQ gives its weights."""

    codes: Array
    codebook: Array
    basis: Array
    exclusive: Array
    bias: Array

    def scores(self, states: Array) -> Array:
        scores: Array = states @ self.basis.T @ self.exclusive.T
        scores += (states @ self.codebook.T).take(self.codes, 1)
        scores += self.bias
        return scores

    def exact_at(self, state: Array, logits: Array) -> Tables:
        """With the bias that gives one state these logits."""
        return replace(self, bias=self.bias + logits - self.scores(state[None])[0])


class OutputTable:
    """A dense model's output layer, over the words that it may write: logits = states · tableᵀ + bias."""

    def __init__(self, model: Model) -> None:
        self._model, self.words = model, model.writable_words()
        self.table = model.output_table()[self.words] * model.description.spec.output_scale
        self.bias = model.output_bias()[self.words]

    def expected_frequencies(self, states: Array) -> Array:
        """How often the model expects each of `words` in these states, with mean 1."""
        total = np.sum([_softmax(logits).sum(0) for _, logits in self._logits(states)], 0)
        return np.asarray(total / total.mean())

    def fit(
        self, states: Array, frequencies: Array, pvq: RescoredPVQ | ResidualPVQ, rounds: int, seed: int = 0
    ) -> Tables:
        """Minimise Σ_word weight · mean over `states` of (exact logit − lookup score)².

        The patent quantizes a table's first columns, which only works if the model is trained to it.
        Here the table is whitened by the states' covariance, so that distance is logit error, and the split
        is chosen: k-means on the shared directions alternates with PCA of what the clusters leave over.
        """
        # Rescoring forgives errors but not omissions, so rare words count for more than their frequency.
        weights = np.sqrt(word_weights(frequencies), dtype=np.float32)
        weights /= weights.sum()
        variances, axes = np.linalg.eigh(np.cov(states.T))
        spread = np.sqrt(variances.clip(variances.max() * 1e-8))
        points = self.table @ (axes * spread).astype(np.float32)
        points -= weights @ points
        weighted = points * np.sqrt(weights)[:, None]
        covariance = weighted.T @ weighted

        directions, _ = _principal(covariance, pvq.exclusive_dims)
        chances = weights.astype(np.float64)
        first = np.random.default_rng(seed).choice(
            len(points), pvq.clusters, len(points) < pvq.clusters, chances / chances.sum()
        )
        centres = points[first]
        for _ in range(rounds):
            # A point's exclusive part adds the same to its distance from every centre that has none.
            codes = assign(points, weights, centres - centres @ directions @ directions.T)
            centres = centroids(points, weights, codes, pvq.clusters)
            between = (centres.T * np.bincount(codes, weights, pvq.clusters)) @ centres
            directions, sizes = _principal(covariance - between, pvq.exclusive_dims)

        # Both factors become int8, so each takes the square root of a direction's size.
        balance = np.sqrt(sizes)
        codebook = centroids(self.table, weights, codes, pvq.clusters)
        basis = (directions * balance).T @ (axes / spread).T.astype(np.float32)
        exclusive = (points @ directions - (centres @ directions)[codes]) / balance
        tables = Tables(codes.astype(np.int32), codebook, basis, exclusive, self.bias)
        return tables.exact_at(mean := states.mean(0), self.bias + self.table @ mean)

    def ranks(self, tables: Tables, states: Array) -> Array:
        """In each state, how many words the lookup-softmax puts before the dense layer's best."""
        ranks = []
        for chunk, logits in self._logits(states):
            scores = tables.scores(chunk)
            ranks.append(np.count_nonzero(scores > np.take_along_axis(scores, logits.argmax(1)[:, None], 1), 1))
        return np.concatenate(ranks)

    def listed_probability(self, tables: Tables, states: Array, size: int) -> float:
        """The mean probability that a shortlist of `size` words holds."""
        total, size = 0.0, min(size, len(self.words))
        for chunk, logits in self._logits(states):
            listed = tables.scores(chunk).argpartition(-size, 1)[:, -size:]
            total += float(np.take_along_axis(_softmax(logits), listed, 1).sum())
        return total / len(states)

    def divergence(self, other: OutputTable, states: Array) -> float:
        """The mean Kullback–Leibler divergence of another table's distributions from this one's."""
        total = 0.0
        for (_, own), (_, others) in zip(self._logits(states), other._logits(states), strict=True):
            own, others = (_softmax(logits).clip(1e-30) for logits in (own, others))
            total += float(np.sum(own * np.log(own / others)))
        return total / len(states)

    def model_with(self, tables: Tables, pvq: RescoredPVQ) -> Model:
        model, added = self._model, {"pvq.codebook": tables.codebook, "pvq.basis": tables.basis}
        spec = model.description.spec.changed(pvq=pvq)
        for name, rows in (("codes", tables.codes), ("exclusive", tables.exclusive), ("bias", tables.bias)):
            added[f"pvq.{name}"] = np.zeros((spec.vocab_size, *rows.shape[1:]), rows.dtype)
            added[f"pvq.{name}"][self.words] = rows
        return model.changed(spec, {**model.weights, **added})

    def _logits(self, states: Array) -> Iterator[tuple[Array, Array]]:
        for chunk in np.array_split(states, min(math.ceil(len(states) * len(self.words) / CHUNK), len(states))):
            logits = chunk @ self.table.T
            logits += self.bias
            yield chunk, logits


def usual_pvq(spec: Spec, tokenizer: Tokenizer, worthwhile: float = WORTHWHILE) -> RescoredPVQ | None:
    """Sizes that suit a model. None if it has PVQ, or if its output layer is too small to gain."""
    words = spec.vocab_size - len(tokenizer.unwritable(spec.vocab_size))
    clusters = min(math.ceil(words / CLUSTER_WORDS), MAX_CLUSTERS)
    dims = 16 * math.ceil(EXCLUSIVE_SHARE * spec.width / 16)
    if spec.pvq or dims >= spec.width:
        return None
    pvq = RescoredPVQ(clusters=clusters, exclusive_dims=dims, candidates=CANDIDATES[-1])
    dense = spec.changed(vocab_size=words)
    return pvq if dense.changed(pvq=pvq).output_flops() < worthwhile * dense.output_flops() else None


def _principal(covariance: Array, count: int) -> tuple[Array, Array]:
    """The `count` directions [dims, count] of most variance, and the deviation along each."""
    variances, axes = np.linalg.eigh(covariance.astype(np.float64))
    return axes[:, -count:].astype(np.float32), np.sqrt(variances[-count:].clip(1e-12), dtype=np.float32)


def _softmax(logits: Array) -> Array:
    """In place."""
    logits -= logits.max(1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(1, keepdims=True)
    return logits
