"""What every format's reader takes and gives."""

import io
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tolka.documents.encodings import BOM, known, lines, marked_encoding
from tolka.documents.options import FileOptions
from tolka.errors import InputError
from tolka.pipeline.detection import AUTO
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka_models.languages import closest

if TYPE_CHECKING:
    from tolka.documents.edits import Edits

MAX_TEXT_BYTES = 20_000_000  # Of a file that is read whole, or of an archive's XML parts together.
MAX_NESTING = 200


@dataclass(frozen=True)
class Decoded:
    """A file's text, and how to store it again: in the encoding that the file stated, or else in UTF-8."""

    text: str
    encoding: str = "utf-8"
    mark: str = ""

    def encode(self, text: str, errors: str = "strict") -> bytes:
        return (self.mark + text).encode(self.encoding, errors)


@dataclass(frozen=True)
class Original:
    data: bytes
    source: str
    target: str
    options: FileOptions = field(default_factory=FileOptions)

    def decoded(self, declaration: re.Pattern[bytes] | None = None) -> Decoded:
        """A byte-order mark decides, then the user's option, then the first group of `declaration`."""
        marked, match = marked_encoding(self.data), declaration and declaration.search(self.data, 0, 8192)
        declared = known(match[1].decode()) if match and not marked else None
        declared = declared if declared and "<".encode(declared) == b"<" else None  # Or it could not have been read.
        encoding = self.options.encoding or declared
        text = "".join(lines(io.BytesIO(self.data), encoding, self.options, len(self.data)))
        marked = None if self.options.encoding and not text.startswith("<?xml") else marked
        return Decoded(text, marked or declared or "utf-8", BOM * bool(marked))

    def check_marks(self, characters: bytes, weight: int = 1, parts: Collection[bytes] = ()) -> None:
        """Before parsing. Each of `characters` in the file, or in its unzipped `parts`, counts as `weight` marks."""
        ending = b"\r" if b"\n" in characters and self.data.count(b"\r") > self.data.count(b"\n") else b"\n"
        count = sum(data.count(each) for data in parts or [self.data] for each in characters.replace(b"\n", ending))
        if count * weight > (limit := self.options.max_marks):
            raise InputError(f"it has {count} tags, lines or other marks, and the limit is {limit // weight}")

    def is_source(self, code: str) -> bool:
        """Whether a language that the file states is the one translated from. With `auto`, any but the target is."""
        return not self.is_target(code) if self.source.lower() == AUTO else is_same_language(code, self.source)

    def is_target(self, code: str) -> bool:
        return is_same_language(code, self.target)

    def language_to_state(self, stated: str) -> str:
        """The target language for a bilingual file's header. A file that is meant for another is refused."""
        if stated and not self.is_target(stated) and not is_same_language(stated, self.source):
            raise InputError(f"its target language is {stated}, not {self.target}")
        return stated if stated and self.is_target(stated) else self.target


def is_same_language(one: str, other: str) -> bool:
    return bool(closest(one.partition("@")[0], [other]))


@dataclass(frozen=True)
class Unit:
    """A translation that a bilingual file already has."""

    source: Passage
    target: Passage
    approved: bool


@dataclass(frozen=True)
class Document:
    passages: Sequence[Passage]
    write: Callable[[Sequence[Translation]], bytes]  # Takes a translation for each passage.
    units: Callable[[], Iterable[Unit]] | None = None
    warnings: Sequence[str] = ()
    edits: Edits | None = None  # If it is one text.
