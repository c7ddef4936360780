"""One process, or several under torchrun that share a disk."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any

import torch
import torch.distributed as distributed

from tolka.errors import DeviceError


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def first(self) -> bool:
        return self.rank == 0

    def once[T](self, work: Callable[[], T]) -> T:
        """Do `work` in the first process, and give every process its result."""
        result: list[Any] = [work() if self.first else None]
        if self.count > 1:
            distributed.broadcast_object_list(result, device=torch.device("cpu"))
        value: T = result[0]
        return value

    def gains_from_bfloat16(self) -> bool:
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        features = torch.cpu.get_capabilities()
        return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


@contextmanager
def joined(device: str) -> Iterator[Processes]:
    """This process's place in the job, on `auto`, `cpu` or `cuda`."""
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceError("Cannot use CUDA: PyTorch finds no GPU")
    chosen = torch.device("cpu")
    if device != "cpu" and torch.cuda.is_available():
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(chosen)
        # Resuming reaches the same result only if each step does.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(chosen)
        return
    # An optimizer imports this later, and its default arguments would then keep the group alive. The group's
    # threads would outlast the job, and can abort the process as it exits.
    import_module("torch.distributed.nn")
    # The others wait while the first process learns a vocabulary or validates.
    distributed.init_process_group("cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo", timeout=timedelta(days=1))
    try:
        yield Processes(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
