"""The word tables of residual PVQ, which the embedding and the output layer share."""

import numpy as np

from tolka_models.bundle import Model
from tolka_models.graph.nodes import INT32
from tolka_models.graph.output import OutputLayer, Projections
from tolka_models.graph.plan import LEVEL_GROUP, SMALLEST_SCALE, VECTOR_WIDTH
from tolka_models.graph.products import FloatProducts
from tolka_models.pvq.expansion import MIDDLE, exclusive_part, lookup_bias, lookup_codes
from tolka_models.shapes import LEVELS
from tolka_models.spec import Array


class ResidualOutputLayer(OutputLayer):
    """Its `tables` have a row for each column, and after those for each word that is only read.

    `levels` is [tiles · X / LEVEL_GROUP · VECTOR_WIDTH, 4]: each group of dimensions for a tile of neighbouring rows.
    """

    def __init__(self, model: Model, products: FloatProducts) -> None:
        super().__init__(model, products)
        weights, rows = self.weights, np.arange(self.spec.table_rows)
        others = np.setdiff1d(rows, self.words)
        order = np.concatenate([self.words, others, np.zeros(-len(others) % VECTOR_WIDTH, np.int32)])
        halves = weights["pvq.levels"][order].reshape(-1, VECTOR_WIDTH, self.matrix.shape[1] // LEVEL_GROUP, 2, 4)
        self.tables = {
            "word_places": np.unique(order, return_index=True)[1][-self.spec.vocab_size :, None].astype(np.int32),
            "levels": (halves[..., 0, :] | halves[..., 1, :] << 4).swapaxes(1, 2).reshape(-1, 4),
            "level_scales": weights["pvq.level_scales"][order],
            "block_codes": weights["pvq.block_codes"][order],
            "block_scales": weights["pvq.block_scales"][order],
            "block_codebook": weights["pvq.block_codebook"],
            "centre_codes": weights["pvq.codes"][order].astype(np.int32),
        }
        self.exact_table, self.exact_bias = weights["pvq.centres"], np.zeros(0, np.float32)

    def project(self, state: str) -> Projections:
        nodes, products = self.products.nodes, self.products
        weights, centred = self.weights, nodes.op("Sub", state, self.weights["pvq.mean"])
        matrices = [weights["pvq.level_basis"], weights["pvq.centres"][: self.clusters], weights["pvq.block_basis"]]
        projected = products.linear(products.rows(centred), np.concatenate(matrices) * self.spec.output_scale)
        parts = [nodes.name("projected") for _ in matrices]
        exclusive, clusters, blocks = nodes.multi("Split", parts, projected, [*map(len, matrices)], axis=1)
        return Projections(centred, exclusive, clusters, blocks)

    def embed(self, tokens: str) -> str:
        op, weights, scale = self.products.op, self.weights, self.spec.embedding_scale
        places = op("Gather", self.tables["word_places"], tokens)  # [R, 1]
        # Both parts go through one int8 product, so each of its factors takes the square root of their ratio.
        levels, blocks = weights["pvq.level_basis"], weights["pvq.block_basis"]
        sizes = [
            np.abs(each).mean() + SMALLEST_SCALE for each in (self.matrix, weights["pvq.block_scales"], levels, blocks)
        ]
        balance = np.float32(np.sqrt(sizes[1] / sizes[0] * sizes[2] / sizes[3]))
        parts = op("Concat", self._exclusive(places, balance), op("Flatten", self._blocks(places)), axis=1)
        by_byte = levels.reshape(-1, 2, 4, self.spec.width).swapaxes(1, 2).reshape(levels.shape)
        basis = np.concatenate([by_byte / balance, blocks]) * scale
        shared = op("Flatten", self._centres(places, scale))
        return op("Add", shared, self.products.linear(self.products.rows(parts), basis.T))

    def rescore(self, scores: str, columns: str, projections: Projections) -> str:
        """Each word's own centre takes the place of its cluster's."""
        op, size = self.products.op, np.int32(len(self.words) // self.clusters)
        clusters = op("GatherElements", projections.clusters, op("Div", op("Cast", columns, to=INT32), size), axis=1)
        centres = self._dots(self._centres(columns, self.spec.output_scale), projections.state)
        blocks = self._dots(self._blocks(columns), projections.blocks)
        return op("Add", op("Sub", scores, clusters), op("Add", centres, blocks))

    def _lookup(self) -> tuple[Array, Array, Array]:
        weights = self.weights
        return lookup_codes(weights)[:, None], exclusive_part(weights), lookup_bias(self.spec, weights)

    def _centres(self, places: str, scale: float) -> str:
        """[R, N] → [R, N, D]."""
        codes = self.products.op("Gather", self.tables["centre_codes"], places)
        return self.products.lookup(self.weights["pvq.centres"], codes, scale)

    def _exclusive(self, places: str, scale: np.float32) -> str:
        """[R, 1] → [R, X], in the order of the bytes."""
        op, tile = self.products.op, self.matrix.shape[1] // LEVEL_GROUP * VECTOR_WIDTH
        first = op("Add", places, op("Mul", op("Div", places, np.int32(VECTOR_WIDTH)), np.int32(tile - VECTOR_WIDTH)))
        packed = self._bytes("levels", op("Add", first, np.arange(0, tile, VECTOR_WIDTH, dtype=np.int32)))
        halves = np.stack(np.divmod(np.arange(LEVELS**2, dtype=np.float32), LEVELS)[::-1], 1) - np.float32(MIDDLE)
        return op(
            "Mul",
            op("Flatten", op("Gather", halves * scale, packed)),
            op("Gather", self.tables["level_scales"], places),
        )

    def _blocks(self, places: str) -> str:
        """[R, N] → [R, N, blocks · BLOCK_WIDTH]."""
        op = self.products.op
        codewords = op("Gather", self.tables["block_codebook"], self._bytes("block_codes", places))
        scales = op("Unsqueeze", op("Gather", self.tables["block_scales"], places), [2])
        return op("Mul", op("Reshape", codewords, [0, 0, -1]), scales)

    def _bytes(self, table: str, rows: str) -> str:
        return self.products.op("Cast", self.products.op("Gather", self.tables[table], rows), to=INT32)
