"""Translate a file of any format."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from tqdm import tqdm

from tolka.documents import columns
from tolka.documents.document import MAX_TEXT_BYTES, Document, Original
from tolka.documents.plain import read_lines, write_bytes
from tolka.errors import InputError
from tolka.text.inline import Passage, plain
from tolka.translation import Translation

MAX_ARCHIVE_BYTES = 100_000_000

# Each format's reader, imported when it is needed, and its extensions.
READERS = {
    "html": ("html.read", ".html", ".htm", ".xhtml"),
    "markdown": ("markdown.read", ".md", ".markdown"),
    "srt": ("subtitles.read_srt", ".srt"),
    "vtt": ("subtitles.read_vtt", ".vtt"),
    "po": ("po.read", ".po", ".pot"),
    "xliff": ("xliff.read", ".xlf", ".xliff"),
    "docx": ("docx.read", ".docx"),
}
FORMATS = ("text", *READERS)
EXTENSIONS = (".txt", *(end for _, *ends in READERS.values() for end in ends))


@dataclass(frozen=True)
class Reading:
    """How a file is read."""

    format: str | None = None
    encoding: str = "utf-8-sig"
    column: str | None = None

    def format_of(self, name: str) -> str:
        extension = Path(name).suffix.lower()
        if extension in columns.EXTENSIONS and not self.format and not self.column:
            raise InputError(f"{name}: name the column to translate with --column")
        format = self.format or next((format for format, (_, *ends) in READERS.items() if extension in ends), "text")
        if format not in FORMATS:
            raise InputError(f"Unknown format {format!r}: choose one of {', '.join(FORMATS)}")
        if self.column and format != "text":
            raise InputError(f"A column is translated as text, not as {format}")
        return format

    def column_of(self, path: Path, target: str) -> columns.Column | None:
        return columns.Column(path, self.column, f"{self.column}_{target}", self.encoding) if self.column else None


def stream_texts(path: Path, target: str, reading: Reading) -> Iterator[str]:
    """The texts that `translate_file` would translate, for a file that it need not hold whole."""
    if reading.format_of(str(path)) != "text":
        raise InputError(f"{path}: only text, JSON Lines and Parquet files can be split into parts")
    with path.open("rb") as file:
        column = reading.column_of(path, target)
        yield from column.texts() if column else read_lines(file, reading.encoding)


def translate_file(
    file: BinaryIO,
    output: Path | None,
    translated: Callable[[Iterable[Passage]], Iterator[tuple[Passage, Translation]]],
    languages: tuple[str, str],
    reading: Reading,
    progress: bool = False,
) -> Iterator[str]:
    """Yield the warnings as they arise, or for a column at the end."""
    format, encoding = reading.format_of(str(file.name)), reading.encoding
    with write_bytes(output) as write, tqdm(delay=1, disable=None if progress else True, unit_scale=True) as bar:
        if column := reading.column_of(Path(file.name), languages[1]):
            warnings: list[str] = []

            def texts() -> Iterator[str]:
                for number, (_, result) in enumerate(translated(Passage([text]) for text in column.texts()), 1):
                    warnings.extend(f"{file.name}, row {number}, {warning}" for warning in result.warnings)
                    bar.update()
                    yield result.text

            column.write(texts(), write)
            yield from warnings
            return
        if format == "text":
            bar.total, bar.unit = os.fstat(file.fileno()).st_size or None, "B"
            lines = translated(Passage([line]) for line in read_lines(file, encoding))
            for number, (line, translation) in enumerate(lines, 1):
                write(translation.text.encode())
                bar.update(len(plain(line.items).encode()))
                yield from (f"line {number}, {warning}" for warning in translation.warnings)
            return
        document = _read(file, format, encoding, languages)
        bar.total, bar.unit, translations = len(document.passages), " passages", []
        for _, translation in translated(document.passages):
            translations.append(translation)
            bar.update()
            yield from translation.warnings
        write(document.write(translations))


def _read(file: BinaryIO, format: str, encoding: str, languages: tuple[str, str]) -> Document:
    module, function = READERS[format][0].split(".")
    read: Callable[[Original], Document] = getattr(import_module(f"tolka.documents.{module}"), function)
    limit = MAX_ARCHIVE_BYTES if format == "docx" else MAX_TEXT_BYTES
    try:
        if len(data := file.read(limit + 1)) > limit:
            raise InputError(f"it has more than {limit} bytes")
        return read(Original(data, encoding, *(language.lower() for language in languages)))
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
