"""Items a character at a time, so that patterns can be matched across tags."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tolka.pipeline.masked import BREAK_MASK, WORD_MASK
from tolka.pipeline.passage import Item, Kind, Tag
from tolka.pipeline.patterns import blanked, protected

OPEN, CLOSE, MARK, WRAP = "\x02\x03\x04\x05"
_SIGNS = {Kind.OPEN: OPEN, Kind.CLOSE: CLOSE, Kind.MARK: MARK, Kind.WRAP: WRAP}
_SIGNS |= {Kind.WORD: WORD_MASK, Kind.BREAK: BREAK_MASK}
_NO_SIGNS = str.maketrans(dict.fromkeys(OPEN + CLOSE + MARK + WRAP, "\0"))

Edit = tuple[int, int, Sequence[Item]]
Undo = Callable[["Atoms"], Iterable[Item]]


@dataclass(frozen=True, slots=True)
class Spelled:
    """The data of a tag that the text layer has made. These items come back in its place."""

    items: Sequence[Item]


def spelled(kind: Kind, *items: Item, name: str = "", reads: str = "") -> Tag:
    return Tag(kind, Spelled(items), name, reads)


def expanded(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield from expanded(item.data.items) if isinstance(item, Tag) and isinstance(item.data, Spelled) else [item]


class Atoms:
    """`text` has a character for each of `items`: its own, or a sign for its kind of tag."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items: list[Item] = []
        parts = []
        for item in items:
            self.items += item if isinstance(item, str) else [item]
            parts.append(item.translate(_NO_SIGNS) if isinstance(item, str) else _SIGNS[item.kind])
        self.text = "".join(parts)

    def prose(self, but: Sequence[str] = ()) -> str:
        """`text`, with each character of an address, a placeholder or the like masked, except for those kinds."""
        return blanked(self.text, [found[:2] for found in protected(self.text) if found.kind not in but], WORD_MASK)

    def edited(self, edits: Iterable[Edit]) -> list[Item]:
        """An edit that overlaps an earlier one is left out."""
        items, position = list[Item](), 0
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            if start >= position:
                items += [*self.items[position:start], *new]
                position = end
        return items + self.items[position:]
