"""Weights in safetensors files. In memory every real-valued weight is float32."""

from pathlib import Path
from typing import Literal

import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 of many checkpoints)
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tolka_models.errors import ModelError
from tolka_models.quantize import quantize_matrix, quantize_table
from tolka_models.spec import TABLE_NAMES, Array, Weights

Storage = Literal["int8", "float32"]
SCALE = ":scale"


def read_weights(path: Path) -> dict[str, Array]:
    """Read a file, expanding each int8 matrix by the row scales stored beside it."""
    try:
        stored = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"Cannot read {path}: {error}") from error
    weights = {}
    for name, array in stored.items():
        if name + SCALE in stored:
            weights[name] = array * stored[name + SCALE][:, None]
        elif not name.endswith(SCALE):
            weights[name] = array if array.dtype.kind in "iu" else array.astype(np.float32, copy=False)
    return weights


def write_weights(path: Path, weights: Weights, storage: Storage = "float32") -> None:
    """Write a file. `int8` stores each large matrix at a quarter of its size; PVQ's exclusive part always is."""
    stored = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    for name, array in weights.items():
        if name == "pvq.exclusive" or (storage == "int8" and name.endswith(".weight") and array.ndim == 2):
            # Each is rounded as the graphs will round it, so that it is not rounded twice.
            quantize = quantize_table if name.startswith(TABLE_NAMES) else quantize_matrix
            stored[name], stored[name + SCALE] = quantize(stored[name])
    path.write_bytes(save(stored))
