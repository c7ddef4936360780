"""The spec as a PyTorch network over whole sequences. Parameter names are the spec's weight names."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tolka_models.bundle import Model
from tolka_models.graph.plan import NEVER
from tolka_models.positions import relative_buckets, sinusoids
from tolka_models.spec import Side, Spec

PAD = -1
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "swish": F.silu,
}


def pad(sequences: Sequence[Sequence[int]]) -> Tensor:
    """[B, longest], filled with PAD."""
    return nn.utils.rnn.pad_sequence([torch.tensor(tokens) for tokens in sequences], True, PAD)


def _norm(spec: Spec) -> nn.Module:
    return (nn.RMSNorm if spec.norm == "rms" else nn.LayerNorm)(spec.width, eps=spec.norm_epsilon)


class Block(nn.Module):
    """A residual block: x + change(norm(x)), or norm(x + change(x))."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.norm = _norm(spec)

    def change(self, x: Tensor, *context: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        pre = self.spec.norm_place == "pre"
        x = x + self.change(self.norm(x) if pre else x, *context)
        return x if pre else self.norm(x)


class Attention(Block):
    """softmax(scale · Q Kᵀ + bias) V, over x itself or over the source states that follow `bias`."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        inner = spec.heads * spec.head_width
        self.query = nn.Linear(spec.width, inner, spec.biases)
        self.key = nn.Linear(spec.width, inner, spec.biases)
        self.value = nn.Linear(spec.width, inner, spec.biases)
        self.output = nn.Linear(inner, spec.width, spec.biases)

    def change(self, x: Tensor, *context: Tensor) -> Tensor:
        bias, memory = context[0], context[1] if len(context) > 1 else x
        query, key, value = (
            projected.unflatten(2, (self.spec.heads, -1)).transpose(1, 2)  # [B, H, length, E]
            for projected in (self.query(x), self.key(memory), self.value(memory))
        )
        attended = F.scaled_dot_product_attention(query, key, value, bias, scale=self.spec.attention_scale)
        output: Tensor = self.output(attended.transpose(1, 2).flatten(2))
        return output


class FeedForward(Block):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.up = nn.Linear(spec.width, spec.feed_forward_width, spec.biases)
        if spec.gated_feed_forward:
            self.multiplier = nn.Linear(spec.width, spec.feed_forward_width, spec.biases)
        self.down = nn.Linear(spec.feed_forward_width, spec.width, spec.biases)

    def change(self, x: Tensor, *context: Tensor) -> Tensor:
        hidden = ACTIVATIONS[self.spec.activation](self.up(x))
        output: Tensor = self.down(hidden * self.multiplier(x) if self.spec.gated_feed_forward else hidden)
        return output


class Layer(nn.Module):
    def __init__(self, spec: Spec, side: Side) -> None:
        super().__init__()
        self.attention = Attention(spec)
        if side == "decoder":
            self.source_attention = Attention(spec)
        self.feed_forward = FeedForward(spec)

    def forward(self, x: Tensor, bias: Tensor, *source: Tensor) -> Tensor:
        x = self.attention(x, bias)
        if source:
            x = self.source_attention(x, *source)
        output: Tensor = self.feed_forward(x)
        return output


class Stack(nn.Module):
    """The encoder or the decoder."""

    positions: Tensor

    def __init__(self, spec: Spec, side: Side) -> None:
        super().__init__()
        self.spec = spec
        self.layers = nn.ModuleList(Layer(spec, side) for _ in range(spec.layers(side)))
        self.norm = _norm(spec) if spec.norm_place == "pre" else nn.Identity()
        if spec.positions == "relative":
            self.position_bias = nn.Parameter(torch.zeros(spec.relative_buckets, spec.heads))
        table = relative_buckets(spec, side) if spec.positions == "relative" else sinusoids(spec)
        self.register_buffer("positions", torch.from_numpy(table), persistent=False)

    def forward(self, x: Tensor, bias: Tensor, *source: Tensor) -> Tensor:
        """[B, length, D]. `bias` is NEVER at keys that must not be read, and 0 elsewhere."""
        if self.spec.positions == "relative":
            steps, reach = torch.arange(x.shape[1], device=x.device), self.spec.relative_distance
            buckets = self.positions[(steps - steps[:, None]).clamp(-reach, reach) + reach]
            bias = bias + self.position_bias[buckets].permute(2, 0, 1)
        else:
            x = x + self.positions[: x.shape[1]]
        for layer in self.layers:
            x = layer(x, bias, *source)
        states: Tensor = self.norm(x)
        return states


class Network(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.embedding = nn.Embedding(spec.vocab_size, spec.width)
        self.output = None if spec.tied_output else nn.Embedding(spec.vocab_size, spec.width)
        self.output_bias = nn.Parameter(torch.zeros(spec.vocab_size)) if spec.output_bias else None
        self.encoder = Stack(spec, "encoder")
        self.decoder = Stack(spec, "decoder")

    @classmethod
    def of(cls, model: Model) -> Self:
        """A model's network, in evaluation mode. A rescored model's shortlist tables play no part."""
        network = cls(model.description.spec)
        network.load_state_dict({name: torch.tensor(model.weights[name]) for name in network.state_dict()})
        return network.eval()

    def forward(self, source: Tensor, previous: Tensor) -> Tensor:
        """Final decoder states [B, L, D], for a source [B, S] and each position's previous token [B, L]."""
        padding = ((source == PAD) * NEVER)[:, None, None]
        future = torch.full((previous.shape[1],) * 2, NEVER, device=previous.device).triu(1)
        memory = self.encoder(self._embed(source), padding)
        states: Tensor = self.decoder(self._embed(previous), future[None, None], padding, memory)
        return states

    def output_table(self) -> Tensor:
        """[V, D], scaled so that logits = states · tableᵀ + output_bias."""
        return (self.embedding if self.output is None else self.output).weight * self.spec.output_scale

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.output_table(), self.output_bias)

    def _embed(self, tokens: Tensor) -> Tensor:
        vectors: Tensor = self.embedding(tokens.clamp(min=0))
        return vectors * self.spec.embedding_scale
