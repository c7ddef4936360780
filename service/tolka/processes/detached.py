"""A passage without what only its format reads, which may be a whole document, so that it can go to a process."""

import json
from collections.abc import Sequence
from dataclasses import replace

from tolka.pipeline.passage import Item, Passage, Tag, plain
from tolka.pipeline.request import Translation


def detached(passage: Passage) -> Passage:
    """Each tag's data is its place in `passage`. It is written as a JSON list, or as null for its `original`."""
    if _is_plain(passage):
        return passage
    items = [item if isinstance(item, str) else replace(item, data=at) for at, item in enumerate(passage.items)]
    return replace(passage, items=items, write=_as_json, original=None if passage.original is None else "null")


def attached(passage: Passage, translation: Translation) -> Translation:
    """The translation of `passage`, from that of its detached form."""
    if _is_plain(passage):
        return translation

    def own(parts: Sequence[str | int]) -> list[Item]:
        return [part if isinstance(part, str) else passage.items[part] for part in parts]

    versions = map(json.loads, (translation.text, *translation.alternatives))
    text, *others = dict.fromkeys(passage.written() if each is None else passage.write(own(each)) for each in versions)
    return replace(translation, text=text, alternatives=tuple(others), items=own(_parts(translation.items)))


def _is_plain(passage: Passage) -> bool:
    return passage.write is plain and not any(isinstance(item, Tag) for item in passage.items)


def _parts(items: Sequence[Item]) -> list[str | int]:
    return [item if isinstance(item, str) else item.data for item in items]


def _as_json(items: Sequence[Item]) -> str:
    return json.dumps(_parts(items))
