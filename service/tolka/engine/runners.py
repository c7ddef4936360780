"""A model as search sees it: admit sentences, step rows, release sentences."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnxruntime as ort

from tolka.engine.devices import exclusive, on_device
from tolka.engine.graphs import Graphs
from tolka.engine.kernels.attention import attend
from tolka.engine.kernels.levels import level_sums
from tolka.engine.kernels.shortlist import OutputTables, best_words
from tolka.engine.kernels.vectors import aligned
from tolka.engine.slots import ForwardPass, SlotManager, Step
from tolka_models.graph.plan import Attention, Subgraph
from tolka_models.spec import Array

MAX_SOURCE = 512
NO_ALIGNMENT = np.zeros((0, 0), np.float32)


class Choices(NamedTuple):
    words: Array  # [R, ≤ count], best first.
    log_probs: Array
    alignment: Array = NO_ALIGNMENT  # [R, S]: how much each row's token looks at each source token.


class Runner(ABC):
    """One worker's cache of `slots` positions, for sentences whose ids are below `max_sentences`."""

    def __init__(self, graphs: Graphs, slots: int, max_sentences: int) -> None:
        self.graphs = graphs
        self.plan = graphs.plan
        self.max_sentences = max_sentences
        self.directions = self.plan.directions
        self._slots = SlotManager(slots, max_sentences, MAX_SOURCE)
        self._pool_shape = (slots, 2 * self.plan.heads * self.plan.head_width)
        # A recurrent decoder's states after the last step, a row each.
        self._states: dict[str, Any] = {
            name: np.zeros((1, width), np.float32) for name, width in self.plan.states.items()
        }

    def admit(self, sentence_ids: Array, sources: Sequence[Sequence[int]]) -> None:
        self._encode(self._slots.admit(sentence_ids, sources))

    def step(self, step: Step, count: int) -> Choices:
        """Each row's best next words."""
        return self._decode(self._slots.step(step), min(count, self.plan.shortlist))

    def release(self, sentence_id: int) -> None:
        self._slots.release(sentence_id)

    @abstractmethod
    def rest(self) -> None:
        """Free what memory can be freed. No sentence may be running."""

    @abstractmethod
    def _encode(self, forward: ForwardPass) -> None: ...

    @abstractmethod
    def _decode(self, forward: ForwardPass, count: int) -> Choices: ...


class CutRunner(Runner):
    """Runs the subgraphs of a cut graph, with kernels for attention and word choice."""

    def __init__(self, graphs: Graphs, slots: int, max_sentences: int) -> None:
        super().__init__(graphs, slots, max_sentences)
        tables = {"column_scales": graphs.tables.get("level_scales")} | graphs.tables
        self._output = OutputTables._make(tables[name] for name in OutputTables._fields)
        self._no_bias = np.zeros((1, self.plan.heads), np.float32)
        self._heads, self._aligning = (0,) * self.plan.heads, graphs.tables["aligning_heads"]
        self.rest()

    def rest(self) -> None:
        shape, heads = (self.plan.layers, *self._pool_shape), self.plan.heads
        self._pools = aligned(math.prod(shape), np.empty(0, self.plan.precision)).reshape(shape)
        # Apart, each is too small for NumPy to ask for huge pages, of which it would use a sliver.
        self._scales = [aligned(shape[1] * 2 * heads, self._no_bias).reshape(shape[1], -1) for _ in self._pools]

    def _encode(self, forward: ForwardPass) -> None:
        self._run(self.plan.encoder, forward, NO_ALIGNMENT)

    def _decode(self, forward: ForwardPass, count: int) -> Choices:
        alignment = np.zeros(forward.source.slots.shape, np.float32)
        values = self._run(self.plan.decoder[:-1], forward, alignment)
        self._states = {name: values[f"new_{name}"] for name in self._states}
        states = values["states"]
        size = math.ceil(len(states) / math.ceil(len(states) / self.plan.output_rows))
        best = [self.choose(states[first : first + size], count) for first in range(0, len(states), size)]
        words, log_probs = best[0] if len(best) == 1 else map(np.concatenate, zip(*best, strict=True))
        return Choices(words, log_probs, alignment)

    def choose(self, states: Array, count: int) -> tuple[Array, Array]:
        """The best words for the decoder's final states [R, D], and their log-probabilities."""
        last, tables = self.plan.decoder[-1], self._output
        results = self.graphs.sessions[last.file].run(last.outputs, {"states": states})
        values = dict(zip(last.outputs, results, strict=True))
        if "sums" in values:
            sums, scales = values["sums"], values["row_scales"]
        else:
            sums, scales = level_sums(values["exclusive_states"], self.graphs.tables["levels"], len(tables.column_bias))
        products = (
            sums,
            scales,
            values["cluster_scores"],
            values.get("centred", states),
            values.get("block_states", states),
        )
        best: tuple[Array, Array] = best_words(*products, tables, self.plan.shortlist, count)
        return best

    def _run(self, subgraphs: Sequence[Subgraph], forward: ForwardPass, alignment: Array) -> dict[str, Array]:
        values = forward.inputs | self._states | self.graphs.tables
        for subgraph in subgraphs:
            inputs = {name: values[name] for name in subgraph.inputs}
            values.update(
                zip(subgraph.outputs, self.graphs.sessions[subgraph.file].run(subgraph.outputs, inputs), strict=True)
            )
            for name in subgraph.spent:
                del values[name]
            if subgraph.then:
                self._attend(subgraph.then, forward, values, alignment if subgraph.then.aligns else NO_ALIGNMENT)
        return values

    def _attend(self, attention: Attention, forward: ForwardPass, values: dict[str, Array], alignment: Array) -> None:
        projected, layer, kind = values.pop(attention.projected), attention.layer, attention.kind
        cache = forward.slots[:0] if kind == "source" else forward.slots, self._pools[layer], self._scales[layer]
        rest = (
            forward.inputs["positions"],
            self.graphs.tables.get(attention.bias, self._no_bias),
            self._heads,
            alignment,
            self._aligning,
        )
        keys = forward.source if kind == "source" else forward.own
        result = attend(projected, *cache, keys.slots, keys.counts[:0] if kind == "store" else keys.counts, *rest)
        if kind == "both":
            future = attend(
                projected, forward.slots[:0], *cache[1:], forward.future.slots, forward.future.counts, *rest
            )
            result = np.hstack([result, future])
        values[attention.result] = result


