"""Weights in safetensors files. In memory every real-valued weight is float32."""

from collections.abc import Collection
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 of many checkpoints)
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tolka_models.errors import ModelError
from tolka_models.quantize import quantize_table
from tolka_models.spec import Array, Weights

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


def write_weights(path: Path, weights: Weights, int8: Collection[str] = ()) -> None:
    """Write a file, with the matrices named in `int8` at a quarter of their size."""
    stored = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    for name in int8:
        stored[name], stored[name + SCALE] = quantize_table(stored[name])
    path.write_bytes(save(stored))
