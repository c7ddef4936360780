"""The spec as a PyTorch network over whole sequences. Parameter names are the spec's weight names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tolka_models.bundle import Model
from tolka_models.graph.plan import NEVER
from tolka_models.positions import relative_buckets, sinusoids
from tolka_models.shapes import Side
from tolka_models.spec import Array, Spec
from tolka_train import blocks
from tolka_train.blocks import Context, Dropout
from tolka_train.tables import CompactTable, ResidualTable

PAD = -1


def pad(sequences: Sequence[Sequence[int]]) -> Tensor:
    """[B, longest], filled with PAD."""
    return nn.utils.rnn.pad_sequence([torch.tensor(tokens) for tokens in sequences], True, PAD)


def _padding(source: Tensor) -> Tensor:
    return ((source == PAD) * NEVER)[:, None, None]


def _layer(spec: Spec, side: Side) -> nn.ModuleDict:
    """A layer's blocks, in the order that they run."""
    layer = nn.ModuleDict()
    if spec.mixer(side) == "recurrent":
        layer["source_attention"] = blocks.Recurrence(spec)
    elif side == "encoder":
        layer["attention"] = blocks.SelfAttention(spec)
    elif spec.decoder == "ssru":
        layer["ssru"] = blocks.SSRU(spec)
        layer["source_attention"] = blocks.SourceAttention(spec)
    else:
        layer["attention"] = (blocks.SynchronousAttention if spec.future_attention else blocks.SelfAttention)(spec)
        layer["source_attention"] = blocks.SourceAttention(spec)
    if spec.has_feed_forward(side):
        layer["feed_forward"] = blocks.FeedForward(spec)
    return layer


class Stack(nn.Module):
    """The encoder or the decoder."""

    positions: Tensor

    def __init__(self, spec: Spec, side: Side) -> None:
        super().__init__()
        self.spec = spec
        self._position_kind = spec.position_kind(side)
        self.layers = nn.ModuleList(_layer(spec, side) for _ in range(spec.layers(side)))
        self.norm = blocks.norm(spec) if spec.norm_place == "pre" else nn.Identity()
        self.dropout = Dropout()
        tagged = side == "decoder" and spec.bidirectional
        self.directions = nn.Parameter(torch.zeros(2, spec.width)) if tagged else None  # Forward's tag, backward's.
        if self._position_kind == "relative":
            self.position_bias = nn.Parameter(torch.zeros(spec.relative_buckets, spec.heads))
        table = relative_buckets(spec, side) if spec.positions == "relative" else sinusoids(spec)
        self.register_buffer("positions", torch.from_numpy(table), persistent=False)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        """[…, length, D]."""
        if self._position_kind == "relative":
            steps, reach = torch.arange(x.shape[-2], device=x.device), self.spec.relative_distance
            buckets = self.positions[(steps - steps[:, None]).clamp(-reach, reach) + reach]
            bias = self.position_bias[buckets].permute(2, 0, 1)
            context = replace(context, own_bias=context.own_bias + bias, future_bias=context.future_bias + bias)
        elif self._position_kind == "sinusoidal":
            x = x + self.positions[: x.shape[-2]]
        x = self.dropout(x if self.directions is None else x + self.directions[:, None])
        for layer in self.layers:
            for block in layer.children():
                x = block(x, context)
        states: Tensor = self.norm(x)
        return states


class Network(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        if spec.pvq:
            self.pvq = (CompactTable if spec.compact else ResidualTable)(spec)
        else:
            self.embedding = nn.Embedding(spec.vocab_size, spec.width)
        self.output = None if spec.tied_output or spec.pvq else nn.Embedding(spec.vocab_size, spec.width)
        self.output_bias = nn.Parameter(torch.zeros(spec.vocab_size)) if spec.output_bias else None
        self.encoder = Stack(spec, "encoder")
        self.decoder = Stack(spec, "decoder")

    @classmethod
    def of(cls, model: Model) -> Self:
        """A model's network, in evaluation mode. A rescored model's shortlist tables play no part."""
        spec = model.description.spec
        network = cls(spec.without_shortlist())
        network.load_state_dict({name: torch.tensor(model.weights[name]) for name in network.state_dict()})
        return network.eval()

    def arrays(self) -> dict[str, Array]:
        """A copy of the weights."""
        weights = {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
        if self.spec.pvq:
            weights["pvq.codes"] = weights["pvq.codes"].astype(np.min_scalar_type(weights["pvq.codes"].max()))
        return weights

    def to_model(self, like: Model) -> Model:
        """`like`, with this network's spec and weights, for which its activation peaks may not hold."""
        changes = {"spec": self.spec, "activation_peaks": {}}
        return Model(like.description.model_copy(update=changes), self.arrays(), like.vocabulary)

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, Dropout):
                module.rate = rate

    def forward(self, source: Tensor, previous: Tensor, encoded: Tensor | None = None) -> Tensor:
        """Final decoder states [B, L, D], for a source [B, S] and each position's previous token [B, L].

        In a bidirectional network they are [B, 2, L, D] and [B, 2, L]: a forward stream and a backward one.
        `encoded` is what `encode` gave for the source, if that was kept.
        """
        causal = torch.full((previous.shape[-1],) * 2, NEVER, device=previous.device).triu(1)
        future = causal + (previous.flip(1) == PAD)[:, :, None, None] * NEVER if self.spec.future_attention else causal
        sources, targets = self._embed(torch.cat([source, previous.flatten(1)], 1)).tensor_split([source.shape[1]], 1)
        context = Context(
            causal, self.encode(source, sources) if encoded is None else encoded, _padding(source), future
        )
        targets = targets.unflatten(1, previous.shape[1:])
        if self.spec.zero_start:
            targets = F.pad(targets[..., 1:, :], (0, 0, 1, 0))
        states: Tensor = self.decoder(targets, context)
        return states

    def encode(self, source: Tensor, vectors: Tensor | None = None) -> Tensor:
        """[B, S, D]. With `vectors`, one lookup serves both sides, and the table gets one gradient."""
        vectors, padding = self._embed(source) if vectors is None else vectors, _padding(source)
        states: Tensor = self.encoder(vectors, Context(padding, vectors, padding, padding))
        return states

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.vectors(tokens.clamp(min=0)) * self.spec.embedding_scale

    @property
    def device(self) -> torch.device:
        return self.decoder.positions.device

    def vectors(self, words: Tensor) -> Tensor:
        """Rows of the embedding, unscaled."""
        spec = self.spec
        rows: Tensor = self.pvq(words + spec.table_rows - spec.vocab_size) if spec.pvq else self.embedding(words)
        return rows

    def output_table(self, words: Tensor | slice = slice(None)) -> Tensor:
        """[V, D] or some of its rows, scaled so that logits = states · tableᵀ + output_bias."""
        if self.spec.pvq:
            table: Tensor = self.pvq(torch.arange(self.spec.vocab_size, device=self.device)[words])
        else:
            table = (self.embedding if self.output is None else self.output).weight[words]
        return table * self.spec.output_scale

    def bias(self) -> Tensor:
        """[V], zero for a model without one."""
        if self.output_bias is None:
            return torch.zeros(self.spec.vocab_size, device=self.device)
        return self.output_bias

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.output_table(), self.output_bias)
