"""How models are run."""

import math
from dataclasses import dataclass, replace
from typing import get_args

import joblib

from tolka.engine.devices import Device
from tolka.errors import InputError
from tolka_models.graph.plan import Form, Precision

BATCH_ROWS = 192
CACHE_TOKENS = 32768
MODEL_MEMORY = 4096  # MB
PROCESS_WORKERS = 2  # More would wait for their GIL.
FEW_PROCESSES = 4  # Up to so many, a process for each worker takes little memory, and is faster still.


@dataclass(frozen=True)
class RunSettings:
    """docs/usage.md describes each. None stands for what suits the device, or for no limit."""

    device: Device = "cpu"
    precision: Precision | None = None
    workers: int | None = None
    batch_rows: int = BATCH_ROWS
    cache_tokens: int = CACHE_TOKENS
    model_memory: int = MODEL_MEMORY
    sentence_cache: int = 0
    max_queue: int | None = None
    processes: int = 1  # Which share the workers, the queue and the sentence cache.

    def __post_init__(self) -> None:
        for setting in ("workers", "batch_rows", "cache_tokens", "max_queue", "processes"):
            if (size := getattr(self, setting)) is not None and size < 1:
                raise InputError(f"{setting} must be at least 1, not {size}")
        if self.precision not in (None, *get_args(Precision)):
            raise InputError(f"Unknown precision {self.precision!r}: choose {', '.join(get_args(Precision))}")

    @property
    def graph_kind(self) -> tuple[Form, Precision]:
        precision = self.precision or ("int8" if self.device == "cpu" else "float32")
        return "cut" if self.device == "cpu" and precision != "float16" else "whole", precision

    @property
    def threads(self) -> int:
        return self.workers or (joblib.cpu_count() if self.device == "cpu" else 1)

    def in_processes(self, processes: int | None, lasting: bool = False) -> list[RunSettings]:
        """Each process's own. None is as many as suit the workers, and fewer for `lasting` processes, as a server's."""
        needed = max(math.ceil(self.threads / PROCESS_WORKERS), 1 if lasting else min(self.threads, FEW_PROCESSES))
        needed = needed if self.device == "cpu" else 1
        whole = replace(self, processes=needed if processes is None else processes)
        count, threads = whole.processes, max(self.threads, whole.processes)
        return [replace(whole, workers=(threads + number) // count) for number in reversed(range(count))]
