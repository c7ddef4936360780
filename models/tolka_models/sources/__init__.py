"""Where models come from: this package, a folder, the Hugging Face hub or Mozilla's index."""

import gzip
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from tolka_models.bundle import Model
from tolka_models.weights import Storage

MAX_FILE_BYTES = 500_000_000  # Of one of Firefox's files, which are read into memory.


@dataclass(frozen=True)
class Source:
    """One revision of a model, which has not been read yet."""

    name: str
    revision: str
    load: Callable[[], Model]
    storage: Storage = "float32"
    note: str = ""  # What its publisher says of it.


def unzipped(data: bytes, name: str) -> bytes:
    """Firefox's files are published in gzip, which a server or a user may have undone."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except EOFError:
        raise ValueError(f"{name} is truncated") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"unzipped, {name} has more than {MAX_FILE_BYTES} bytes")
    return data
