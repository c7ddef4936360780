"""Plain text files, read and written as streams."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from tolka.documents.formats import check_is_prose
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation

MAX_LINE = 1_000_000


@dataclass(frozen=True)
class TextFile:
    """Unless it `is_prose` by its name or its user's word, a file that begins as a structured one is refused."""

    file: BinaryIO
    name: str
    encoding: str
    is_prose: bool = True

    def lines(self) -> Iterator[str]:
        """With their own line ends, from where the file stands."""
        try:
            yield from _lines(self.file, self.encoding, MAX_LINE, self.is_prose)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def passages(self) -> Iterator[Passage]:
        return (Passage([line]) for line in self.lines())

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        return (translation.text.encode() for translation in translations)

    def place(self, number: int) -> str:
        return f"line {number}, "

    def text_bytes(self) -> int | None:
        return os.fstat(self.file.fileno()).st_size or None


def decoded(data: bytes, encoding: str) -> str:
    return "".join(_lines(io.BytesIO(data), encoding, len(data)))


def _lines(file: BinaryIO, encoding: str, limit: int, is_prose: bool = True) -> Iterator[str]:
    advice = f"is not {encoding.removesuffix('-sig')} text; name its encoding with --encoding"
    try:
        text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}") from None
    try:
        for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
            line = line.removeprefix("\ufeff") if number == 1 else line
            if number == 1 and not is_prose:
                check_is_prose(line)
            if len(line) > limit:
                raise InputError(f"line {number} has more than {limit} characters")
            if "\0" in line or line.encode(errors="ignore").decode() != line:
                raise InputError(f"line {number} {advice}")
            yield line
    except UnicodeError as error:
        raise InputError(f"it {advice}") from error
    finally:
        if not file.closed:
            text.detach()  # The file is its caller's to close.
