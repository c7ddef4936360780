"""The residual blocks that layers are made of. A bidirectional decoder has the leading axes [B, 2], not [B]."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tolka_models.spec import Spec

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "swish": F.silu,
}


@dataclass(frozen=True)
class Context:
    """What a stack's layers attend to. Each bias is NEVER at the keys that must not be read."""

    own_bias: Tensor
    source: Tensor  # [B, S, D]
    source_bias: Tensor
    future_bias: Tensor


def norm(spec: Spec) -> nn.Module:
    return (nn.RMSNorm if spec.norm == "rms" else nn.LayerNorm)(spec.width, eps=spec.norm_epsilon)


def _zeros(inputs: int, outputs: int, bias: bool) -> nn.Linear:
    linear = nn.Linear(inputs, outputs, bias)
    for parameter in linear.parameters():
        nn.init.zeros_(parameter)
    return linear


class Dropout(nn.Module):
    """Draws 16 random bits a value on the CPU, where PyTorch's own draw is a large part of a step."""

    rate = 0.0

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate or x.is_cuda:
            return F.dropout(x, self.rate, self.training)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = bits[: x.numel()].view(x.shape) >= round(self.rate * 2**16) - 2**15
        return x * kept.to(x.dtype).div_(1 - self.rate)


class Block(nn.Module):
    """x + change(norm(x)), or norm(x + change(x))."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.norm = norm(spec)
        self.dropout = Dropout()

    def enter(self, x: Tensor) -> Tensor:
        entered: Tensor = self.norm(x) if self.spec.norm_place == "pre" else x
        return entered

    def leave(self, x: Tensor, change: Tensor, gate: Tensor | None = None) -> Tensor:
        change = self.dropout(change)
        x = x + change if gate is None else 2 * (1 - gate) * x + 2 * gate * change
        output: Tensor = x if self.spec.norm_place == "pre" else self.norm(x)
        return output


class FeedForward(Block):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.up = nn.Linear(spec.width, spec.feed_forward_width, spec.biases)
        if spec.gated_feed_forward:
            self.multiplier = nn.Linear(spec.width, spec.feed_forward_width, spec.biases)
        self.down = nn.Linear(spec.feed_forward_width, spec.width, spec.biases)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        entered = self.enter(x)
        hidden = ACTIVATIONS[self.spec.activation](self.up(entered))
        return self.leave(x, self.down(hidden * self.multiplier(entered) if self.spec.gated_feed_forward else hidden))


class Attention(Block):
    """Attention(Q, K, V) = softmax(scale · Q Kᵀ + bias) V, in each head."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.inner = inner = spec.heads * spec.head_width
        self.query = nn.Linear(spec.width, inner, spec.biases)
        self.key = nn.Linear(spec.width, inner, spec.biases)
        self.value = nn.Linear(spec.width, inner, spec.biases)
        self.output = nn.Linear(inner, spec.width, spec.biases)

    def heads(self, projected: Tensor) -> Tensor:
        """[…, length, I] → […, H, length, E]."""
        return torch.unflatten(projected, -1, (self.spec.heads, -1)).transpose(-3, -2)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        """[…, H, length, E] each → […, length, I]."""
        scale = self.spec.attention_scale
        if query.is_cuda:
            attended = F.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), scale=scale)
        else:  # At the length of sentences, the fused operator is slower on the CPU.
            attended = torch.add(bias, query @ key.mT, alpha=scale).softmax(-1) @ value
        return attended.transpose(-3, -2).flatten(-2)


class SelfAttention(Attention):
    def forward(self, x: Tensor, context: Context) -> Tensor:
        entered = self.enter(x)
        projections = (self.heads(project(entered)) for project in (self.query, self.key, self.value))
        return self.leave(x, self.output(self.read(*projections, context=context)))

    def read(self, query: Tensor, key: Tensor, value: Tensor, *, context: Context) -> Tensor:
        return self.attend(query, key, value, context.own_bias)


