"""A stage's state in safetensors files, each replaced whole."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from tolka_models.files import atomic_file
from tolka_models.spec import Record


class Progress(Record):
    format_version: Literal[1] = 1
    step: int = 0
    seconds: float = 0
    bleu: dict[int, float] = {}  # noqa: RUF012  By step. Pydantic copies the default.

    def best(self, count: int) -> list[int]:
        """The steps that validated best. Of equal ones, the later."""
        return sorted(self.bleu, key=lambda step: (self.bleu[step], step), reverse=True)[:count]

    def validations_without_gain(self) -> int:
        scores = list(self.bleu.values())
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0


class Checkpoints:
    """The latest state, to resume from, and the weights of the best steps, to average."""

    def __init__(self, folder: Path, network: nn.Module, optimizer: Optimizer) -> None:
        self._folder = folder
        self._latest = folder / "latest.safetensors"
        self._network = network
        self._optimizer = optimizer
        self.extras: dict[str, Tensor] = {}  # Whatever else the stage needs in order to resume.

    def restore(self) -> Progress:
        if not self._latest.exists():
            return Progress()
        tensors = load_file(self._latest)
        self._network.load_state_dict({name: tensors.pop(name) for name in self._network.state_dict()})
        parameters = dict(self._network.named_parameters())
        for name, tensor in tensors.items():
            owner, key = name.split(":")
            if owner == "extras":
                self.extras[key] = tensor.clone()
            else:
                self._optimizer.state[parameters[owner]][key] = tensor.to(parameters[owner].device, copy=True)
        with safe_open(self._latest, "pt") as file:
            return Progress.model_validate_json(file.metadata()["progress"])

    def save(self, progress: Progress, keep: int) -> None:
        """Snapshots are written before the state that names them, and deleted after."""
        best = progress.best(keep)
        if progress.step in best:
            self._write(self._snapshot(progress.step), self._network.state_dict(), progress)
        moments = {
            f"{name}:{key}": tensor
            for name, parameter in self._network.named_parameters()
            for key, tensor in self._optimizer.state.get(parameter, {}).items()
        }
        extras = {f"extras:{key}": tensor for key, tensor in self.extras.items()}
        self._write(self._latest, self._network.state_dict() | moments | extras, progress)
        for path in set(self._folder.glob("step-*")) - set(map(self._snapshot, best)):
            path.unlink()

    def load_average(self, steps: Sequence[int]) -> None:
        total = load_file(self._snapshot(steps[0]))
        real = [name for name, tensor in total.items() if tensor.is_floating_point()]
        for step in steps[1:]:
            snapshot = load_file(self._snapshot(step))
            total |= {name: total[name].double() + snapshot[name] for name in real}  # So frozen ones stay exact.
        self._network.load_state_dict(total | {name: torch.div(total[name], len(steps)) for name in real})

    def _snapshot(self, step: int) -> Path:
        return self._folder / f"step-{step}.safetensors"

    def _write(self, path: Path, tensors: Mapping[str, Tensor], progress: Progress) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file:
            file.write(save(dict(tensors), {"progress": progress.model_dump_json()}))
