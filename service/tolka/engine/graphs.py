"""A model's graphs, opened on a device and shared by all its workers."""

from pathlib import Path

import onnxruntime as ort
from safetensors.numpy import load_file

from tolka.engine.devices import Device, open_session
from tolka.engine.kernels.vectors import aligned
from tolka.errors import DeviceError
from tolka_models.errors import DamagedError, describe
from tolka_models.graph.plan import PLAN, TABLES, Plan
from tolka_models.spec import Array


class Graphs:
    def __init__(self, folder: Path, device: Device) -> None:
        self.device = device
        ort.disable_telemetry_events()  # For a program that loaded ONNX Runtime before Tolka.
        try:
            self.plan = Plan.model_validate_json((folder / PLAN).read_bytes())
            tables = load_file(folder / TABLES) if self.plan.form == "cut" else {}
            self.tables = {name: _aligned_copy(table) for name, table in tables.items()}
            subgraphs = (*self.plan.encoder, *self.plan.decoder)
            self.sessions = {subgraph.file: open_session(folder / subgraph.file, device) for subgraph in subgraphs}
        except DeviceError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DamagedError(f"Cannot open {folder}: {describe(error)}") from error


def _aligned_copy(table: Array) -> Array:
    copy: Array = aligned(table.size, table.ravel()).reshape(table.shape)
    copy[...] = table
    return copy
