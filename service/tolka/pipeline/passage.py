"""Text with inline tags: what every format hands to the text layer, and gets back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from itertools import groupby
from typing import Any

TAG_SIZE = 20


class Kind(Enum):
    OPEN = auto()
    CLOSE = auto()  # Of the last open tag with its name.
    WORD = auto()  # Stands for a word of its sentence: code, an image, a placeholder.
    MARK = auto()  # Takes no room: a comment, a bookmark.
    BREAK = auto()  # No sentence crosses it.
    WRAP = auto()  # In place of a space. It comes back between two words, about as far into its sentence.


@dataclass(frozen=True, slots=True)
class Tag:
    """Comes back exactly once. Only its format reads `data`."""

    kind: Kind
    data: Any
    name: str = ""
    reads: str = ""  # What the model reads for a WORD, if not a stand-in.


Item = str | Tag


def plain(items: Sequence[Item]) -> str:
    return "".join(item for item in items if isinstance(item, str))


def has_letters(items: Sequence[Item]) -> bool:
    return any(map(str.isalpha, plain(items)))


def with_tags(items: Iterable[Item]) -> str:
    """For a format whose tags hold their own spelling."""
    return "".join(item if isinstance(item, str) else item.data for item in items)


def with_signs(items: Iterable[Item], signs: Mapping[Kind, str]) -> str:
    return "".join(item if isinstance(item, str) else signs.get(item.kind, "") for item in items)


def outline(items: Sequence[Item]) -> str:
    """For a person to read."""
    return with_signs(items, {Kind.WORD: "…", Kind.BREAK: " ", Kind.WRAP: " "})


def merged(items: Iterable[Item]) -> list[Item]:
    """With no empty text, and no two texts side by side."""
    result: list[Item] = []
    for is_text, group in groupby(items, lambda item: isinstance(item, str)):
        own = list(group)
        result += filter(None, [plain(own)]) if is_text else own
    return result


class Ends(Flag):
    """What ends a sentence, besides a BREAK. Without LINES, a line break or tab is only white space."""

    LINES = auto()
    STOPS = auto()


@dataclass(frozen=True, slots=True)
class Passage:
    items: Sequence[Item]
    ends: Ends = Ends.LINES | Ends.STOPS
    write: Callable[[Sequence[Item]], str] = plain  # From translated items to text in the passage's format.
    original: str | None = None  # The text that it was read from, if `write` would spell that differently.
    place: str = ""  # Where it is in its file, such as `line 3`.
    key: tuple[str, ...] = ()  # What its file knows it by, besides its text.
    wrapped: bool = False  # Whether a line break may be there only because the line was full.
    count: int | None = None  # For a plural form: a number that its placeholder might stand for.
    positional: bool = False  # Whether its program takes numbered printf arguments, such as %2$d.
    keeps_formatting: bool = False  # Whether a sentence gains no first capital or full stop that its source lacks.

    @property
    def size(self) -> int:
        """About the work of preparing it, in characters."""
        return sum(len(item) if isinstance(item, str) else TAG_SIZE for item in self.items) + TAG_SIZE

    def written(self) -> str:
        """Untranslated."""
        return self.write(self.items) if self.original is None else self.original

    def blocks(self) -> Iterator[Passage]:
        """The same items, in passages that end at breaks."""
        first = 0
        for last, item in enumerate(self.items, 1):
            if last == len(self.items) or (isinstance(item, Tag) and item.kind is Kind.BREAK):
                yield replace(self, items=self.items[first:last], original=None)
                first = last


def total_size(passages: Iterable[Passage]) -> int:
    return sum(passage.size for passage in passages)
