"""Position tables, shared by the PyTorch network and the ONNX builder."""

import numpy as np

from tolka_models.shapes import Side
from tolka_models.spec import Array, Spec

MAX_POSITIONS = 1024


def sinusoids(spec: Spec) -> Array:
    """[MAX_POSITIONS, D]: all sines, then all cosines."""
    rates = 10000.0 ** -np.linspace(0, 1, spec.width // 2, endpoint=spec.sinusoids_inclusive)
    angles = np.outer(np.arange(MAX_POSITIONS) + spec.position_offset, rates)
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)


def relative_buckets(spec: Spec, side: Side) -> Array:
    """T5's bucket for each offset (key − query) from −relative_distance to +relative_distance.

    Near offsets have a bucket each, and far ones share buckets that widen logarithmically.
    The encoder gives half its buckets to keys on the right; the decoder sees none there.
    """
    offsets = np.arange(-spec.relative_distance, spec.relative_distance + 1)
    count = spec.relative_buckets // 2 if side == "encoder" else spec.relative_buckets
    near = count // 2
    edges = near * (spec.relative_distance / near) ** (np.arange(1, count - near) / (count - near))
    distances = np.abs(offsets) if side == "encoder" else np.maximum(-offsets, 0)
    buckets = np.minimum(distances, near) + np.searchsorted(edges - 1e-9, distances)
    return np.asarray(buckets + count * (offsets > 0) if side == "encoder" else buckets)
