"""Join translations and what lay between their sources, with the spaces that the target language has."""

from collections.abc import Sequence

import regex

from tolka.languages.scripts import UNSPACED, WIDE, spaces_sentences
from tolka.pipeline.passage import Item, Kind, Tag, with_signs

_SIGNS = {Kind.WORD: "\ufffc", Kind.BREAK: "\n"}
_NEEDS_SPACE = regex.compile(r"[^\s\p{Ps}\p{Pi}][\w\p{Ps}\p{Pi}\"{%$@¿¡\ufffc]")


def sewn(parts: Sequence[Sequence[Item]], languages: tuple[str, str]) -> list[Item]:
    """`parts` are a gap, a translation, a gap and so on."""
    ours, theirs = (spaces_sentences(language) for language in languages)
    items, last = list[Item](), ""
    for index, part in enumerate(parts):
        if ours != theirs and (text := with_signs(part, _SIGNS)):
            if ours and index % 2 == 0 and index + 1 < len(parts) and not text.strip(" ") and WIDE.match(last):
                part = [item for item in part if isinstance(item, Tag)]
            elif theirs and last and _NEEDS_SPACE.match(last + text[0]) and not UNSPACED.match(last):
                items.append(" ")
            last = text[-1]
        items += part
    return items
