"""A few sizes for each axis of a batch.

PyTorch keeps a compiled product for every shape that it meets, and those lie between the large blocks that a step
frees. With ever new shapes, the allocator can reuse none of that memory.
"""

import numpy as np
from numpy.typing import ArrayLike

from tolka_models.spec import Array

PER_DOUBLING = 4


def bucket(sizes: ArrayLike) -> Array:
    """Each size rounded up: … 7, 8, 10, 12, 14, 16, 20, 24 …"""
    steps = np.maximum((1 << np.frexp(sizes)[1]) // (2 * PER_DOUBLING), 1)
    return np.asarray(-(np.negative(sizes) // steps) * steps)
