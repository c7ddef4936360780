"""What every format's reader takes and gives."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from tolka.documents.plain import decoded
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation

MAX_TEXT_BYTES = 20_000_000  # Of a file that is read whole, or of an archive's XML parts together.
MAX_NESTING = 200
MAX_MARKS = 5_000_000  # Tags and the like. Each can take 700 bytes of memory, however few it has in the file.


@dataclass(frozen=True)
class Original:
    data: bytes
    encoding: str
    source: str
    target: str
    max_marks: int = MAX_MARKS

    def text(self) -> str:
        return decoded(self.data, self.encoding)

    def check_marks(self, characters: bytes, weight: int = 1, parts: Collection[bytes] = ()) -> None:
        """Before parsing. Each of `characters` in the file, or in its unzipped `parts`, counts as `weight` marks."""
        count = sum(data.count(character) for data in parts or [self.data] for character in characters)
        if count * weight > self.max_marks:
            raise InputError(f"it has {count} tags, lines or other marks, and the limit is {self.max_marks // weight}")


@dataclass(frozen=True)
class Document:
    passages: Sequence[Passage]
    write: Callable[[Sequence[Translation]], bytes]  # Takes a translation for each passage.


class Lines:
    """A file's text with line feeds alone, and the way back to its own line ends."""

    def __init__(self, original: Original, marks: bytes = b"", weight: int = 1) -> None:
        """`marks` are the characters besides line ends that begin an element."""
        text = original.text()
        self._ending = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"
        original.check_marks(
            marks + (b"\r" if original.data.count(b"\r") > original.data.count(b"\n") else b"\n"), weight
        )
        self.text = re.sub(r"\r\n?", "\n", text)

    def encoded(self, text: str) -> bytes:
        return text.replace("\n", self._ending).encode()

    def spliced(self, places: Sequence[tuple[int, int, Passage]]) -> Document:
        """A document in which each passage's translation replaces text[start:end]."""

        def write(translations: Sequence[Translation]) -> bytes:
            parts, position = [], 0
            for (start, end, _), translation in zip(places, translations, strict=True):
                parts += [self.text[position:start], translation.text]
                position = end
            return self.encoded("".join([*parts, self.text[position:]]))

        return Document([passage for _, _, passage in places], write)


def language_to_state(stated: str, original: Original) -> str:
    """The target language for a bilingual file's header. A file that is meant for another is refused."""
    own, source, target = (re.split("[-_@]", code.lower())[0] for code in (stated, original.source, original.target))
    if own not in ("", source, target):
        raise InputError(f"its target language is {stated}, not {original.target}")
    return stated if own == target else original.target
