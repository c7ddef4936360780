"""A file of any format: read it into passages, and write it from their translations."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, Protocol

from tqdm import tqdm

from tolka.documents.columns import Columns
from tolka.documents.delimited import Delimited
from tolka.documents.document import MAX_TEXT_BYTES, Document, Original
from tolka.documents.formats import ARCHIVES, DELIMITERS, FORMATS, READERS, TABLES, format_of
from tolka.documents.options import FileOptions
from tolka.documents.output import open_output
from tolka.documents.plain import MAX_LINE, TextFile
from tolka.errors import InputError, naming
from tolka.pipeline.passage import Passage, plain
from tolka.pipeline.request import Translation
from tolka_models.languages import standard_code

MAX_ARCHIVE_BYTES = 100_000_000


class SourceFile(Protocol):
    """Plain text and tables stream. A document is held whole."""

    def passages(self) -> Iterator[Passage]: ...

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        """The translated file, from a translation for each passage."""

    def text_bytes(self) -> int | None:
        """About the size of all passages, if that is known."""


@dataclass(frozen=True)
class WholeFile:
    document: Document

    def passages(self) -> Iterator[Passage]:
        return iter(self.document.passages)

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        yield self.document.write(list(translations))

    def text_bytes(self) -> int | None:
        return sum(map(_text_bytes, self.document.passages))


def read_file(file: BinaryIO, name: str, options: FileOptions, source: str, target: str) -> SourceFile:
    """`name` stands in messages, and gives the format if `options` do not. For a table it is the file's path."""
    if options.format not in (None, *FORMATS):
        raise InputError(f"Unknown format {options.format!r}: choose one of {', '.join(FORMATS)}")
    suffix, options = Path(name).suffix.lower(), replace(options, columns=tuple(dict.fromkeys(options.columns)))
    if options.columns and suffix in TABLES and options.format in (None, "text", "html"):
        return Columns(Path(name), options, target)
    # With columns, text and html say what the cells hold.
    of_cells = bool(options.columns) and options.format in ("text", "html")
    format = (None if of_cells else options.format) or format_of(name, options)
    if format in DELIMITERS:
        return Delimited(TextFile(file, name, options), target, DELIMITERS[format])
    if options.columns:
        raise InputError(f"{name}: only CSV, TSV, JSON Lines and Parquet have columns, of text or html")
    if format is None or format == "text":
        return TextFile(file, name, options, is_prose=bool(format), wrapped=bool(format) and not options.format)
    with naming(name):
        return WholeFile(read_document(read_original(file, replace(options, format=format), source, target)))


def read_original(file: BinaryIO, options: FileOptions, source: str, target: str) -> Original:
    data = _read_all(file, MAX_ARCHIVE_BYTES if options.format in ARCHIVES else MAX_TEXT_BYTES)
    return Original(data, standard_code(source), standard_code(target), options)


def read_document(original: Original) -> Document:
    module, function = READERS[original.options.format or ""][0].split(":")
    document: Document = getattr(import_module(f"tolka.documents.{module}"), function)(original)
    if any(len(plain(passage.items)) > MAX_LINE for passage in document.passages):
        raise InputError(f"it has a paragraph of more than {MAX_LINE} characters")
    return document


def written(
    file: SourceFile, translated: Iterable[tuple[Passage, Translation]], warn: Callable[[str], object]
) -> Iterator[bytes]:
    """The translated file. Each warning begins with its place."""

    def translations() -> Iterator[Translation]:
        for warning in file.document.warnings if isinstance(file, WholeFile) else ():
            warn(warning)
        for passage, translation in translated:
            for warning in translation.warnings:
                warn(f"{passage.place}, {warning}")
            yield translation

    return file.write(translations())


def write_file(
    file: SourceFile, translated: Iterable[tuple[Passage, Translation]], output: Path | None, progress: bool = False
) -> Iterator[str]:
    """Yield the warnings as they arise. `output`, or else stdout, is whole when the last has been taken."""
    warnings: deque[str] = deque()
    total, disable = (file.text_bytes(), None) if progress else (None, True)
    with open_output(output) as stream, tqdm(total=total, delay=1, disable=disable, unit="B", unit_scale=True) as bar:

        def counted() -> Iterator[tuple[Passage, Translation]]:
            for passage, translation in translated:
                bar.update(_text_bytes(passage))
                yield passage, translation

        for data in written(file, counted(), warnings.append):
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
