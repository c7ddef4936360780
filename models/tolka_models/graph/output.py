"""The output layer: the lookup-softmax that shortlists words, and the table that rescores them."""

import math

import numpy as np

from tolka_models.bundle import Model
from tolka_models.graph.plan import LANES, NEVER
from tolka_models.graph.products import FloatProducts, Rows
from tolka_models.spec import MAX_BEAM, Array


class OutputLayer:
    """Scores for the whole vocabulary, laid out as K clusters of equally many columns.

        score[column] = cluster_scores[column // size] + matrix[column] · rows + bias[column]

    Since words are sorted by code, the patent's lookup of a word's cluster score is a broadcast
    addition. A dense model is one cluster whose `matrix` is its whole table.
    """

    def __init__(self, model: Model, products: FloatProducts) -> None:
        self.products = products
        self.weights = weights = model.weights
        self.spec = spec = model.description.spec
        self.exact_table = weights[spec.output_table]
        self.exact_bias = weights.get("output_bias", np.zeros(spec.vocab_size, np.float32))
        if spec.pvq:
            codes, matrix, bias = weights["pvq.codes"], weights["pvq.exclusive"], weights["pvq.bias"]
        else:
            codes = np.zeros(spec.vocab_size, np.int32)
            matrix, bias = self.exact_table * spec.output_scale, self.exact_bias

        self.clusters = spec.pvq.clusters if spec.pvq else 1
        columns = _columns(codes, self.clusters)
        usable = (columns >= 0) & ~np.isin(columns, model.tokenizer().unwritable(spec.vocab_size))
        self.words = np.maximum(columns, 0)
        self.matrix = matrix[self.words]
        self.bias = np.where(usable, bias[self.words], NEVER).astype(np.float32)
        self.shortlist = min(spec.pvq.candidates if spec.pvq else MAX_BEAM + 1, int(usable.sum()))

    def split(self, state: str) -> tuple[Rows, str]:
        """The rows that `matrix` multiplies, and the cluster scores [R, K]."""
        rows = self.products.rows(state)
        if self.spec.pvq is None:
            return rows, self.products.linear(rows, np.zeros((1, self.spec.width), np.float32))
        exclusive = self.products.rows(self.products.linear(rows, self.weights["pvq.basis"]))
        return exclusive, self.products.linear(rows, self.weights["pvq.codebook"])


def _columns(codes: Array, clusters: int) -> Array:
    """The word in each column, cluster by cluster, with −1 as padding."""
    size = math.ceil(np.bincount(codes).max() / LANES) * LANES
    order = np.argsort(codes, kind="stable")
    sorted_codes = codes[order]
    columns = np.full((clusters, size), -1, np.int32)
    columns[sorted_codes, np.arange(len(codes)) - np.searchsorted(sorted_codes, sorted_codes)] = order
    return columns.ravel()
