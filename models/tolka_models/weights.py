"""Weights in safetensors files. In memory every real-valued weight is float32."""

from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tolka_models.errors import DamagedError
from tolka_models.quantize import quantize_matrix, quantize_table
from tolka_models.spec import TABLE_NAMES, Array, Weights

Storage = Literal["int8", "float32"]
SCALE = ":scale"
PACKING = ":packing"
HALF = ("pvq.centres", "pvq.level_basis", "pvq.block_basis")  # Stored in float16.


def read_weights(path: Path) -> dict[str, Array]:
    """Read a file, expanding each int8 matrix by the row scales stored beside it, and unpacking codes."""
    try:
        stored = load_file(path)
    except (OSError, SafetensorError) as error:
        raise DamagedError(f"Cannot read {path}: {error}") from error
    weights = {}
    for name, array in stored.items():
        if name + SCALE in stored:
            weights[name] = array * stored[name + SCALE][:, None]
        elif name + PACKING in stored:
            weights[name] = _unpacked(array, *stored[name + PACKING].tolist())
        elif not name.endswith((SCALE, PACKING)):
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
        elif name in HALF:
            stored[name] = stored[name].astype(np.float16)
        elif name in ("pvq.codes", "pvq.levels") and array.ndim == 2:
            bits = max(1, int(array.max()).bit_length())
            stored[name], stored[name + PACKING] = _packed(array, bits), np.array([array.shape[1], bits], np.int32)
    path.write_bytes(save(stored))


def _packed(codes: Array, bits: int) -> Array:
    """Each row's codes end to end, `bits` each, lowest bit first."""
    planes = np.stack([(codes >> bit & 1).astype(np.uint8) for bit in range(bits)], 2)
    return np.packbits(planes.reshape(len(codes), -1), 1, "little")


def _unpacked(packed: Array, blocks: int, bits: int) -> Array:
    planes = np.unpackbits(packed, 1, blocks * bits, "little").reshape(len(packed), blocks, bits)
    return np.asarray(planes @ (1 << np.arange(bits)).astype(np.min_scalar_type(2**bits - 1)))
