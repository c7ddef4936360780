"""Cross-entropy through the output layer, without ever holding a whole batch's logits."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tolka_train.buckets import bucket
from tolka_train.examples import Batch
from tolka_train.network import PAD, Network
from tolka_train.recipe import Steps

CPU_CHUNK = 2**20  # Logits at a time: few enough to stay in the processor's cache.
GPU_CHUNK = 2**27


@dataclass(frozen=True)
class Goal:
    """The wanted distribution: `spread` on every word, `shares` [N, K] more on `words`, and a teacher's own."""

    words: Tensor
    shares: Tensor
    spread: float = 0.0
    distillation: float = 0.0  # The teacher's share.
    teacher: tuple[Tensor, Tensor, Tensor] | None = None  # Its states, table and bias.


class OutputLoss(torch.autograd.Function):
    """The mean of −goal · log softmax(states · tableᵀ + bias).

    Its gradient in the logits is softmax − goal, so each chunk's gradients are made in the same pass.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, table: Tensor, bias: Tensor, goal: Goal) -> Tensor:
        count, states = len(states), _bucketed(states)
        gradients = [torch.zeros_like(tensor, dtype=torch.float32) for tensor in (states, table, bias)]
        loss = states.new_zeros((), dtype=torch.float32)
        size = max(128, (GPU_CHUNK if states.is_cuda else CPU_CHUNK) // len(table))
        if torch.is_autocast_enabled(device := states.device.type):  # Or else each chunk would cast the tables anew.
            table = table.to(torch.get_autocast_dtype(device))
        teacher = goal.teacher and [each.to(table.dtype) for each in (_bucketed(goal.teacher[0]), *goal.teacher[1:])]
        for start in range(0, count, size):
            rows = slice(start, start + size)
            words, shares = goal.words[rows], goal.shares[rows]
            log_probs = _logits(states[rows], table, bias).log_softmax(1)
            excess, real = log_probs.exp(), slice(len(words))
            loss -= goal.spread * log_probs[real].sum() + (shares * log_probs.gather(1, words)).sum()
            excess.sub_(goal.spread).scatter_add_(1, words, -shares)
            if teacher:
                taught = _logits(teacher[0][rows], *teacher[1:]).softmax(1)
                loss -= goal.distillation * torch.dot(taught[real].flatten(), log_probs[real].flatten())
                excess.sub_(taught, alpha=goal.distillation)
            excess[len(words) :] = 0
            gradients[0][rows] = excess @ table
            if ctx.needs_input_grad[1]:
                gradients[1] += excess.T @ states[rows]
            if ctx.needs_input_grad[2]:
                gradients[2] += excess.sum(0)
        ctx.save_for_backward(gradients[0][:count], *gradients[1:])
        return loss / count

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        share = upstream[0] / len(ctx.saved_tensors[0])
        return *(gradient * share for gradient in ctx.saved_tensors), None


def _bucketed(states: Tensor) -> Tensor:
    return F.pad(states, (0, 0, 0, int(bucket(len(states))) - len(states)))


def _logits(states: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias, states, table.T).float()


class Objective(nn.Module):
    """A batch's loss. It is a module so that DistributedDataParallel sees every parameter used inside it."""

    def __init__(self, network: Network, settings: Steps) -> None:
        super().__init__()
        self.network = network
        self._settings = settings

    def forward(self, batch: Batch, teacher: Network | None) -> Tensor:
        settings, real = self._settings, batch.target != PAD
        plain = 1 - settings.distillation
        words = batch.target[real][:, None]
        shares = torch.full(words.shape, plain * (1 - settings.label_smoothing), device=words.device)
        if batch.choices and settings.distillation:
            words = torch.cat([words, batch.choices[0][real]], 1)
            shares = torch.cat([shares, settings.distillation * batch.choices[1][real]], 1)
        columns, correction, words = sampled(words, shares, self.network.spec.vocab_size, settings.sampled_words)

        def output_inputs(network: Network, encoded: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
            states = network(batch.source, batch.previous, encoded)[real]
            return states, network.output_table(columns), network.bias()[columns] + correction

        with torch.no_grad():
            taught = output_inputs(teacher) if teacher else None
        states, table, bias = output_inputs(self.network, batch.encoded)
        goal = Goal(words, shares, plain * settings.label_smoothing / len(table), settings.distillation, taught)
        loss: Tensor = OutputLoss.apply(states, table, bias, goal)  # type: ignore[no-untyped-call]
        return loss


def sampled(
    words: Tensor, shares: Tensor, size: int, count: int | None
) -> tuple[Tensor | slice, Tensor | float, Tensor]:
    """The columns of a sampled softmax: the batch's wanted words, and `count` of the others, or a few more.

    Returns them, what to add to their logits so that the sample stands for all others, and `words` as columns.
    """
    if count is None:
        return slice(None), 0.0, words
    wanted = torch.zeros(size, dtype=torch.bool, device=words.device).index_fill_(0, words[shares > 0], True)
    (own,), (others,) = wanted.nonzero(as_tuple=True), (~wanted).nonzero(as_tuple=True)
    count = int(bucket(len(own) + count)) - len(own)
    drawn = others[torch.randperm(len(others))[:count]]
    correction = torch.full((len(own) + len(drawn),), math.log(max(len(others) / count, 1)), device=words.device)
    correction[: len(own)] = 0
    return torch.cat([own, drawn]), correction, (wanted.cumsum(0) - 1).clamp(min=0)[words]
