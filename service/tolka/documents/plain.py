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
    advice = f"is not {encoding.removesuffix('-sig')} text; name its encoding with --encoding"
    try:
        # Unbuffered, because Python cannot exit while a thread waits inside stdin's buffer.
        text = io.TextIOWrapper(io.FileIO(file.fileno(), closefd=False), encoding, "surrogateescape", newline="")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{file.name}: line {number} has more than {MAX_LINE} characters")
            if "\0" in line or line.encode(errors="ignore").decode() != line:
                raise InputError(f"{file.name}: line {number} {advice}")
            yield line
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}") from None
    except UnicodeError as error:
        raise InputError(f"{file.name} {advice}") from error


@contextmanager
def write_text(path: Path | None) -> Iterator[Callable[[str], object]]:
    """A function that writes UTF-8 to stdout, or to a file that changes only if all goes well."""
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
            with draft.open("w", encoding="utf-8", newline="") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file.write
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _flushing(stream: BinaryIO) -> Callable[[str], None]:
    def write(text: str) -> None:
        stream.write(text.encode())
        stream.flush()

    return write
