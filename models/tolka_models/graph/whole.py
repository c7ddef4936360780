"""The form for GPUs and other ONNX users: one graph a side, in standard operators only."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from tolka_models.bundle import Model
from tolka_models.graph.layers import Layers
from tolka_models.graph.nodes import FLOAT, INT32, INT64, Nodes
from tolka_models.graph.plan import NEVER, Subgraph
from tolka_models.graph.products import FloatProducts
from tolka_models.shapes import Side


class WholeLayers(Layers):
    """Each layer's cache is a pool [slots, 2·I] that is both an input and an output.

    To attend to a source, rows are laid out by sentence. The encoder also lays out the keys and values of all running
    sentences' sources, which each step then reads where they are.
    docs/architecture.md lists the inputs and outputs.
    """

    def __init__(self, model: Model, nodes: Nodes, products: FloatProducts) -> None:
        super().__init__(model, nodes, products)
        self._biases: dict[str, str] = {}
        self._weights = ""  # Of the last attention: [groups, H, queries, keys].
        self._alignments: list[str] = []
        self._sources: list[str] = []
        self._stored: set[int] = set()  # The layers whose cache this graph has written.
        nodes.declare("slots", INT64, "rows")
        nodes.declare("history", INT32, "rows", "target_length")
        nodes.declare("future", INT32, "rows", "future_length")
        nodes.declare("future_lengths", INT32, "rows")
        nodes.declare("sources", INT32, "running", "source_length")
        nodes.declare("members", INT32, "sentences", "most_rows")
        nodes.declare("places", INT32, "rows")
        nodes.declare("lengths", INT32, "sentences")
        nodes.declare("words", INT32, "rows", self.output.shortlist)
        nodes.declare("log_probs", FLOAT, "rows", self.output.shortlist)
        for layer in range(self.spec.decoder_layers):
            for name in (f"cache_{layer}", f"new_cache_{layer}"):
                nodes.declare(name, products.element, "pool", 2 * self.inner)
            shape = products.element, "running", self.spec.heads
            nodes.declare(f"source_keys_{layer}", *shape, self.head_width, "source_length")
            nodes.declare(f"source_values_{layer}", *shape, "source_length", self.head_width)

    def attend_self(self, side: Side, layer: int, projected: str) -> str:
        queries = self._columns(projected, 0, 1)
        keys_and_values = self._columns(projected, 1, 3)
        if side == "encoder":
            laid_out = self._by_head(self.op("Gather", self.products.narrowed(keys_and_values), "members"))
            return self._attend_by_sentence(queries, *laid_out, self._once("encoder", self._encoder_bias))
        self._store(layer, keys_and_values)
        return self._attend_cache(layer, queries, "history", self._once("history", self._history_bias))

    def attend_both(self, layer: int, projected: str) -> str:
        history = self.attend_self("decoder", layer, projected)
        bias = self._once("future", lambda: self._target_bias("future", "future_lengths"))
        return self.op(
            "Concat", history, self._attend_cache(layer, self._columns(projected, 0, 1), "future", bias), axis=1
        )

    def attend_source(self, layer: int, queries: str) -> str:
        op, bias = self.op, self._once("sources", lambda: self._padding_bias(self._count("source_keys_0", 3)))
        attended = self._attend_by_sentence(queries, f"source_keys_{layer}", f"source_values_{layer}", bias)
        if self.aligns(layer):
            weights = op("ReduceSum", op("Mul", self._weights, self.aligning_heads[:, None, None]), [1], keepdims=0)
            self._alignments.append(weights)
        return attended

    def store_source(self, layer: int, keys_and_values: str) -> None:
        self._store(layer, keys_and_values)
        laid_out = self._by_head(self.op("Gather", f"new_cache_{layer}", "sources"))
        for kind, value in zip(("keys", "values"), laid_out, strict=True):
            self._sources.append(self.op("Identity", value, to_name=f"source_{kind}_{layer}"))

    def choose(self, state: str) -> list[str]:
        """Shortlist by the lookup-softmax, rescore, and normalise over exact and remaining scores."""
        op, output = self.op, self.output
        projections = output.project(state)
        scores = self.products.linear(self.products.rows(projections.exclusive), output.matrix, output.bias)
        first = op("Unsqueeze", op("Slice", projections.clusters, [0], [output.clusters], [1]), [2])
        scores = op("Reshape", op("Add", op("Reshape", scores, [0, output.clusters, -1]), first), [0, -1])
        for codes in output.further_codes.T:
            scores = op("Add", scores, op("Gather", projections.clusters, codes, axis=1))
        listed, columns = self._top(scores)  # [R, N]
        words, logits = op("Gather", output.words, columns), output.rescore(listed, columns, projections)
        scores = op("ScatterElements", scores, columns, logits, axis=1)
        total = op("ReduceLogSumExp", scores, axes=[1])
        best, order = self._top(logits)
        op("GatherElements", words, order, axis=1, to_name="words")
        op("Sub", best, total, to_name="log_probs")
        alignment = op("Flatten", reduce(partial(op, "Add"), self._alignments), axis=2)
        return ["words", "log_probs", op("Gather", alignment, "places", to_name="alignment")]

    def save(self, side: Side, outputs: list[str]) -> tuple[Subgraph, ...]:
        nodes = self.nodes.take()
        results = (
            *outputs,
            *(self._sources if side == "encoder" else ()),
            *(f"new_cache_{layer}" for layer in sorted(self._stored)),
        )
        self._stored.clear()
        self.nodes.save(f"{side}.onnx", nodes, results)
        return (Subgraph(file=f"{side}.onnx", inputs=self.nodes.needs(nodes), outputs=results),)

    def _store(self, layer: int, keys_and_values: str) -> None:
        slots, values = self.op("Unsqueeze", "slots", [1]), self.products.narrowed(keys_and_values)
        self.op("ScatterND", f"cache_{layer}", slots, values, to_name=f"new_cache_{layer}")
        self._stored.add(layer)

    def _attend_cache(self, layer: int, queries: str, slots: str, bias: str) -> str:
        cached = self.op("Gather", f"new_cache_{layer}", slots)  # [R, keys, 2·I]
        return self._attend(self.op("Unsqueeze", queries, [1]), *self._by_head(cached), bias)

    def _attend_by_sentence(self, queries: str, keys: str, values: str, bias: str) -> str:
        """[R, I] → [R, I], with a group for each sentence."""
        return self.op("Gather", self._attend(self.op("Gather", queries, "members"), keys, values, bias), "places")

    def _attend(self, queries: str, keys: str, values: str, bias: str) -> str:
        """[groups, queries, I] → [groups·queries, I]."""
        narrowed, widened = self.products.narrowed, self.products.widened
        scores = widened(self.op("MatMul", self._transposed(narrowed(queries), [0, 2, 1, 3]), keys))
        self._weights = self.op("Softmax", self.op("Add", scores, bias), axis=-1)
        attended = widened(self.op("MatMul", narrowed(self._weights), values))
        return self.op("Reshape", self.op("Transpose", attended, perm=[0, 2, 1, 3]), [-1, self.inner])

    def _by_head(self, keys_and_values: str) -> tuple[str, str]:
        """[groups, keys, 2·I] → keys [groups, H, E, keys] and values [groups, H, keys, E]."""
        keys, values = (self._columns(keys_and_values, half, half + 1) for half in (0, 1))
        return self._transposed(keys, [0, 2, 3, 1]), self._transposed(values, [0, 2, 1, 3])

    def _transposed(self, value: str, order: list[int]) -> str:
        return self.op("Transpose", self.op("Reshape", value, [0, 0, self.spec.heads, self.head_width]), perm=order)

    def _encoder_bias(self) -> str:
        """[sentences, H or 1, S or 1, S]."""
        keys = self._count("members", 1)
        by_distance = self._position_bias("encoder", keys, keys)
        return self.op("Add", self._padding_bias(keys), by_distance) if by_distance else self._padding_bias(keys)

    def _history_bias(self) -> str:
        return self._target_bias("history", self.op("Add", "positions", np.int32(1)))

    def _target_bias(self, slots: str, lengths: str) -> str:
        """[R, H or 1, 1, L]."""
        keys = self._count(slots, 1)
        padding = self._padding_bias(keys, lengths)
        by_distance = self._position_bias("decoder", "positions", keys)
        if not by_distance:
            return padding
        return self.op("Add", padding, self.op("Unsqueeze", self.op("Transpose", by_distance, perm=[1, 0, 2]), [2]))

    def _padding_bias(self, keys: str, lengths: str = "lengths") -> str:
        """[groups, 1, 1, keys], which hides the keys past each group's length."""
        visible = self.op("Less", keys, self.op("Unsqueeze", lengths, [1]))
        return self.op("Unsqueeze", self.op("Where", visible, 0.0, NEVER), [1, 2])

    def _position_bias(self, side: Side, queries: str, keys: str) -> str | None:
        """[H, queries, keys] for their positions, if the model has one."""
        if (table := self.position_bias(side)) is None:
            return None
        reach, offsets = np.int32(table.shape[1] // 2), self.op("Sub", keys, self.op("Unsqueeze", queries, [1]))
        columns = self.op("Add", self.op("Max", self.op("Min", offsets, reach), -reach), reach)
        return self.op("Gather", table, columns, axis=1)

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
