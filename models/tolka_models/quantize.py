"""Symmetric int8 with one scale per row."""

import numpy as np

from tolka_models.spec import Array


def quantize_table(table: Array) -> tuple[Array, Array]:
    """int8 values and scales, for rows that are looked up or stored."""
    return _quantize(table, np.abs(table).max(axis=1))


def quantize_matrix(matrix: Array) -> tuple[Array, Array]:
    """int8 values and scales, for rows that are multiplied by uint8 activations.

    x86 processors without VNNI add each two neighbouring products in a saturating int16.
    The scale therefore also keeps each pair's sum within ±128, since 255 · 128 < 2¹⁵.
    That costs less than half a bit, and makes the product exact on every processor.
    """
    pairs = np.add.reduceat(matrix, np.arange(0, matrix.shape[1], 2), axis=1)
    return _quantize(matrix, np.maximum(np.abs(matrix).max(axis=1), np.abs(pairs).max(axis=1)))


def _quantize(rows: Array, peaks: Array) -> tuple[Array, Array]:
    scales = np.where(peaks > 0, peaks / 127, 1).astype(np.float32)
    return np.rint(rows / scales[:, None]).astype(np.int8), scales
