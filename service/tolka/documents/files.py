"""A file of any format: read it into passages, and write it from their translations."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, Protocol

from tqdm import tqdm

from tolka.documents.columns import Column
from tolka.documents.document import MAX_MARKS, MAX_TEXT_BYTES, Document, Original
from tolka.documents.formats import FORMATS, READERS, format_of
from tolka.documents.output import open_output
from tolka.documents.plain import MAX_LINE, TextFile
from tolka.errors import InputError
from tolka.pipeline.passage import Passage, plain
from tolka.pipeline.request import Translation

MAX_ARCHIVE_BYTES = 100_000_000


@dataclass(frozen=True)
class FileOptions:
    format: str | None = None
    encoding: str = "utf-8-sig"
    column: str | None = None
    max_marks: int = MAX_MARKS


class SourceFile(Protocol):
    """Plain text and tables stream. A document is held whole."""

    def passages(self) -> Iterator[Passage]: ...

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        """The translated file, from a translation for each passage."""

    def place(self, number: int) -> str:
        """What a warning about a passage begins with."""

    def text_bytes(self) -> int | None:
        """About the size of all passages, if that is known."""


@dataclass(frozen=True)
class WholeFile:
    document: Document

    def passages(self) -> Iterator[Passage]:
        return iter(self.document.passages)

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        yield self.document.write(list(translations))

    def place(self, number: int) -> str:
        return ""

    def text_bytes(self) -> int | None:
        return sum(map(_text_bytes, self.document.passages))


def read_file(file: BinaryIO, name: str, options: FileOptions, source: str, target: str) -> SourceFile:
    """`name` stands in messages, and gives the format if `options` do not. For a table it is the file's path."""
    if options.format not in (None, *FORMATS):
        raise InputError(f"Unknown format {options.format!r}: choose one of {', '.join(FORMATS)}")
    if options.column:
        if options.format not in (None, "text"):
            raise InputError(f"A column is translated as text, not as {options.format}")
        return Column(Path(name), options.column, f"{options.column}_{target}", options.encoding)
    format = options.format or format_of(name)
    if format is None or format == "text":
        return TextFile(file, name, options.encoding, is_prose=bool(format))
    module, function = READERS[format][0].split(".")
    try:
        data = _read_all(file, MAX_ARCHIVE_BYTES if format == "docx" else MAX_TEXT_BYTES)
        original = Original(data, options.encoding, source.lower(), target.lower(), options.max_marks)
        document: Document = getattr(import_module(f"tolka.documents.{module}"), function)(original)
        if any(len(plain(passage.items)) > MAX_LINE for passage in document.passages):
            raise InputError(f"it has a paragraph of more than {MAX_LINE} characters")
        return WholeFile(document)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def write_file(
    file: SourceFile, translated: Iterable[tuple[Passage, Translation]], output: Path | None, progress: bool = False
) -> Iterator[str]:
    """Yield the warnings as they arise. `output`, or else stdout, is whole when the last has been taken."""
    warnings: deque[str] = deque()
    total, disable = (file.text_bytes(), None) if progress else (None, True)
    with open_output(output) as stream, tqdm(total=total, delay=1, disable=disable, unit="B", unit_scale=True) as bar:

        def translations() -> Iterator[Translation]:
            for number, (passage, translation) in enumerate(translated, 1):
                warnings.extend(file.place(number) + warning for warning in translation.warnings)
                bar.update(_text_bytes(passage))
                yield translation

        for data in file.write(translations()):
            stream.write(data)
            stream.flush()
            while warnings:
                yield warnings.popleft()


def _text_bytes(passage: Passage) -> int:
    return len(plain(passage.items).encode())


def _read_all(file: BinaryIO, limit: int) -> bytes:
    data = bytearray()
    while chunk := file.read(2**20):
        data += chunk
        if len(data) > limit:
            raise InputError(f"it has more than {limit} bytes")
    return bytes(data)
