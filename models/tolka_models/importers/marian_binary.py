"""Marian's binary model file, in which Firefox's models are published.

Little-endian: a version and a count; for each item the length of its name, its type, its number of dimensions and the
length of its data; the names; the shapes; a gap; the data.
"""

import math

import numpy as np

from tolka_models.spec import Array

VERSION = 1
FLOAT32, BYTES, QUANTIZED = 0x404, 0x101, 0x4101
MAX_ITEMS = 10_000


def read_items(data: bytes) -> dict[str, Array]:
    """Each item in its stated shape, so a matrix is [inputs, outputs]. Quantized ones become float32."""
    reader = _Reader(data)
    version, count = reader.take("<u8", 2).tolist()
    if version != VERSION or count > MAX_ITEMS:
        cause = "it is a Git LFS pointer" if data.startswith(b"version https://git-lfs") else "its header is wrong"
        raise ValueError(f"the model file is not in Marian's binary format: {cause}")
    headers = reader.take("<u8", 4 * count).reshape(count, 4).tolist()
    names = [reader.take("u1", length).tobytes().rstrip(b"\0").decode() for length, *_ in headers]
    shapes = [reader.take("<i4", dimensions).tolist() for _, _, dimensions, _ in headers]
    reader.take("u1", int(reader.take("<u8", 1)[0]))
    items = {}
    for name, shape, (_, kind, _, length) in zip(names, shapes, headers, strict=True):
        own = _Reader(reader.take("u1", length).data)
        if not name.endswith("Wemb_QuantMultA"):  # The output layer's activation scale. Tolka has one for each row.
            items[name] = _item(name, kind, shape, own)
    return items


def _item(name: str, kind: int, shape: list[int], reader: _Reader) -> Array:
    if kind not in (FLOAT32, BYTES, QUANTIZED):
        raise ValueError(f"{name} has the type {kind:#x}, which Firefox's models do not use")
    values = reader.take("<f4" if kind == FLOAT32 else "i1", math.prod(shape))
    if kind == QUANTIZED:
        if not 0 < (multiplier := reader.take("<f4", 1)[0]) < np.inf:
            raise ValueError(f"the model file is damaged: {name} has the scale {multiplier}")
        values = values / multiplier
        if "Wemb" not in name:  # It is stored transposed.
            return np.asarray(values.reshape(shape[::-1]).T)
    if not np.isfinite(values).all():
        raise ValueError(f"the model file is damaged: {name} holds values that are not numbers")
    return values.reshape(shape)


class _Reader:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data, self._position = data, 0

    def take(self, kind: str, count: int) -> Array:
        start, self._position = self._position, self._position + count * np.dtype(kind).itemsize
        if not start <= self._position <= len(self._data):
            raise ValueError("the model file is truncated")
        return np.frombuffer(self._data, kind, count, start)
