"""A text in which some ranges are replaced. All the rest comes back as it was, each line with its own end."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tolka.documents.document import Decoded, Document
from tolka.errors import InputError
from tolka.pipeline.passage import Passage, merged
from tolka.pipeline.request import Translation

Range = tuple[int, int]
Writer = Callable[["Draft"], str | None]  # What replaces a range, or None to leave it.


@dataclass(frozen=True, slots=True)
class Edit:
    start: int
    end: int
    write: Writer


class Edits:
    """`text` has line feeds alone. Edits may lie within each other, but must not otherwise overlap."""

    def __init__(self, decoded: Decoded) -> None:
        self.decoded, self.text = decoded, re.sub(r"\r\n?", "\n", decoded.text)
        self.passages: list[Passage] = []
        self.ranges: list[Range] = []  # Of each passage.
        self.edits: list[Edit] = []
        self.ending = match[0] if (match := re.search(r"\r\n?|\n", decoded.text)) else "\n"
        self._pairs = [match.start() - index for index, match in enumerate(re.finditer("\r\n", decoded.text))]

    def replace(self, start: int, end: int, write: Writer | str) -> None:
        self.edits.append(Edit(start, end, (lambda _: write) if isinstance(write, str) else write))

    def ask(self, passage: Passage, at: int, end: int = 0) -> int:
        """Have it translated. A draft knows its translation by the number that this returns."""
        self.passages.append(passage if passage.place else replace(passage, place=f"line {self.line(at)}"))
        self.ranges.append((at, max(at, end)))
        return len(self.passages) - 1

    def translate(self, start: int, end: int, passage: Passage) -> None:
        """The passage's own `write` spells what replaces the range."""
        number = self.ask(passage, start, end)
        self.replace(start, end, lambda draft: draft.translations[number].text if draft.differs(number) else None)

    def line(self, at: int) -> int:
        return bisect_right(self.line_starts, at)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def original(self, start: int, end: int) -> str:
        return self.decoded.text[start + bisect_left(self._pairs, start) : end + bisect_left(self._pairs, end)]

    def written(self, translations: Sequence[Translation]) -> str:
        return Draft(self, translations).copy(0, len(self.text), whole=True)

    def document(self, verify: Callable[[str], object] = str, errors: str = "strict") -> Document:
        """`verify` raises an InputError for a result that is not what its format allows."""

        def write(translations: Sequence[Translation]) -> bytes:
            text = self.written(translations)
            try:
                verify(re.sub(r"\r\n?", "\n", text))
            except InputError as error:
                raise InputError(f"Nothing is written, because its translation would be damaged: {error}") from None
            return self.decoded.encode(text, errors)

        return Document(self.passages, write, edits=self)


class Draft:
    """The text while it is being written."""

    def __init__(self, edits: Edits, translations: Sequence[Translation]) -> None:
        self.translations, self._source = translations, edits
        self._edits = sorted(edits.edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end))
        self._starts = [edit.start for edit in self._edits]

    def differs(self, number: int) -> bool:
        return merged(self.translations[number].items) != merged(self._source.passages[number].items)

    def note(self, numbers: Sequence[int]) -> str:
        """For a reviewer, beside the translations of some passages."""
        return f"tolka: confidence {min(self.translations[number].confidence for number in numbers):.2f}"

    def copy(self, start: int, end: int, whole: bool = False) -> str:
        """A range, with the edits that lie inside it. Only the `whole` text has the file's line ends."""
        source, parts, position = self._source, [], start
        kept = source.original if whole else lambda first, last: source.text[first:last]
        for index in range(bisect_left(self._starts, start), bisect_right(self._starts, end)):
            edit = self._edits[index]
            is_inside = edit.start >= position and edit.end <= end and (whole or start < edit.start < end)
            if is_inside and (new := edit.write(self)) is not None:
                parts += [kept(position, edit.start), new.replace("\n", source.ending) if whole else new]
                position = edit.end
        return "".join([*parts, kept(position, end)])
