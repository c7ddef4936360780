"""Text with inline tags: what every format hands to the text layer, and gets back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from typing import Any

TAG_SIZE = 20


class Kind(Enum):
    OPEN = auto()
    CLOSE = auto()  # Of the last open tag with its name.
    WORD = auto()  # Stands for a word of its sentence: code, an image, a placeholder.
    MARK = auto()  # Takes no room: a comment, a bookmark.
    BREAK = auto()  # No sentence crosses it.


@dataclass(frozen=True, slots=True)
class Tag:
    """Comes back exactly once. Only its format reads `data`."""

    kind: Kind
    data: Any
    name: str = ""


Item = str | Tag


def plain(items: Sequence[Item]) -> str:
    return "".join(item for item in items if isinstance(item, str))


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

    @property
    def size(self) -> int:
        """About the work of preparing it, in characters."""
        return sum(len(item) if isinstance(item, str) else TAG_SIZE for item in self.items) + TAG_SIZE

    def written(self) -> str:
        """Untranslated."""
        return self.write(self.items) if self.original is None else self.original

    def blocks(self) -> Iterator["Passage"]:
        """The same items, in passages that end at breaks."""
        first = 0
        for last, item in enumerate(self.items, 1):
            if last == len(self.items) or (isinstance(item, Tag) and item.kind is Kind.BREAK):
                yield replace(self, items=self.items[first:last], original=None)
                first = last
