"""Plain text files, read and written as streams."""

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tolka.errors import InputError

MAX_LINE = 1_000_000


def read_lines(file: BinaryIO, encoding: str) -> Iterator[str]:
    """Lines with their own line ends."""
    try:
        # Unbuffered, because Python cannot exit while a thread waits inside stdin's buffer.
        yield from _lines(io.FileIO(file.fileno(), closefd=False), encoding, MAX_LINE)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def decoded(data: bytes, encoding: str) -> str:
    return "".join(_lines(io.BytesIO(data), encoding, len(data)))


def _lines(file: BinaryIO, encoding: str, limit: int) -> Iterator[str]:
    advice = f"is not {encoding.removesuffix('-sig')} text; name its encoding with --encoding"
    try:
        text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
        for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
            if len(line) > limit:
                raise InputError(f"line {number} has more than {limit} characters")
            if "\0" in line or line.encode(errors="ignore").decode() != line:
                raise InputError(f"line {number} {advice}")
            yield line.removeprefix("\ufeff") if number == 1 else line
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}") from None
    except UnicodeError as error:
        raise InputError(f"it {advice}") from error


@contextmanager
def write_bytes(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """A function that writes to stdout, or to a file that changes only if all goes well."""
    if path is None or path == Path("-"):
        yield _flushing(sys.stdout.buffer)
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield _flushing(device)
    else:
        path = path.resolve()
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist")
        draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
        try:
            with draft.open("wb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file.write
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _flushing(stream: BinaryIO) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        stream.write(data)
        stream.flush()

    return write
