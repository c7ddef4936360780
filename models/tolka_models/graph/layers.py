"""The encoder and one cached decoder step, written once for both forms of graph."""

import math
from abc import ABC, abstractmethod

import numpy as np

from tolka_models.bundle import Model
from tolka_models.graph.nodes import FLOAT, INT32, Nodes
from tolka_models.graph.output import OutputLayer
from tolka_models.graph.plan import VECTOR_WIDTH, Subgraph
from tolka_models.graph.products import FloatProducts, Rows
from tolka_models.graph.residual import ResidualOutputLayer
from tolka_models.positions import relative_buckets, sinusoids
from tolka_models.shapes import Side
from tolka_models.spec import Array


class Layers(ABC):
    """Writes a model's layers over rows [R, D]. A subclass decides how attention and word choice are done."""

    def __init__(self, model: Model, nodes: Nodes, products: FloatProducts) -> None:
        self.spec = model.description.spec
        self.alignment = model.description.alignment
        self.aligning_heads = np.full(self.spec.heads, self.alignment.heads == "all", np.float32)
        self.aligning_heads[0] = 1
        self.weights, self._peaks = model.weights, model.description.activation_peaks
        self.nodes = nodes
        self.op = nodes.op
        self.products = products
        self.output = (ResidualOutputLayer if self.spec.residual else OutputLayer)(model, products)
        self.head_width = math.ceil(self.spec.head_width / VECTOR_WIDTH) * VECTOR_WIDTH
        self.inner = self.spec.heads * self.head_width
        self.tables: dict[str, Array] = {}
        self.states: list[str] = []  # A recurrent decoder's inputs. Each has an output, new_<name>.
        for name in ("tokens", "positions", "parents", "directions"):
            nodes.declare(name, INT32, "rows")

    @abstractmethod
    def attend_self(self, side: Side, layer: int, projected: str) -> str:
        """[R, 3·I] queries, keys and values → [R, I], over each row's own sequence."""

    @abstractmethod
    def attend_both(self, layer: int, projected: str) -> str:
        """[R, 3·I] → [R, 2·I]: over each row's own sequence, and over its partner's in the other direction."""

    @abstractmethod
    def attend_source(self, layer: int, queries: str) -> str:
        """[R, I] → [R, I], over each row's source."""

    @abstractmethod
    def store_source(self, layer: int, keys_and_values: str) -> None:
        """Cache [T, 2·I] for `attend_source`."""

    @abstractmethod
    def choose(self, state: str) -> list[str]:
        """The graph's outputs for the final states [R, D]."""

    @abstractmethod
    def save(self, side: Side, outputs: list[str]) -> tuple[Subgraph, ...]:
        """Write out the nodes of one side."""

    def encoder(self) -> tuple[Subgraph, ...]:
        states = self._rows(self._stack("encoder"), "encoder.output")
        for layer in range(self.spec.decoder_layers):
            block = f"decoder.layers.{layer}.source_attention"
            self.store_source(layer, self._heads(states, block, "key", "value"))
        return self.save("encoder", [])

    def decoder(self) -> tuple[Subgraph, ...]:
        outputs = self.choose(self._stack("decoder"))
        return self.save("decoder", [*outputs, *(f"new_{name}" for name in self.states)])

    def aligns(self, layer: int) -> bool:
        """Whether a decoder layer's source attention counts towards word alignment."""
        layers = self.spec.decoder_layers
        return layer == layers - 1 if self.alignment.layers == "last" else 3 * layer < layers

    def to_heads(self, array: Array) -> Array:
        """The weights [H·E, …] that make queries, keys or values, in the order in which attention takes those."""
        return self._pad_heads(array)

    def position_bias(self, side: Side) -> Array | None:
        """[H, 2·reach + 1], by key position minus query position."""
        if self.spec.position_kind(side) != "relative":
            return None
        return np.ascontiguousarray(self.weights[f"{side}.position_bias"][relative_buckets(self.spec, side)].T)

    def rms_norm(self, x: str, weight: Array) -> str:
        mean_square = self.op("ReduceMean", self.op("Pow", x, 2.0), axes=[-1])
        root = self.op("Sqrt", self.op("Add", mean_square, self.spec.norm_epsilon))
        return self.op("Mul", self.op("Div", x, root), weight)

    def _stack(self, side: Side) -> str:
        x = self.output.embed("tokens")
        if side == "decoder" and self.spec.zero_start:
            x = self._once_begun(x)
        if self.spec.position_kind(side) == "sinusoidal":
            x = self.op("Add", x, self.op("Gather", sinusoids(self.spec), "positions"))
        if side == "decoder" and self.spec.bidirectional:
            x = self.op("Add", x, self.op("Gather", self.weights["decoder.directions"], "directions"))
        for layer in range(self.spec.layers(side)):
            if self.spec.mixer(side) == "recurrent":
                x = self._recurrence(x, layer)
            else:
                x = self._ssru(x, layer) if self.spec.mixer(side) == "ssru" else self._self_attention(x, side, layer)
                x = self._source_attention(x, layer) if side == "decoder" else x
            if self.spec.has_feed_forward(side):
                block = f"{side}.layers.{layer}.feed_forward"
                x = self._leave(x, self._feed_forward(self._enter(x, block), block), block)
        return self._norm(x, side) if self.spec.norm_place == "pre" else x

    # The equations of the next four blocks stand in tolka_train.blocks.

    def _self_attention(self, x: str, side: Side, layer: int) -> str:
        block = f"{side}.layers.{layer}.attention"
        projected = self._heads(self._enter(x, block), block, "query", "key", "value")
        if side == "decoder" and self.spec.future_attention:
            both = self.attend_both(layer, projected)
            weight, bias = (self.weights[f"{block}.fusion.{kind}"] for kind in ("weight", "bias"))
            fusion = self._pad_heads(self._pad_heads(weight.T).T), self._pad_heads(bias)
            gates = self.op("Sigmoid", self.products.linear(self.products.rows(both), *fusion))
            attended = self.op("Add", *self._split(self.op("Mul", gates, both), 2))
        else:
            attended = self.attend_self(side, layer, projected)
        return self._leave(x, self._from_heads(self._rows(attended, f"{block}.inner"), f"{block}.output"), block)

    def _ssru(self, x: str, layer: int) -> str:
        block = f"decoder.layers.{layer}.ssru"
        name, cell = self._last_state(layer)
        entered = self._enter(x, block)
        forget = self.op("Sigmoid", self._linear(entered, f"{block}.forget"))
        cell = self._between(self._linear(entered, f"{block}.candidate"), cell, forget)
        return self._leave(x, self.op("Relu", self.op("Identity", cell, to_name=f"new_{name}")), block)

    def _source_attention(self, x: str, layer: int) -> str:
        op, block = self.op, f"decoder.layers.{layer}.source_attention"
        target = self._enter(x, block)
        context = self._rows(self.attend_source(layer, self._heads(target, block, "query")), f"{block}.inner")
        change = self._from_heads(context, f"{block}.output")
        if self.spec.context_gate:
            gate = self._linear(target, f"{block}.gate_target"), self._from_heads(context, f"{block}.gate_context")
            shift = op("Tanh", op("Mul", op("Add", *gate), 0.5))  # 2z − 1
            change = op("Add", change, op("Mul", shift, op("Sub", change, x)))
        return self._leave(x, change, block)

    def _recurrence(self, x: str, layer: int) -> str:
        op, block = self.op, f"decoder.layers.{layer}.source_attention"
        name, state = self._last_state(layer)
        word, last = self._enter(x, block), self.products.rows(state)
        state_query = self.to_heads(self.weights[f"{block}.state_query.weight"] * self.spec.attention_scale)
        queries = op("Add", self._heads(word, block, "query"), self.products.linear(last, state_query))
        context = self.products.rows(self.attend_source(layer, queries))
        terms = (
            self._linear(word, f"{block}.word"),
            self._linear(last, f"{block}.state"),
            self._from_heads(context, f"{block}.context"),
        )
        state = op("Identity", self._gru(state, terms), to_name=f"new_{name}")
        readout = self._linear(self.products.rows(state), f"{block}.state_output")
        readout = op("Add", readout, self._from_heads(context, f"{block}.output"))
        if self.spec.direct_output:
            return op("Tanh", op("Add", readout, self._linear(word, f"{block}.word_output")))
        return self._leave(x, readout, block)

    def _last_state(self, layer: int) -> tuple[str, str]:
        """The name of a layer's recurrent input, and each row's state from it."""
        self.states.append(name := self.nodes.declare(f"state_{layer}", FLOAT, "last_rows", self.spec.width))
        return name, self._once_begun(self.op("Gather", name, "parents"))

    def _once_begun(self, x: str) -> str:
        """Zeros in each row that is at its first position."""
        begun = self.op("Cast", self.op("Greater", "positions", np.int32(0)), to=FLOAT)
        return self.op("Mul", x, self.op("Unsqueeze", begun, [1]))

    def _gru(self, state: str, terms: tuple[str, str, str]) -> str:
        """The next state, from the products of the word, the state and the context."""
        op = self.op
        words, states, contexts = (self._split(term, 3 + self.spec.context_gate) for term in terms)
        gate = self.spec.context_gate and op("Sigmoid", op("Add", op("Add", words[3], states[3]), contexts[3]))

        def mixed(part: int, from_state: str) -> str:
            target = op("Add", words[part], from_state)
            return self._between(target, contexts[part], gate) if gate else op("Add", target, contexts[part])

        reset, update = (op("Sigmoid", mixed(part, states[part])) for part in (0, 1))
        return self._between(op("Tanh", mixed(2, op("Mul", reset, states[2]))), state, update)

    def _between(self, first: str, second: str, share: str) -> str:
        """(1 − share) ⊙ first + share ⊙ second."""
        return self.op("Add", first, self.op("Mul", share, self.op("Sub", second, first)))

    def _split(self, x: str, parts: int) -> list[str]:
        return self.nodes.multi("Split", [self.nodes.name("part") for _ in range(parts)], x, axis=1)

    def _enter(self, x: str, block: str) -> Rows:
        return self._rows(self._norm(x, block) if self.spec.norm_place == "pre" else x, f"{block}.input")

    def _rows(self, values: str, place: str) -> Rows:
        return self.products.rows(values, self._peaks.get(place))

    def _leave(self, x: str, change: str, block: str) -> str:
        x = self.op("Add", x, change)
        return self._norm(x, block) if self.spec.norm_place == "post" else x

    def _norm(self, x: str, owner: str) -> str:
        weight, bias = self._parameters(f"{owner}.norm")
        if bias is None:
            return self.rms_norm(x, weight)
        return self.op("LayerNormalization", x, weight, bias, epsilon=self.spec.norm_epsilon)

    def _heads(self, rows: Rows, block: str, *parts: str) -> str:
        """Several projections side by side as one product, with the attention scale folded into the query."""

        def joined(kind: str) -> Array:
            scales = {"query": self.spec.attention_scale}
            arrays = [self.weights[f"{block}.{part}.{kind}"] * scales.get(part, 1) for part in parts]
            return np.concatenate([self.to_heads(array) for array in arrays])

        return self.products.linear(rows, joined("weight"), joined("bias") if self.spec.biases else None)

    def _linear(self, rows: Rows, name: str) -> str:
        return self.products.linear(rows, *self._parameters(name))

    def _from_heads(self, attended: Rows, name: str) -> str:
        weight, bias = self._parameters(name)
        return self.products.linear(attended, self._pad_heads(weight.T).T, bias)

    def _pad_heads(self, array: Array) -> Array:
        """Widen each head along the first axis with zeros."""
        heads = array.reshape(len(array) // self.spec.head_width, self.spec.head_width, -1)
        padded = np.pad(heads, [(0, 0), (0, self.head_width - self.spec.head_width), (0, 0)])
        return padded.reshape(-1, *array.shape[1:])

    def _feed_forward(self, rows: Rows, block: str) -> str:
        up = self._parameters(f"{block}.up")
        if self.spec.activation == "relu" and not self.spec.gated_feed_forward:
            hidden = self.products.relu(rows, *up, self._peaks.get(f"{block}.inner"))
        else:
            values = self._activate(self.products.linear(rows, *up))
            if self.spec.gated_feed_forward:
                values = self.op("Mul", values, self._linear(rows, f"{block}.multiplier"))
            hidden = self._rows(values, f"{block}.inner")
        # Where no norm follows, this product grows as large as the stream.
        products = self.products.unbounded if self.spec.norm_place == "pre" else self.products
        return products.linear(hidden, *self._parameters(f"{block}.down"))

    def _activate(self, x: str) -> str:
        op = self.op
        match self.spec.activation:
            case "relu":
                return op("Relu", x)
            case "swish":
                return op("Mul", x, op("Sigmoid", x))
            case "gelu":
                curve = op("Erf", op("Mul", x, 0.5**0.5))
            case "gelu_tanh":
                cubic = op("Mul", x, op("Add", op("Mul", op("Mul", x, x), 0.044715), 1.0))
                curve = op("Tanh", op("Mul", cubic, math.sqrt(2 / math.pi)))
        return op("Mul", op("Mul", x, 0.5), op("Add", curve, 1.0))

    def _parameters(self, name: str) -> tuple[Array, Array | None]:
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
