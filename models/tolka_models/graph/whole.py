"""The form for CUDA and other ONNX users: one graph a side, in standard operators only."""

from collections.abc import Callable

import numpy as np

from tolka_models.bundle import Model
from tolka_models.graph.layers import Layers
from tolka_models.graph.nodes import FLOAT, INT32, INT64, Nodes
from tolka_models.graph.plan import NEVER, Subgraph
from tolka_models.graph.products import FloatProducts
from tolka_models.spec import Side


class WholeLayers(Layers):
    """Each layer's cache is a pool [slots, 2·I] that is both an input and an output.

    docs/architecture.md lists the inputs and outputs.
    """

    def __init__(self, model: Model, nodes: Nodes, products: FloatProducts) -> None:
        super().__init__(model, nodes, products)
        self._biases: dict[str, str] = {}
        self._weights = ""  # Of the last attention: [groups, H, queries, keys].
        self._alignments: list[str] = []
        self._stored: set[int] = set()  # The layers whose cache this graph has written.
        nodes.declare("slots", INT64, "rows")
        nodes.declare("history", INT32, "rows", "target_length")
        nodes.declare("future", INT32, "rows", "future_length")
        nodes.declare("future_lengths", INT32, "rows")
        nodes.declare("sources", INT32, "rows", "source_length")
        nodes.declare("source_lengths", INT32, "rows")
        nodes.declare("words", INT32, "rows", self.output.shortlist)
        nodes.declare("log_probs", FLOAT, "rows", self.output.shortlist)
        for layer in range(self.spec.decoder_layers):
            for name in (f"cache_{layer}", f"new_cache_{layer}"):
                nodes.declare(name, products.element, "pool", 2 * self.inner)

    def attend_self(self, side: Side, layer: int, projected: str) -> str:
        queries = self._columns(projected, 0, 1)
        keys_and_values = self._columns(projected, 1, 3)
        if side == "encoder":
            bias = self._once("encoder", self._encoder_bias)
            packed = [self.op("Unsqueeze", value, [0]) for value in (queries, self.products.narrowed(keys_and_values))]
            return self._attend(packed[0], packed[1], bias)
        self.store_source(layer, keys_and_values)
        return self._attend_cache(layer, queries, "history", self._once("history", self._history_bias))

    def attend_both(self, layer: int, projected: str) -> str:
        history = self.attend_self("decoder", layer, projected)
        bias = self._once("future", lambda: self._target_bias("future", "future_lengths"))
        return self.op(
            "Concat", history, self._attend_cache(layer, self._columns(projected, 0, 1), "future", bias), axis=1
        )

    def attend_source(self, layer: int, queries: str) -> str:
        attended = self._attend_cache(layer, queries, "sources", self._once("sources", self._source_bias))
        if self.aligns(layer):
            weights = self.op("Mul", self._weights, self.aligning_heads[:, None, None])
            self._alignments.append(self.op("ReduceSum", weights, [1, 2], keepdims=0))
        return attended

    def store_source(self, layer: int, keys_and_values: str) -> None:
        slots, values = self.op("Unsqueeze", "slots", [1]), self.products.narrowed(keys_and_values)
        self.op("ScatterND", f"cache_{layer}", slots, values, to_name=f"new_cache_{layer}")
        self._stored.add(layer)

    def choose(self, state: str) -> list[str]:
        """Shortlist by the lookup-softmax, rescore, and normalise over exact and remaining scores."""
        op, output = self.op, self.output
        rows, clusters = output.split(state)
        scores = self.products.linear(rows, output.matrix, output.bias)  # [R, columns]
        first = op("Unsqueeze", op("Slice", clusters, [0], [output.clusters], [1]), [2])
        scores = op("Reshape", op("Add", op("Reshape", scores, [0, output.clusters, -1]), first), [0, -1])
        for codes in output.further_codes.T:
            scores = op("Add", scores, op("Gather", clusters, codes, axis=1))
        logits, columns = self._top(scores)
        words = op("Gather", output.words, columns)  # [R, N]
        if output.exact_table is not None:
            vectors = self.products.lookup(output.exact_table, words, self.spec.output_scale)  # [R, N, D]
            logits = op("Squeeze", op("MatMul", vectors, op("Unsqueeze", state, [2])), [2])
            logits = op("Add", logits, op("Gather", output.exact_bias, words))
            scores = op("ScatterElements", scores, columns, logits, axis=1)
        total = op("ReduceLogSumExp", scores, axes=[1])
        best, order = self._top(logits)
        op("GatherElements", words, order, axis=1, to_name="words")
        op("Sub", best, total, to_name="log_probs")
        return ["words", "log_probs", op("Sum", *self._alignments, to_name="alignment")]

    def save(self, side: Side, outputs: list[str]) -> tuple[Subgraph, ...]:
        nodes = self.nodes.take()
        results = (*outputs, *(f"new_cache_{layer}" for layer in sorted(self._stored)))
        self._stored.clear()
        self.nodes.save(f"{side}.onnx", nodes, results)
        return (Subgraph(file=f"{side}.onnx", inputs=self.nodes.needs(nodes), outputs=results),)

    def _attend_cache(self, layer: int, queries: str, slots: str, bias: str) -> str:
        pool = f"new_cache_{layer}" if layer in self._stored else f"cache_{layer}"
        cached = self.op("Gather", pool, slots)  # [R, keys, 2·I]
        return self._attend(self.op("Unsqueeze", queries, [1]), cached, bias)

    def _attend(self, queries: str, keys_and_values: str, bias: str) -> str:
        """[groups, queries, I] over [groups, keys, 2·I], which is narrowed → [groups·queries, I]."""

        def heads(value: str, order: list[int]) -> str:
            split = self.op("Reshape", value, [0, 0, self.spec.heads, self.head_width])
            return self.op("Transpose", split, perm=order)

        keys = heads(self._columns(keys_and_values, 0, 1), [0, 2, 3, 1])
        values = heads(self._columns(keys_and_values, 1, 2), [0, 2, 1, 3])
        narrowed, widened = self.products.narrowed, self.products.widened
        scores = widened(self.op("MatMul", heads(narrowed(queries), [0, 2, 1, 3]), keys))
        self._weights = self.op("Softmax", self.op("Add", scores, bias), axis=-1)
        attended = widened(self.op("MatMul", narrowed(self._weights), values))
        return self.op("Reshape", self.op("Transpose", attended, perm=[0, 2, 1, 3]), [-1, self.inner])

    def _encoder_bias(self) -> str:
        """[H, T, T]. Packed tokens are of one sentence when index − position is the same."""
        starts = self.op("Sub", self._count("positions", 0), "positions")
        together = self.op("Equal", starts, self.op("Unsqueeze", starts, [1]))
        return self._bias("encoder", self.op("Sub", "positions", self.op("Unsqueeze", "positions", [1])), together)

    def _history_bias(self) -> str:
        return self._target_bias("history", self.op("Add", "positions", np.int32(1)))

    def _target_bias(self, slots: str, lengths: str) -> str:
        """[R, H, 1, L]."""
        keys = self._count(slots, 1)
        offsets = self.op("Sub", keys, self.op("Unsqueeze", "positions", [1]))
        bias = self._bias("decoder", offsets, self.op("Less", keys, self.op("Unsqueeze", lengths, [1])))
        return self.op("Unsqueeze", self.op("Transpose", bias, perm=[1, 0, 2]), [2])

    def _source_bias(self) -> str:
        """[R, 1, 1, S]."""
        visible = self.op("Less", self._count("sources", 1), self.op("Unsqueeze", "source_lengths", [1]))
        return self.op("Unsqueeze", self.op("Where", visible, 0.0, NEVER), [1, 2])

    def _bias(self, side: Side, offsets: str, visible: str) -> str:
        """[H or 1, queries, keys], from offsets and a mask that is True where a key may be read."""
        table = self.position_bias(side)
        if table is None:
            return self.op("Unsqueeze", self.op("Where", visible, 0.0, NEVER), [0])
        reach = np.int32(table.shape[1] // 2)
        columns = self.op("Add", self.op("Max", self.op("Min", offsets, reach), -reach), reach)
        return self.op("Where", visible, self.op("Gather", table, columns, axis=1), NEVER)

    def _once(self, name: str, write: Callable[[], str]) -> str:
        if name not in self._biases:
            self._biases[name] = write()
        return self._biases[name]

    def _count(self, value: str, axis: int) -> str:
        """0, 1, … along one axis of `value`."""
        size = self.op("Gather", self.op("Shape", value), np.int64(axis))
        return self.op("Cast", self.op("Range", np.int64(0), size, np.int64(1)), to=INT32)

    def _columns(self, value: str, first: int, last: int) -> str:
        return self.op("Slice", value, [first * self.inner], [last * self.inner], [-1])

    def _top(self, scores: str) -> list[str]:
        results = [self.nodes.name("top_scores"), self.nodes.name("top_columns")]
        return self.nodes.multi("TopK", results, scores, [self.output.shortlist])
