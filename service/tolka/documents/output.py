"""Where a translated file goes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tolka.errors import InputError
from tolka_models.files import atomic_file

MAX_LINKS = 40


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Stdout, a device or a pipe; or else a file that changes only if all goes well."""
    if path is None or path == Path("-"):
        yield sys.stdout.buffer
    elif (descriptor := _descriptor(path)) is not None or (path.exists() and not path.is_file()):
        with open(path if descriptor is None else descriptor, "wb", closefd=descriptor is None) as stream:
            yield stream
    elif not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist")
    else:
        with atomic_file(path) as file:
            yield file


def _descriptor(path: Path) -> int | None:
    """For /dev/stdout and its like. Opened again by name, a file that the shell appends to would be emptied."""
    for _ in range(MAX_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
