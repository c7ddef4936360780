"""What is remembered of each translated string, and what follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import xxhash

from tolka.pipeline.passage import Passage, Tag
from tolka.pipeline.request import Translation

NOTHING = "-"  # In place of a hash: there is no such source, or no translation.

State = Literal["machine", "person", "stale"]


class Record(NamedTuple):
    """Hashes of a source and of its translation, as they were last seen to belong together."""

    source: str
    output: str
    state: State = "machine"

    def __str__(self) -> str:
        return " ".join(self)

    @classmethod
    def parse(cls, text: str) -> Record:
        source, output, state = text.split(" ")
        if state not in ("machine", "person", "stale"):
            raise ValueError(f"{state!r} is no state")
        return cls(source, output, state)  # type: ignore[arg-type]

    def is_ours(self, found: str) -> bool:
        return self.state == "machine" and self.output == found


def judged(record: Record | None, source: str, found: str, accept: bool) -> Record | None:
    """The record for a translation that is kept, or None if it is ours and must be made again.

    A person's is stale from when its source changes until it is edited once more, or is accepted.
    """
    if record and record.is_ours(found):
        return record if record.source == source else None
    if not record or accept or record.source == source or (record.state == "stale" and record.output != found):
        return Record(source, found, "person")
    return Record(record.source, found, "stale")


def hashed(content: str | bytes) -> str:
    return xxhash.xxh64_hexdigest(content.encode() if isinstance(content, str) else content)[:10]


def content_of(passages: Sequence[Passage]) -> str:
    """Their texts and tags, however their file spells or indents them."""
    items = (item for passage in passages for item in (*passage.items, "\0"))
    return "".join(f"\0{item.kind.name}{_spelling(item)}" if isinstance(item, Tag) else item for item in items)


def _spelling(tag: Tag) -> str:
    raw = getattr(tag.data, "raw", tag.data)
    return "".join(raw.split()) if isinstance(raw, str) else ""


@dataclass
class Plan:
    """For one file in one language. `finish` takes the passages' translations, and gives the file and its records."""

    passages: list[Passage]
    finish: Callable[[Sequence[Translation]], tuple[bytes, Any]]
    stale: list[str] = field(default_factory=list)  # Places.
    left_over: list[str] = field(default_factory=list)  # Those of a person's translations that have lost their source.


def untranslated(passage: Passage) -> Translation:
    return Translation(passage.write(passage.items), items=passage.items)
