"""The word tables: the embedding, the lookup-softmax that shortlists words, and the table that rescores them."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tolka_models.bundle import Model
from tolka_models.graph.plan import NEVER, VECTOR_WIDTH
from tolka_models.graph.products import FloatProducts
from tolka_models.spec import MAX_BEAM, Array, CompactPVQ, RescoredPVQ, ResidualPVQ

CACHED_SCORES = 750_000


class Projections(NamedTuple):
    """What the tables multiply, of the decoder's final states."""

    state: str  # [R, D], for `exact_table`.
    exclusive: str  # [R, X]
    clusters: str  # [R, blocks·K]: their scores.
    blocks: str = ""  # Of residual PVQ.


class OutputLayer:
    """Scores for the whole vocabulary, laid out as K clusters of equally many columns.

        score[c] = cluster_scores[c // size] + Σ cluster_scores[further_codes[c]] + matrix[c] · exclusive + bias[c]

    Since words are sorted by their first code, its lookup is a broadcast addition. Only the further
    blocks of compact PVQ are gathered. A dense model is one cluster whose `matrix` is its whole table.
    """

    def __init__(self, model: Model, products: FloatProducts) -> None:
        self.products = products
        self.weights = model.weights
        self.spec = spec = model.description.spec
        self.exact_bias = model.output_bias()
        self.exact_table = model.output_table() if isinstance(spec.lookup, RescoredPVQ | None) else None
        self.clusters = spec.lookup.clusters if spec.lookup else 1
        self.tables: dict[str, Array] = {}  # Those that both the graphs and the kernels read.
        codes, matrix, bias = self._lookup()
        writable = model.writable_words()
        columns = _columns(writable, codes[writable, 0], self.clusters)
        self.words = np.maximum(columns, 0)
        self.further_codes = _stacked(codes, self.clusters)[self.words, 1:]
        self.matrix = matrix[self.words]
        self.bias = np.where(columns >= 0, bias[self.words], NEVER).astype(np.float32)
        candidates = spec.pvq.candidates if isinstance(spec.pvq, RescoredPVQ | ResidualPVQ) else MAX_BEAM + 1
        self.shortlist = min(candidates, len(writable))
        # Few enough for their scores to stay in the processor's cache, but enough to pay for reading the matrix.
        self.rows_at_once = max(CACHED_SCORES // len(columns), math.ceil(matrix.shape[1] / 6))

    def project(self, state: str) -> Projections:
        op, products = self.products.op, self.products
        if isinstance(self.spec.lookup, CompactPVQ):
            codebooks = self.weights["pvq.codebook"] * self.spec.output_scale
            bounds = [*(block * codebooks.shape[2] for block in range(len(codebooks) + 1)), self.spec.width]
            *blocks, exclusive = (op("Slice", state, [a], [b], [1]) for a, b in pairwise(bounds))
            scores = map(products.linear, map(products.rows, blocks), codebooks, strict=True)
            return Projections(state, exclusive, op("Concat", *scores, axis=1))
        rows = products.rows(state)
        if self.spec.lookup is None:
            return Projections(state, state, products.linear(rows, np.zeros((1, self.spec.width), np.float32)))
        return Projections(
            state, *(products.linear(rows, self.weights[name]) for name in ("pvq.basis", "pvq.codebook"))
        )

    def rescore(self, scores: str, columns: str, projections: Projections) -> str:
        """The logits [R, N] of shortlisted columns, which have these scores."""
        if self.exact_table is None:
            return scores
        op, words = self.products.op, self.products.op("Gather", self.words, columns)
        vectors = self.products.lookup(self.exact_table, words, self.spec.output_scale)  # [R, N, D]
        return op("Add", self._dots(vectors, projections.state), op("Gather", self.exact_bias, words))

    def embed(self, tokens: str) -> str:
        """[R] → [R, D], scaled."""
        op, scale = self.products.op, self.spec.embedding_scale
        if self.spec.compact is None:
            return self.products.lookup(self.weights["embedding.weight"], tokens, scale)
        codes = op("Gather", _stacked(self.weights["pvq.codes"], self.spec.compact.clusters), tokens)
        shared = op("Reshape", op("Gather", np.concatenate(self.weights["pvq.codebook"]) * scale, codes), [0, -1])
        return op("Concat", shared, self.products.lookup(self.weights["pvq.exclusive"], tokens, scale), axis=1)

    def _dots(self, vectors: str, rows: str) -> str:
        """[R, N, D] and [R, D] → [R, N]."""
        op = self.products.op
        return op("Squeeze", op("MatMul", vectors, op("Unsqueeze", rows, [2])), [2])

    def _lookup(self) -> tuple[Array, Array, Array]:
        """By word: the codes [V, blocks], the matrix and the bias."""
        weights, spec = self.weights, self.spec
        if isinstance(spec.lookup, RescoredPVQ):
            return weights["pvq.codes"][:, None], weights["pvq.exclusive"], weights["pvq.bias"]
        if self.exact_table is None:
            return weights["pvq.codes"], weights["pvq.exclusive"] * spec.output_scale, self.exact_bias
        return np.zeros((spec.vocab_size, 1), np.int32), self.exact_table * spec.output_scale, self.exact_bias


def _stacked(codes: Array, clusters: int) -> Array:
    """Codes [V, blocks] as indices into all blocks' clusters, laid end to end."""
    return np.asarray(codes + clusters * np.arange(codes.shape[1]), np.int32)


def _columns(words: Array, codes: Array, clusters: int) -> Array:
    """The word in each column, cluster by cluster, with −1 as padding."""
    size = math.ceil(np.bincount(codes).max() / VECTOR_WIDTH) * VECTOR_WIDTH
    order = np.argsort(codes, kind="stable")
    sorted_codes = codes[order]
    columns = np.full((clusters, size), -1, np.int32)
    columns[sorted_codes, np.arange(len(codes)) - np.searchsorted(sorted_codes, sorted_codes)] = words[order]
    return columns.ravel()
