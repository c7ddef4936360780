"""OpenDocument text: the body, its notes, frames and comments, and the headers and footers."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from tolka.documents import xml
from tolka.documents.document import Document, Original
from tolka.documents.edits import Draft
from tolka.documents.office.archive import Archive
from tolka.documents.xml import Node
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag, has_letters, merged

_MARKS = re.compile(r"note|annotation.*|frame|g|custom-shape|soft-page-break|bookmark(-start|-end)?|change.*|.*-mark.*")
_UNSEEN = re.compile(r'<style:text-properties(?: (?:officeooo:\S+|fo:language|fo:country)="[^"]*")+/>')


def read(original: Original) -> Document:
    archive = Archive(original, "an OpenDocument text", r"content\.xml")
    archive.read({r"content\.xml": _read_part, r"styles\.xml": _read_part})
    return archive.document()


def _read_part(original: Original) -> Document:
    edits, root = xml.read(original)
    styles = (style for style in root.all("style") if _UNSEEN.fullmatch(edits.text, style.first, style.last))
    unseen = {style.get("name") for style in styles if not style.get("parent-style-name")}
    fixed = {each for node in root.all("tracked-changes", "bibliography") for each in node.all("p", "h")}
    for number, node in enumerate(root.all("p", "h"), 1):
        items = merged(_visible(xml.items_of(node, _kind), unseen)) if node not in fixed else []
        if has_letters(items):
            asked = edits.ask(Passage(items, Ends.STOPS, place=f"paragraph {number}"), node.start)
            edits.replace(node.first, node.last, partial(_write, asked))
    return xml.document(edits)


def _kind(node: Node) -> Kind | Item:
    """What is not known is a field, such as a date or a page's number."""
    if node.name in ("span", "a", "meta"):
        return Kind.OPEN
    if node.name == "s" and node.get("c", "1") == "1":
        return " "
    if node.name in ("tab", "line-break", "s"):
        return Kind.BREAK
    return Kind.MARK if _MARKS.fullmatch(node.name) else Kind.WORD


def _visible(items: Iterable[Item], unseen: set[str]) -> Iterator[Item]:
    """Without spans that only note who typed them, and with like spans joined: both often part a word."""
    opened: list[Tag | None] = []
    closed: list[tuple[Tag, Tag]] = []  # Just now, and not yet given.
    for item in filter(None, items):
        if isinstance(item, Tag) and item.name == "span" and item.kind is Kind.OPEN:
            style = re.search(r'style-name="([^"]*)"', item.data)
            opened.append(None if style and style[1] in unseen else item)
            if not opened[-1] or (closed and closed[-1][0] == item and closed.pop()):
                continue
        elif isinstance(item, Tag) and item.name == "span":
            closed += [(opener, item)] if (opener := opened.pop()) else []
            continue
        yield from (*(closer for _, closer in closed), item)
        closed = []
    yield from (closer for _, closer in closed)


def _write(number: int, draft: Draft) -> str | None:
    """A second space would not show, unless it is an element."""
    if not draft.differs(number):
        return None
    items = merged(draft.translations[number].items)
    return xml.written(items, draft, lambda text: re.sub(r"(?<=\S ) (?=\S)", "<text:s/>", xml.escaped(text)))