class WholeRunner(Runner):
    """Runs one graph a step. The cache stays on the device, bound as both input and output."""

    def __init__(self, graphs: Graphs, slots: int, max_sentences: int) -> None:
        super().__init__(graphs, slots, max_sentences)
        zeros = np.zeros(self._pool_shape, np.float16 if self.plan.precision == "float16" else np.float32)
        self._pools = [on_device(zeros, graphs.device) for _ in range(self.plan.layers)]
        self._states = {name: on_device(zeros, graphs.device) for name, zeros in self._states.items()}
        self._sources: dict[str, ort.OrtValue] = {}

    def admit(self, sentence_ids: Array, sources: Sequence[Sequence[int]]) -> None:
        with exclusive(self.graphs.device):  # Dropping a value uses the device too.
            super().admit(sentence_ids, sources)

    def step(self, step: Step, count: int) -> Choices:
        with exclusive(self.graphs.device):
            return super().step(step, count)

    def rest(self) -> None:
        """The pools are of fixed size, and stay on the device."""
        with exclusive(self.graphs.device):
            self._sources = {}

    def _encode(self, forward: ForwardPass) -> None:
        """The sources are laid out anew only here. That of a sentence that has ended keeps its place until then."""
        (encoder,), self._sources = self.plan.encoder, {}
        self._running, sources = self._slots.running()
        self._lengths = sources.counts
        new, lengths = np.unique(forward.sentence_ids, return_counts=True)
        inputs = _by_sentence(forward.sentence_ids, new) | {
            "lengths": lengths.astype(np.int32),
            "sources": sources.slots,
        }
        outputs = {name: self.graphs.device for name in encoder.outputs if name.startswith("source_")}
        self._sources = self._run(encoder, forward, inputs, outputs)

    def _decode(self, forward: ForwardPass, count: int) -> Choices:
        inputs = _by_sentence(forward.sentence_ids, self._running) | {
            "lengths": self._lengths,
            "history": forward.own.slots,
            "future": forward.future.slots,
            "future_lengths": forward.future.counts,
        }
        outputs = dict.fromkeys(Choices._fields, "cpu") | {f"new_{name}": self.graphs.device for name in self._states}
        results = self._run(self.plan.decoder[0], forward, inputs, outputs)
        self._states = {name: results[f"new_{name}"] for name in self._states}
        widths = count, count, forward.source.slots.shape[1]
        return Choices(
            *(results[name].numpy()[:, :width].copy() for name, width in zip(Choices._fields, widths, strict=True))
        )

    def _run(
        self, subgraph: Subgraph, forward: ForwardPass, inputs: dict[str, Array], outputs: Mapping[str, str]
    ) -> dict[str, ort.OrtValue]:
        """The named outputs, each on the device given for it."""
        inputs, kept = inputs | forward.inputs | {"slots": forward.slots}, self._states | self._sources
        session = self.graphs.sessions[subgraph.file]
        binding = session.io_binding()
        for name in inputs.keys() & subgraph.inputs:
            binding.bind_cpu_input(name, inputs[name])
        for name in kept.keys() & subgraph.inputs:
            binding.bind_ortvalue_input(name, kept[name])
        for name, device in outputs.items():
            binding.bind_output(name, device)
        for layer, pool in enumerate(self._pools):
            if f"new_cache_{layer}" in subgraph.outputs:
                binding.bind_ortvalue_input(f"cache_{layer}", pool)
                binding.bind_ortvalue_output(f"new_cache_{layer}", pool)
        session.run_with_iobinding(binding)
        return dict(zip(outputs, binding.get_outputs(), strict=False))


def _by_sentence(sentence_ids: Array, sentences: Array) -> dict[str, Array]:
    """Rows in a table with a line for each of `sentences`, which are in order. Row 0 fills what is left of it.

    For the sentence_ids [7, 2, 7] and the sentences [2, 7], members = [[1, 0], [0, 2]] and places = [2, 0, 3].
    """
    lines = np.searchsorted(sentences, sentence_ids)
    sizes, order = np.bincount(lines, minlength=len(sentences)), np.argsort(lines, kind="stable")
    members, places = np.zeros((len(sentences), sizes.max()), np.int32), np.empty(len(lines), np.int32)
    filled = np.arange(members.shape[1]) < sizes[:, None]
    members[filled], places[order] = order, np.flatnonzero(filled)
    return {"members": members, "places": places}


def make_runner(graphs: Graphs, slots: int, max_sentences: int) -> Runner:
    return (CutRunner if graphs.plan.form == "cut" else WholeRunner)(graphs, slots, max_sentences)
