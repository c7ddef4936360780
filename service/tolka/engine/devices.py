"""The devices that graphs run on, and sessions on them."""

import functools
import logging
import sys
import tempfile
import threading
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import onnxruntime as ort

from tolka.errors import DeviceError
from tolka_models.errors import describe
from tolka_models.graph.plan import ERRORS_ONLY
from tolka_models.spec import Array

Device = Literal["cpu", "cuda", "webgpu"]
DEVICES = ("auto", *get_args(Device))
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "webgpu": "WebGpuExecutionProvider"}

_WEBGPU = threading.RLock()

log = logging.getLogger("tolka")


def choose_device(wanted: str) -> Device:
    """`auto` takes CUDA if it works, and never WebGPU. A device that is named is insisted on."""
    if wanted not in DEVICES:
        raise DeviceError(f"Unknown device {wanted!r}: choose one of {', '.join(DEVICES)}")
    if wanted == "cpu" or (wanted == "auto" and PROVIDERS["cuda"] not in ort.get_available_providers()):
        return "cpu"
    device: Device = "webgpu" if wanted == "webgpu" else "cuda"
    try:
        with redirect_stdout(sys.stderr):  # Which may be carrying a translation.
            _probe(device)
    except Exception as error:
        if wanted != "auto":
            raise DeviceError(f"Cannot use {device}: {describe(error)}") from error
        log.warning("Using the CPU, because CUDA does not work: %s", describe(error))
        return "cpu"
    return device


def open_session(path: Path, device: Device, is_optimised: bool = False) -> ort.InferenceSession:
    options, providers = ort.SessionOptions(), [PROVIDERS[device]]
    options.intra_op_num_threads = 1  # Workers are the parallelism.
    options.enable_mem_pattern = False  # It would plan anew for every row count.
    options.log_severity_level = ERRORS_ONLY
    if device == "cpu":  # With the shared allocators, WebGPU gives zeros.
        _share_one_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
    if device == "cuda":
        _load_cuda()
    if is_optimised:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    with exclusive(device):
        if device == "webgpu":
            options.add_provider_for_devices([_webgpu()], {"enableInt64": "1"})
        session = ort.InferenceSession(path, options, None if device == "webgpu" else providers, enable_fallback=False)
    if PROVIDERS[device] not in session.get_providers():
        raise DeviceError(f"{PROVIDERS[device]} did not start; check the GPU, its driver and its libraries")
    return session


def on_device(array: Array, device: Device) -> ort.OrtValue:
    with exclusive(device):
        return ort.OrtValue.ortvalue_from_numpy(array.copy() if device == "cpu" else array, device)


def exclusive(device: Device) -> AbstractContextManager[Any]:
    """All of a process's WebGPU sessions record into one queue, so one thread may use them at a time."""
    return _WEBGPU if device == "webgpu" else nullcontext()


def _probe(device: Device) -> None:
    """A provider can start on a GPU for which it has no kernels, or without the libraries that they call."""
    from tolka_models.graph.probe import write_probe  # Serving on the CPU does not import onnx.

    if device == "cuda" and PROVIDERS[device] not in ort.get_available_providers():
        raise DeviceError("this ONNX Runtime has no CUDA provider; install onnxruntime-gpu in place of onnxruntime")
    with tempfile.TemporaryDirectory() as folder, exclusive(device):
        path, inputs = write_probe(Path(folder))
        found, expected = (open_session(path, each).run(None, inputs)[0] for each in (device, "cpu"))
    if not np.allclose(found, expected, atol=0.05):
        raise DeviceError("its results differ from the CPU's")


@functools.cache
def _load_cuda() -> None:
    with redirect_stdout(sys.stderr):
        ort.preload_dlls()


@functools.cache
def _webgpu() -> Any:
    try:
        import onnxruntime_ep_webgpu
    except ImportError:
        raise DeviceError("its provider is missing; install the webgpu extra (pip install '.[webgpu]')") from None
    ort.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
    if not (found := [each for each in ort.get_ep_devices() if each.ep_name == PROVIDERS["webgpu"]]):
        ort.unregister_execution_provider_library("webgpu")
        raise DeviceError("there is no GPU for it; on Linux it needs a Vulkan driver and libvulkan.so.1")
    return found[0]


@functools.cache
def _share_one_arena() -> None:
    """Let all subgraphs reuse the same warm buffers, where each would otherwise keep its own."""
    memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({}))
