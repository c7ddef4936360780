"""Run the optimizer steps of one stage. Every step is a function of the seed, so a resumed stage repeats itself."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from tolka.errors import InputError
from tolka_models.bundle import Model
from tolka_models.files import make_once
from tolka_models.pvq.clustering import word_weights
from tolka_models.spec import Array
from tolka_train.checkpoints import Checkpoints, Progress
from tolka_train.compact import cluster_blocks, collapsed, frozen
from tolka_train.display import Show, display
from tolka_train.encodings import Encodings, write_encodings
from tolka_train.examples import Examples
from tolka_train.loss import Objective
from tolka_train.network import Network
from tolka_train.processes import Processes
from tolka_train.recipe import CompressStage, Steps, TrainStage

CHECKPOINT_SECONDS = 120
SMALLEST_SCALE = 0.02  # Lets a weight that starts at zero move at a relative rate.

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class Setting:
    """What a stage runs with, besides its own settings."""

    examples: Examples
    validate: Callable[[Model], float]
    processes: Processes
    bfloat16: bool
    seed: tuple[int, ...]
    checkpoints: Path
    encodings: Path
    logs: Path


def seed_torch(*keys: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))


def _adamw(network: Network, stage: Steps) -> torch.optim.AdamW:
    """Each group has the `scale` of its learning rate."""
    alike: dict[tuple[float, float], list[torch.Tensor]] = {}
    for weight in (weight for weight in network.parameters() if weight.requires_grad):
        scale = max(float(weight.detach().square().mean().sqrt()), SMALLEST_SCALE) if stage.relative_rate else 1
        alike.setdefault((scale, stage.weight_decay / scale if weight.ndim > 1 else 0.0), []).append(weight)
    groups = [{"params": weights, "scale": scale, "weight_decay": decay} for (scale, decay), weights in alike.items()]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


class Trainer:
    def __init__(
        self, model: Model, teacher: Model | None, stage: TrainStage | CompressStage, setting: Setting
    ) -> None:
        """`teacher` is for distillation where the examples carry no distributions."""
        self._model, self._stage, self._setting = model, stage, setting
        self._processes = processes = setting.processes
        self._network = network = Network.of(model).to(processes.device).train()
        network.set_dropout(stage.dropout)
        for name, module in network.named_children():
            if {"pvq": "embedding", "output": "embedding"}.get(name, name) in stage.frozen:
                module.requires_grad_(False).eval()
        self._teacher = Network.of(teacher).to(processes.device) if teacher else None
        objective = Objective(network, stage)
        self._objective = (
            DistributedDataParallel(objective, forward_sync_buffers=False) if processes.count > 1 else objective
        )
        self._optimizer = _adamw(network, stage)
        self._checkpoints = Checkpoints(setting.checkpoints, network, self._optimizer)

    @cached_property
    def _encodings(self) -> Encodings:
        setting = self._setting
        write = partial(write_encodings, self._network, setting.examples, setting.bfloat16)
        return Encodings(self._processes.once(partial(make_once, setting.encodings, write)), setting.examples)

    @cached_property
    def _word_weights(self) -> Array:
        examples, size = self._setting.examples, self._network.spec.vocab_size
        sources, targets = (examples.frequencies(side, size) for side in (examples.sources, examples.targets))
        return word_weights((sources + targets) / 2)

    def run(self) -> tuple[Model, dict[str, Any]]:
        """The stage's model and its figures, in every process."""
        progress = self._checkpoints.restore()
        if progress.step:
            log.info("Resuming after step %d", progress.step)
        logs = self._setting.logs if self._processes.first else None
        with display(self._stage.kind, progress.step, self._stage.steps, logs) as show:
            progress = self._take_steps(progress, show)
        model, bleu = self._processes.once(lambda: self._conclude(progress))
        return model, {"steps": progress.step, "seconds": round(progress.seconds), "bleu": bleu, "curve": progress.bleu}

    def _take_steps(self, progress: Progress, show: Show) -> Progress:
        stage, processes = self._stage, self._processes
        keep, patience = (stage.average, stage.patience) if isinstance(stage, TrainStage) else (0, float("inf"))
        batches = self._setting.examples.batches(stage.batch_tokens, self._setting.seed)
        mine = islice(batches, progress.step * processes.count + processes.rank, None, processes.count)
        step, bleu, saved = progress.step, dict(progress.bleu), time.monotonic()
        while step < stage.steps and progress.validations_without_gain() < patience:
            if isinstance(stage, CompressStage) and step % stage.cluster_every == 0:
                self._collapse(stage, step)
            step += 1
            scalars = {"loss": self._step(step, next(mine)), "learning_rate": stage.rate(step)}
            if step % stage.validate_every == 0 or step == stage.steps:
                scalars["bleu"] = bleu[step] = processes.once(self._validate)
            show(step, scalars)
            if step in bleu or time.monotonic() > saved + CHECKPOINT_SECONDS:
                progress = Progress(step=step, seconds=progress.seconds + time.monotonic() - saved, bleu=bleu)
                saved = time.monotonic()
                if processes.first:
                    self._checkpoints.save(progress, keep)
        return progress

    def _step(self, step: int, indices: Array) -> float:
        device = self._processes.device
        batch = self._setting.examples.batch(indices, device)
        if self._stage.keep_encodings:
            encoded = self._encodings.of(indices).to(
                device, torch.bfloat16 if self._setting.bfloat16 else torch.float32
            )
            batch = replace(batch, encoded=encoded)
        seed_torch(*self._setting.seed, step, self._processes.rank)
        with torch.autocast(device.type, torch.bfloat16, enabled=self._setting.bfloat16):
            loss = self._objective(batch, self._teacher)
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True).isfinite():
            raise InputError(f"Training diverged at step {step}: lower learning_rate")
        for group in self._optimizer.param_groups:
            group["lr"] = self._stage.rate(step) * group["scale"]
        self._optimizer.step()
        self._optimizer.zero_grad()
        return float(loss.detach())

    def _cluster(self, stage: CompressStage, step: int, clusters: int) -> torch.Tensor:
        """New codes, which start from the last ones if those had as many clusters."""
        last_step = (step - 1) // stage.cluster_every * stage.cluster_every
        previous = self._checkpoints.extras.get("codes") if stage.clusters_at(last_step) == clusters else None
        seed_torch(*self._setting.seed, step)
        table = self._network.embedding.weight.detach().cpu()
        return cluster_blocks(table, self._word_weights, stage, clusters, previous)

    @torch.no_grad()
    def _collapse(self, stage: CompressStage, step: int) -> None:
        table = self._network.embedding.weight
        codes = self._processes.once(lambda: self._cluster(stage, step, stage.clusters_at(step)))
        self._checkpoints.extras["codes"] = codes
        shared = collapsed(table.detach().cpu(), self._word_weights, stage, codes)
        table[:, : shared.shape[1]] = shared
        if moments := self._optimizer.state.get(table):
            moments["exp_avg"][:, : shared.shape[1]] = 0  # It was momentum for the values just overwritten.

    def _validate(self) -> float:
        return self._setting.validate(self._network.to_model(self._model))

    def _conclude(self, progress: Progress) -> tuple[Model, float]:
        """Freeze the codes; or take the best step's weights, or the best steps' average if that is no worse."""
        candidates = []
        if isinstance(self._stage, CompressStage):
            codes = self._cluster(self._stage, progress.step, self._stage.clusters)
            candidates.append(frozen(self._network, self._word_weights, self._stage, codes).to_model(self._model))
        elif best := progress.best(self._stage.average):
            for steps in dict.fromkeys([tuple(best), tuple(best[:1])]):
                self._checkpoints.load_average(steps)
                candidates.append(self._network.to_model(self._model))
        scored = [
            (model, self._setting.validate(model)) for model in candidates or [self._network.to_model(self._model)]
        ]
        return max(scored, key=lambda pair: pair[1])