class SynchronousAttention(SelfAttention):
    """Each direction reads its own history and the other's, which is its future (Zhou, Zhang and Zong 2019).

        history = Attention(Q_own, K_own, V_own)        future = Attention(Q_own, K_other, V_other)
        [r ; z] = sigmoid(W [history ; future] + b)     result = r ⊙ history + z ⊙ future

    It starts with r = 0.95 and z = 0.12, close to attention over the history alone.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.fusion = _zeros(2 * self.inner, 2 * self.inner, bias=True)
        self.fusion.bias.data = torch.tensor([3.0, -2.0]).repeat_interleave(self.inner)

    def read(self, query: Tensor, key: Tensor, value: Tensor, *, context: Context) -> Tensor:
        history = self.attend(query, key, value, context.own_bias)
        future = self.attend(query, key.flip(1), value.flip(1), context.future_bias)
        r, z = torch.sigmoid(self.fusion(torch.cat([history, future], -1))).chunk(2, -1)
        return r * history + z * future


class SSRU(Block):
    """The simpler simple recurrent unit, in place of self-attention (Kim et al. 2019). c starts at zero.

    f = sigmoid(Wf x + bf)      c' = f ⊙ c + (1 − f) ⊙ W x      change = relu(c')
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.candidate = nn.Linear(spec.width, spec.width, bias=False)
        self.forget = nn.Linear(spec.width, spec.width, spec.biases)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        entered = self.enter(x)
        candidates, forgets = self.candidate(entered).float(), self.forget(entered).float().sigmoid()
        cell, cells = torch.zeros_like(candidates[:, 0]), []
        for candidate, forget in zip(candidates.unbind(1), forgets.unbind(1), strict=True):
            cells.append(cell := candidate.lerp(cell, forget))
        return self.leave(x, torch.stack(cells, 1).relu())


class SourceAttention(Attention):
    """Attention over the source. A context gate weighs its output a against the stream t:

        z = sigmoid(U norm(t) + C context)      t' = 2 (1 − z) ⊙ t + 2 z ⊙ a

    U and C start at zero, where t' is exactly the usual t + a.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        if spec.context_gate:
            self.gate_target = _zeros(spec.width, spec.width, spec.biases)
            self.gate_context = _zeros(self.inner, spec.width, bias=False)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        stream = x.flatten(1, -2)  # Both directions ask one source.
        entered, key, value = self.enter(stream), self.key(context.source), self.value(context.source)
        attended = self.attend(self.heads(self.query(entered)), self.heads(key), self.heads(value), context.source_bias)
        gate = None
        if self.spec.context_gate:
            gate = torch.sigmoid(self.gate_target(entered) + self.gate_context(attended))
        return self.leave(stream, self.output(attended), gate).view_as(x)


class Recurrence(Attention):
    """A GRU that attends to the source, with the context gate z (Tu et al. 2017).

    With e the block's input (in the first layer, the previous word) and s the last state, at first zero:

        c = Attention(Wq e + Uq s, source)          z = sigmoid(Wz e + Uz s + Cz c)
        mix(target, source) = (1 − z) ⊙ target + z ⊙ source,   or target + source with no gate
        r = sigmoid(mix(Wr e + Ur s, Cr c))         u = sigmoid(mix(Wu e + Uu s, Cu c))
        s' = u ⊙ s + (1 − u) ⊙ tanh(mix(W e + r ⊙ U s, C c))

    The block adds Uo s' + Co c to the stream. With `direct_output`, as in the patent, tanh(Uo s' + Co c + Wo e) takes
    the stream's place. The reset gate acts after U, so that each input needs one product.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        parts = (3 + spec.context_gate) * spec.width  # r, u, the candidate and z.
        self.word = nn.Linear(spec.width, parts, spec.biases)
        self.state = nn.Linear(spec.width, parts, bias=False)
        self.context = nn.Linear(self.inner, parts, bias=False)
        self.state_query = nn.Linear(spec.width, self.inner, bias=False)
        self.state_output = nn.Linear(spec.width, spec.width, bias=False)
        if spec.direct_output:
            self.word_output = nn.Linear(spec.width, spec.width, bias=False)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        entered = self.enter(x)
        key, value = (self.heads(project(context.source)).contiguous() for project in (self.key, self.value))
        state, states, attended = torch.zeros_like(x[:, 0]), [], []
        for query, word in zip(self.query(entered).unbind(1), self.word(entered).unbind(1), strict=True):
            query = self.heads((query + self.state_query(state))[:, None])
            attended.append(self.attend(query, key, value, context.source_bias).squeeze(1))
            states.append(state := self._gru(word, state, attended[-1]))
        readout = self.state_output(torch.stack(states, 1)) + self.output(torch.stack(attended, 1))
        if not self.spec.direct_output:
            return self.leave(x, readout)
        output: Tensor = self.dropout(torch.tanh(readout + self.word_output(entered)))
        return output

    def _gru(self, word: Tensor, state: Tensor, attended: Tensor) -> Tensor:
        terms = (word, self.state(state), self.context(attended))
        words, states, contexts = (term.split(self.spec.width, 1) for term in terms)
        gate = torch.sigmoid(words[3] + states[3] + contexts[3]) if self.spec.context_gate else None

        def mixed(part: int, from_state: Tensor) -> Tensor:
            target, source = words[part] + from_state, contexts[part]
            result: Tensor = target + source if gate is None else target + gate * (source - target)
            return result

        reset, update = (mixed(part, states[part]).sigmoid() for part in (0, 1))
        candidate = mixed(2, reset * states[2]).tanh()
        return candidate + update * (state - candidate)
