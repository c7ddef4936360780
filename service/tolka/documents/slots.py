"""Texts within a tag, such as an image's description. They are translated after the passage's own text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from tolka.pipeline.passage import Item, Kind, Tag

_END = Tag(Kind.BREAK, "", "end of slots")


@dataclass(frozen=True, eq=False, slots=True)
class Slot:
    raw: str
    text: str
    spell: Callable[[str], str]


Parts = str | tuple[str | Slot, ...]  # A tag's data.


def joined(parts: Iterable[Parts]) -> Parts:
    flat = [each for part in parts for each in ([part] if isinstance(part, str) else part)]
    return tuple(flat) if any(isinstance(each, Slot) for each in flat) else "".join(map(str, flat))


def spelled(parts: Parts, texts: dict[Slot, str] | None = None) -> str:
    """As it was, or with the `texts` that differ."""
    if isinstance(parts, str):
        return parts
    new = {
        slot: slot.spell(text)
        for slot in parts
        if isinstance(slot, Slot) and texts and (text := texts[slot]) != slot.text
    }
    return "".join(part if isinstance(part, str) else new.get(part, part.raw) for part in parts)


def with_slots(items: Sequence[Item]) -> list[Item]:
    parts = (part for item in items if isinstance(item, Tag) and isinstance(item.data, tuple) for part in item.data)
    added = [each for part in parts if isinstance(part, Slot) for each in (Tag(Kind.BREAK, part), part.text)]
    return [*items, *added, _END] if added else list(items)


def filled(items: Sequence[Item]) -> list[Item]:
    """The reverse of `with_slots`, after translation. Each tag's data is then a string."""
    own, texts, slot = list[Item](), dict[Slot, str](), None
    for item in items:
        if isinstance(item, Tag) and isinstance(item.data, Slot):
            texts[slot := item.data] = ""
        elif item == _END:
            slot = None
        elif slot:
            texts[slot] += str(item)
        else:
            own.append(item)
    return [replace(each, data=spelled(each.data, texts)) if texts and isinstance(each, Tag) else each for each in own]
