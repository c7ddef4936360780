"""Cross-entropy through the output layer, without ever holding a whole batch's logits."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from tolka_train.examples import Batch
from tolka_train.network import PAD, Network
from tolka_train.recipe import Steps

CPU_CHUNK = 2**20  # Logits at a time: few enough to stay in the processor's cache.
GPU_CHUNK = 2**27


@dataclass(frozen=True)
class Goal:
    """The wanted distribution: distillation · teacher + (1 − distillation) · smoothed one-hot."""

    words: Tensor
    smoothing: float
    distillation: float = 0.0
    teacher: tuple[Tensor, Tensor, Tensor] | None = None  # Its states, table and bias.


class OutputLoss(torch.autograd.Function):
    """The mean of −goal · log softmax(states · tableᵀ + bias).

    Its gradient in the logits is softmax − goal, so each chunk's gradients are made in the same pass.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, table: Tensor, bias: Tensor, goal: Goal) -> Tensor:
        gradients = [torch.zeros_like(tensor, dtype=torch.float32) for tensor in (states, table, bias)]
        loss = states.new_zeros((), dtype=torch.float32)
        spread = (1 - goal.distillation) * goal.smoothing / len(table)
        peak = (1 - goal.distillation) * (1 - goal.smoothing)
        size = max(128, (GPU_CHUNK if states.is_cuda else CPU_CHUNK) // len(table))
        if torch.is_autocast_enabled(device := states.device.type):  # Or else each chunk would cast the tables anew.
            table = table.to(torch.get_autocast_dtype(device))
        teacher = goal.teacher and [tensor.to(table.dtype) for tensor in goal.teacher]
        for start in range(0, len(states), size):
            rows = slice(start, start + size)
            words = goal.words[rows, None]
            log_probs = _logits(states[rows], table, bias).log_softmax(1)
            loss -= spread * log_probs.sum() + peak * log_probs.gather(1, words).sum()
            excess = log_probs.exp().sub_(spread).scatter_add_(1, words, log_probs.new_full(words.shape, -peak))
            if teacher:
                taught = _logits(teacher[0][rows], *teacher[1:]).softmax(1)
                loss -= goal.distillation * torch.dot(taught.flatten(), log_probs.flatten())
                excess.sub_(taught, alpha=goal.distillation)
            gradients[0][rows] = excess @ table
            if ctx.needs_input_grad[1]:
                gradients[1] += excess.T @ states[rows]
            if ctx.needs_input_grad[2]:
                gradients[2] += excess.sum(0)
        ctx.save_for_backward(*gradients)
        return loss / len(states)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        share = upstream[0] / len(ctx.saved_tensors[0])
        return *(gradient * share for gradient in ctx.saved_tensors), None


def _logits(states: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias, states, table.T).float()


class Objective(nn.Module):
    """A batch's loss. It is a module so that DistributedDataParallel sees every parameter used inside it."""

    def __init__(self, network: Network, settings: Steps) -> None:
        super().__init__()
        self.network = network
        self._settings = settings

    def forward(self, batch: Batch, teacher: Network | None) -> Tensor:
        real = batch.target != PAD

        def output_inputs(network: Network) -> tuple[Tensor, Tensor, Tensor]:
            return network(batch.source, batch.previous)[real], network.output_table(), network.bias()

        with torch.no_grad():
            taught = output_inputs(teacher) if teacher else None
        goal = Goal(batch.target[real], self._settings.label_smoothing, self._settings.distillation, taught)
        loss: Tensor = OutputLoss.apply(*output_inputs(self.network), goal)  # type: ignore[no-untyped-call]
        return loss
