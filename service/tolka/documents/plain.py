"""Plain text files, read and written as streams."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from tolka.documents.encodings import lines
from tolka.documents.formats import check_is_prose
from tolka.documents.options import FileOptions
from tolka.errors import naming
from tolka.languages.punctuation import ENDS_SENTENCE
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka.pipeline.wrapping import WIDEST, wraps

MAX_LINE = 1_000_000
PARAGRAPH_LINES = 100  # A longer paragraph is cut at its next full stop, or at twice this length.


@dataclass(frozen=True)
class TextFile:
    """Unless it `is_prose` by its name or its user's word, a file that begins as a structured one is refused."""

    file: BinaryIO
    name: str
    options: FileOptions
    is_prose: bool = True
    wrapped: bool = False  # Whether a sentence may run over several lines.

    def lines(self) -> Iterator[str]:
        check_first = str if self.is_prose else partial(check_is_prose, options=self.options)
        with naming(self.name):
            yield from lines(self.file, self.options.encoding, self.options, MAX_LINE, check_first)

    def passages(self) -> Iterator[Passage]:
        number = 1
        for paragraph in self._paragraphs():
            if len(paragraph) > 1 and any(True for _ in wraps(paragraph)):
                yield Passage(["".join(paragraph)], place=f"line {number}", wrapped=True)
            else:
                yield from (Passage([line], place=f"line {own}") for own, line in enumerate(paragraph, number))
            number += len(paragraph)

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        return (translation.text.encode() for translation in translations)

    def text_bytes(self) -> int | None:
        return os.fstat(self.file.fileno()).st_size or None

    def _paragraphs(self) -> Iterator[list[str]]:
        paragraph: list[str] = []
        for line in self.lines():
            paragraph.append(line)
            is_long = len(paragraph) >= PARAGRAPH_LINES * (1 if ENDS_SENTENCE.match(line) else 2)
            if not self.wrapped or not line.strip() or is_long or len(line) > 2 * WIDEST:
                yield paragraph
                paragraph = []
        yield paragraph
