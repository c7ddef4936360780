"""What every format's reader takes and gives."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tolka.documents.plain import decoded
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation

MAX_TEXT_BYTES = 20_000_000  # Of a file that is read whole, or of an archive's XML parts together.
MAX_NESTING = 200
MAX_TAGS = 1_000_000  # Each takes far more memory than its few bytes.


@dataclass(frozen=True)
class Original:
    data: bytes
    encoding: str
    source: str
    target: str

    def text(self) -> str:
        return decoded(self.data, self.encoding)


@dataclass(frozen=True)
class Document:
    passages: Sequence[Passage]
    write: Callable[[Sequence[Translation]], bytes]  # Takes a translation for each passage.


class Lines:
    """A file's text with line feeds alone, and the way back to its own line ends."""

    def __init__(self, original: Original) -> None:
        text = original.text()
        self._ending = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"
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


def check_tags(count: int) -> None:
    """`count` is that of the character `<`."""
    if count > MAX_TAGS:
        raise InputError(f"it has more than {MAX_TAGS} tags")


def language_to_state(stated: str, original: Original) -> str:
    """The target language for a bilingual file's header. A file that is meant for another is refused."""
    own, source, target = (re.split("[-_@]", code.lower())[0] for code in (stated, original.source, original.target))
    if own not in ("", source, target):
        raise InputError(f"its target language is {stated}, not {original.target}")
    return stated if own == target else original.target
