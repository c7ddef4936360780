"""A model's graphs, opened on a device and shared by all its workers."""

from pathlib import Path

import numpy as np
import onnxruntime as ort

from tolka.engine.devices import Device, open_session
from tolka.errors import DeviceError
from tolka_models.errors import DamagedError, describe
from tolka_models.graph.plan import PLAN, Plan


class Graphs:
    def __init__(self, folder: Path, device: Device) -> None:
        self.device = device
        ort.disable_telemetry_events()  # For a program that loaded ONNX Runtime before Tolka.
        try:
            self.plan = read_plan(folder)
            # Mapped, on a cache line, and writable in name, since Numba would compile anew for read-only arrays.
            self.tables = {path.stem: np.asarray(np.load(path, "c")) for path in folder.glob("*.npy")}
            subgraphs = (*self.plan.encoder, *self.plan.decoder)
            self.sessions = {
                each.file: open_session(folder / each.file, device, self.plan.form == "cut") for each in subgraphs
            }
        except DeviceError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DamagedError(f"Cannot open {folder}: {describe(error)}") from error

    def shrink_arena(self) -> None:
        """ONNX Runtime gives the host's memory back only at the end of a run."""
        if self.plan.form == "cut":
            options, first = ort.RunOptions(), self.plan.encoder[0]
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
            inputs = {name: self.tables.get(name, np.zeros(1, np.int32)) for name in first.inputs}
            self.sessions[first.file].run(None, inputs, options)


def read_plan(folder: Path) -> Plan:
    return Plan.model_validate_json((folder / PLAN).read_bytes())
