"""The form for the CPU: graphs cut at attention, which the engine's kernels do between the subgraphs."""

import numpy as np
import onnx

from tolka_models.bundle import Model
from tolka_models.graph.layers import Layers
from tolka_models.graph.nodes import FLOAT, INT32, Nodes
from tolka_models.graph.plan import Attention, Subgraph
from tolka_models.graph.products import FloatProducts, Int8Products
from tolka_models.shapes import BLOCK_WIDTH, Side
from tolka_models.spec import Array

NO_BLOCKS: dict[str, Array] = {
    "block_codes": np.zeros((0, 0), np.uint8),
    "centre_codes": np.zeros(0, np.int32),
    "block_scales": np.zeros(0, np.float32),
    "block_codebook": np.zeros((0, BLOCK_WIDTH), np.float32),
}


class CutLayers(Layers):
    def __init__(self, model: Model, nodes: Nodes, products: FloatProducts) -> None:
        super().__init__(model, nodes, products)
        self._subgraphs: list[tuple[list[onnx.NodeProto], Attention | None]] = []
        exact = self.output.exact_table
        table, scales = self.products.table(np.zeros((0, self.spec.width), np.float32) if exact is None else exact)
        shared = {"exact_table": table} | self.output.tables
        for name, array in shared.items():
            nodes.feed(name, array)  # It is then in memory once.
        self.tables |= NO_BLOCKS | shared | {"exact_scales": scales * self.spec.output_scale}
        self.tables["aligning_heads"] = self.aligning_heads

    def attend_self(self, side: Side, layer: int, projected: str) -> str:
        # The encoder borrows the first layer of its sentences' slots, which `store_source` then fills.
        layer = 0 if side == "encoder" else layer
        return self._cut(kind="self", layer=layer, projected=projected, bias=self._bias_table(side))

    def attend_both(self, layer: int, projected: str) -> str:
        return self._cut(kind="both", layer=layer, projected=projected, bias=self._bias_table("decoder"))

    def attend_source(self, layer: int, queries: str) -> str:
        return self._cut(kind="source", layer=layer, projected=queries, aligns=self.aligns(layer))

    def store_source(self, layer: int, keys_and_values: str) -> None:
        self._cut(kind="store", layer=layer, projected=keys_and_values)

    def choose(self, state: str) -> list[str]:
        """A subgraph of its own, which stops at the products: the kernels add them up, shortlist and rescore."""
        state = self.op("Identity", state, to_name="states")
        self._subgraphs.append((self.nodes.take(), None))
        output, is_int8 = self.output, isinstance(self.products, Int8Products)
        centred, exclusive, clusters, blocks = output.project(state)
        outputs = {"cluster_scores": clusters} | ({"block_states": blocks, "centred": centred} if blocks else {})
        if blocks and is_int8:  # A kernel multiplies these by the levels.
            outputs["exclusive_states"] = exclusive
        else:
            rows = self.products.rows(exclusive)
            outputs["sums"], outputs["row_scales"], scales = self.products.unscaled(rows, output.matrix)
            self.nodes.declare("sums", INT32 if is_int8 else FLOAT, None, None)
            self.tables["column_scales"] = scales
        self.tables |= {"column_bias": output.bias, "column_words": output.words, "further_codes": output.further_codes}
        self.tables["exact_bias"] = output.exact_bias
        return [self.op("Identity", value, to_name=name) for name, value in outputs.items()]

    def to_heads(self, array: Array) -> Array:
        """Interleaved, so that column c is of head c mod H."""
        padded = super().to_heads(array)
        return padded.reshape(self.spec.heads, self.head_width, -1).swapaxes(0, 1).reshape(padded.shape)

    def rms_norm(self, x: str, weight: Array) -> str:
        # ONNX Runtime's own operator: unlike ReduceMean, it sums one row just as it sums many.
        return self.op("SimplifiedLayerNormalization", x, weight, epsilon=self.spec.norm_epsilon)

    def save(self, side: Side, outputs: list[str]) -> tuple[Subgraph, ...]:
        if self.nodes.written:
            self._subgraphs.append((self.nodes.take(), None))
        wanted = set(outputs)
        subgraphs: list[Subgraph] = []
        while self._subgraphs:  # Last first, so that each subgraph knows what later ones read.
            nodes, attention = self._subgraphs.pop()
            wanted |= {attention.projected} if attention else set()
            made = tuple(name for node in nodes for name in node.output if name in wanted)
            inputs = self.nodes.needs(nodes)
            spent = tuple(name for name in inputs if name not in wanted)
            file = f"{side}-{len(self._subgraphs):02}.onnx"
            self.nodes.save(file, nodes, made)
            subgraphs.insert(0, Subgraph(file=file, inputs=inputs, outputs=made, spent=spent, then=attention))
            wanted |= set(inputs)
        return tuple(subgraphs)

    def _bias_table(self, side: Side) -> str:
        bias = self.position_bias(side)
        if bias is None:
            return ""
        self.tables[side] = bias.T
        return side

    def _cut(self, **fields: object) -> str:
        attention = Attention.model_validate({"result": self.nodes.name("attended"), **fields})
        self._subgraphs.append((self.nodes.take(), attention))
        return attention.result
