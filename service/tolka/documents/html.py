"""HTML and XHTML, as a request's text or as a file."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from tolka.documents import xml
from tolka.documents.attributes import Languages
from tolka.documents.document import Document, Original
from tolka.documents.edits import Edits
from tolka.documents.elements import HTML, Elements, Rules, Token
from tolka.documents.slots import filled, with_slots
from tolka.errors import InputError
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag, has_letters

_CHARSET = re.compile(
    rb"""(?:\A<\?xml\s[^>]*?encoding|<meta\b[^<>]{0,200}?charset)\s*=\s*["']?([\w-]+)""", re.IGNORECASE
)
_CONTROLS = ("a", "button", "label")


def passage(
    source: str, rules: Rules = HTML, tokens: Sequence[Token] = (), languages: Languages | None = None
) -> Passage:
    """Other markup than HTML brings its own `tokens`."""
    elements = Elements(rules, languages)
    elements.feed(source, tokens)
    items = [item for block in Passage(elements.items()).blocks() for item in _prepared(block.items)]
    return Passage(items, Ends.STOPS, partial(_write, _escapes(source, elements)), source)


def read(original: Original) -> Document:
    """A letter that the page's encoding lacks is written as a character reference."""
    original.check_marks(b"<")
    edits = Edits(original.decoded(_CHARSET))
    is_xml = _is_xml(edits.text)
    elements = Elements(HTML, Languages(original.source, original.target), is_xml)
    elements.feed(edits.text)
    items = elements.items()
    write, first, ends = partial(_write, _escapes(edits.text, elements)), 0, [0, *elements.ends]
    for block in Passage(items).blocks():
        last, own = first + len(block.items), _prepared(block.items)
        if has_letters(own):
            edits.translate(ends[first], ends[last], Passage(own, Ends.STOPS, write))
        for index in range(first, last):  # A new language is stated even where no text changes.
            tag = items[index]
            if (
                isinstance(tag, Tag)
                and isinstance(tag.data, str)
                and tag.data != edits.text[ends[index] : ends[index + 1]]
            ):
                edits.replace(ends[index], ends[index + 1], tag.data)
        first = last
    return edits.document(xml.verify if is_xml else str, "xmlcharrefreplace")


def _is_xml(text: str) -> bool:
    if not re.search(r"<\?xml\s|http://www\.w3\.org/1999/xhtml", text[:2000]):
        return False
    try:
        xml.verify(text)
    except InputError:
        return False
    return True


def _prepared(items: Sequence[Item]) -> list[Item]:
    return with_slots(list(_controls_apart(items)))


def _controls_apart(items: Sequence[Item]) -> Iterator[Item]:
    """A block with no word outside its links and buttons is a menu, and each of them a text of its own."""
    depth = 0
    for item in items:
        if isinstance(item, Tag):
            depth += _is_control(item) * (1 if item.kind is Kind.OPEN else -1)
        elif depth <= 0 and any(map(str.isalpha, item)):
            yield from items
            return
    for item in items:
        if isinstance(item, Tag) and item.kind is Kind.OPEN and _is_control(item):
            yield Tag(Kind.BREAK, "")
        yield item


def _is_control(tag: Tag) -> bool:
    return tag.kind is not Kind.BREAK and (tag.name in _CONTROLS or "-" in tag.name)


def _escapes(source: str, elements: Elements) -> dict[int, str]:
    """A character that was only ever escaped is escaped again, in the same way."""
    literal = set(source)
    escapes = {ord(key): value for key, value in elements.references.items() if len(key) == 1 and key not in literal}
    return escapes | str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def _write(escapes: dict[int, str], items: Sequence[Item]) -> str:
    return "".join(item.translate(escapes) if isinstance(item, str) else item.data for item in filled(items))
