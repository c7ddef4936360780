"""A model's graphs, opened on a device and shared by all its workers."""

import functools
import logging
from pathlib import Path
from typing import Literal

import onnxruntime as ort
from safetensors.numpy import load_file

from tolka.engine.kernels.vectors import aligned
from tolka.errors import DeviceError
from tolka_models.errors import DamagedError, describe
from tolka_models.graph.plan import PLAN, TABLES, Plan
from tolka_models.spec import Array

Device = Literal["cpu", "cuda"]
CUDA = "CUDAExecutionProvider"

log = logging.getLogger("tolka")


class Graphs:
    def __init__(self, folder: Path, device: Device) -> None:
        self.device = device
        ort.disable_telemetry_events()  # For a program that loaded ONNX Runtime before Tolka.
        try:
            self.plan = Plan.model_validate_json((folder / PLAN).read_bytes())
            tables = load_file(folder / TABLES) if self.plan.form == "cut" else {}
            self.tables = {name: _aligned_copy(table) for name, table in tables.items()}
            subgraphs = (*self.plan.encoder, *self.plan.decoder)
            self.sessions = {subgraph.file: _session(folder / subgraph.file, device) for subgraph in subgraphs}
        except DeviceError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DamagedError(f"Cannot open {folder}: {describe(error)}") from error


def choose_device(wanted: str) -> Device:
    """`auto` takes a GPU that works. `cuda` insists on one."""
    if wanted not in ("auto", "cpu", "cuda"):
        raise DeviceError(f"Unknown device {wanted!r}: choose auto, cpu or cuda")
    if wanted == "cpu" or (wanted == "auto" and CUDA not in ort.get_available_providers()):
        return "cpu"
    try:
        _try_cuda()
    except Exception as error:
        if wanted == "cuda":
            raise DeviceError(f"Cannot use CUDA: {describe(error)}") from error
        log.warning("Using the CPU, because CUDA does not work: %s", describe(error))
        return "cpu"
    return "cuda"


def _aligned_copy(table: Array) -> Array:
    copy: Array = aligned(table.size, table.ravel()).reshape(table.shape)
    copy[...] = table
    return copy


def _try_cuda() -> None:
    from onnxruntime.datasets import get_example

    if CUDA not in ort.get_available_providers():
        raise DeviceError("this ONNX Runtime has no CUDA provider; install onnxruntime-gpu in place of onnxruntime")
    ort.preload_dlls()
    _session(Path(get_example("sigmoid.onnx")), "cuda")


def _session(path: Path, device: Device) -> ort.InferenceSession:
    _share_one_arena()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # Workers are the parallelism.
    options.enable_mem_pattern = False  # It would plan anew for every row count.
    options.add_session_config_entry("session.use_env_allocators", "1")
    provider = CUDA if device == "cuda" else "CPUExecutionProvider"
    session = ort.InferenceSession(path, options, providers=[provider], enable_fallback=False)
    if provider not in session.get_providers():
        raise DeviceError("the CUDA provider did not start; check the GPU, its driver, CUDA and cuDNN")
    return session


@functools.cache
def _share_one_arena() -> None:
    """Let all subgraphs reuse the same warm buffers, where each would otherwise keep its own."""
    memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({}))
