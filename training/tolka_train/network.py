"""The spec as a PyTorch network over whole sequences. Parameter names are the spec's weight names."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tolka_models.bundle import Model
from tolka_models.graph.plan import NEVER
from tolka_models.positions import relative_buckets, sinusoids
from tolka_models.spec import Array, Side, Spec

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


class Dropout(nn.Module):
    """Draws 16 random bits a value on the CPU, where PyTorch's own draw is a large part of a step."""

    rate = 0.0

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate or x.is_cuda:
            return F.dropout(x, self.rate, self.training)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = bits[: x.numel()].view(x.shape) >= round(self.rate * 2**16) - 2**15
        return x * kept.to(x.dtype).div_(1 - self.rate)


class CompactTable(nn.Module):
    """The weights of CompactPVQ. Codes are fixed; the codebooks and the exclusive part train."""

    codes: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        shapes = dict(spec.shapes())
        self.register_buffer("codes", torch.zeros(shapes["pvq.codes"], dtype=torch.int64))
        self.codebook = nn.Parameter(torch.zeros(shapes["pvq.codebook"]))
        self.exclusive = nn.Parameter(torch.zeros(shapes["pvq.exclusive"]))

    @property
    def weight(self) -> Tensor:
        """[V, D]."""
        blocks, clusters, _ = self.codebook.shape
        rows = self.codes + clusters * torch.arange(blocks, device=self.codes.device)
        return torch.cat([F.embedding(rows, self.codebook.flatten(0, 1)).flatten(1), self.exclusive], 1)


class Block(nn.Module):
    """A residual block: x + change(norm(x)), or norm(x + change(x))."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.norm = _norm(spec)
        self.dropout = Dropout()

    def change(self, x: Tensor, *context: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        pre = self.spec.norm_place == "pre"
        x = x + self.dropout(self.change(self.norm(x) if pre else x, *context))
        output: Tensor = x if pre else self.norm(x)
        return output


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
        if x.is_cuda:
            attended = F.scaled_dot_product_attention(
                query, key, value, bias.to(query.dtype), scale=self.spec.attention_scale
            )
        else:  # At the length of sentences, the fused operator is slower on the CPU.
            attended = torch.add(bias, query @ key.mT, alpha=self.spec.attention_scale).softmax(-1) @ value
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
        self.dropout = Dropout()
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
        x = self.dropout(x)
        for layer in self.layers:
            x = layer(x, bias, *source)
        states: Tensor = self.norm(x)
        return states


class Network(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        if spec.compact:
            self.pvq = CompactTable(spec)
        else:
            self.embedding = nn.Embedding(spec.vocab_size, spec.width)
        self.output = None if spec.tied_output else nn.Embedding(spec.vocab_size, spec.width)
        self.output_bias = nn.Parameter(torch.zeros(spec.vocab_size)) if spec.output_bias else None
        self.encoder = Stack(spec, "encoder")
        self.decoder = Stack(spec, "decoder")

    @classmethod
    def of(cls, model: Model) -> Self:
        """A model's network, in evaluation mode. A rescored model's shortlist tables play no part."""
        spec = model.description.spec
        network = cls(spec.changed(pvq=spec.compact))
        network.load_state_dict({name: torch.tensor(model.weights[name]) for name in network.state_dict()})
        return network.eval()

    def arrays(self) -> dict[str, Array]:
        """A copy of the weights."""
        weights = {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
        if self.spec.compact:
            weights["pvq.codes"] = weights["pvq.codes"].astype(np.min_scalar_type(self.spec.compact.clusters - 1))
        return weights

    def to_model(self, like: Model) -> Model:
        """`like`, with this network's spec and weights."""
        return Model(like.description.model_copy(update={"spec": self.spec}), self.arrays(), like.vocabulary)

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, Dropout):
                module.rate = rate

    def forward(self, source: Tensor, previous: Tensor) -> Tensor:
        """Final decoder states [B, L, D], for a source [B, S] and each position's previous token [B, L]."""
        padding = ((source == PAD) * NEVER)[:, None, None]
        future = torch.full((previous.shape[1],) * 2, NEVER, device=previous.device).triu(1)
        tokens = torch.cat([source, previous], 1).clamp(min=0)
        vectors = F.embedding(tokens, self.input_table()) * self.spec.embedding_scale
        memory = self.encoder(vectors[:, : source.shape[1]], padding)
        states: Tensor = self.decoder(vectors[:, source.shape[1] :], future[None, None], padding, memory)
        return states

    def input_table(self) -> Tensor:
        return (self.pvq if self.spec.compact else self.embedding).weight

    def output_table(self) -> Tensor:
        """[V, D], scaled so that logits = states · tableᵀ + output_bias."""
        return (self.input_table() if self.output is None else self.output.weight) * self.spec.output_scale

    def bias(self) -> Tensor:
        """[V], zero for a model without one."""
        if self.output_bias is None:
            return torch.zeros(self.spec.vocab_size, device=self.decoder.positions.device)
        return self.output_bias

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.output_table(), self.output_bias)
