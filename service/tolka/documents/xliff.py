"""XLIFF 1.2. Units without a translation get one, marked for review; the others stay."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

from lxml import etree

from tolka.documents import xml
from tolka.documents.document import Document, Original, language_to_state
from tolka.documents.xml import Element
from tolka.errors import InputError
from tolka.pipeline.passage import Item, Kind, Passage, Tag
from tolka.pipeline.request import Translation

# Inline elements that are copied whole. Any other but g and mrk stands for a word.
_KINDS = {"bx": Kind.OPEN, "bpt": Kind.OPEN, "ex": Kind.CLOSE, "ept": Kind.CLOSE, "it": Kind.MARK, "": Kind.MARK}


def read(original: Original) -> Document:
    original.check_marks(b"<")
    root = xml.parse(original.data, None if original.encoding == "utf-8-sig" else original.encoding)
    if xml.name(root) != "xliff" or not root.get("version", "1.2").startswith("1."):
        raise InputError("it is not XLIFF 1.2")
    for file in root.iterfind("{*}file"):
        file.set("target-language", language_to_state(file.get("target-language", ""), original))
    sources = [source for unit in root.iter("{*}trans-unit") if (source := _untranslated(unit)) is not None]

    def write(translations: Sequence[Translation]) -> bytes:
        for source, translation in zip(sources, translations, strict=True):
            _fill(_target(source), translation.items)
        return xml.serialized(root)

    return Document([Passage(list(_items(source))) for source in sources], write)


def _untranslated(unit: Element) -> Element | None:
    """The unit's source, segmented if it has been, unless it needs no translation."""
    wanted = next((value for owner in (unit, *unit.iterancestors()) if (value := owner.get("translate"))), "yes")
    target = unit.find("{*}target")
    stale = target is None or target.get("state") in ("new", "needs-translation")
    if wanted == "no" or not (stale or not "".join(map(str, target.itertext())).strip()):  # type: ignore[union-attr]
        return None
    return next((found for name in ("seg-source", "source") if (found := unit.find("{*}" + name)) is not None), None)


def _items(parent: Element) -> Iterator[Item]:
    yield parent.text or ""
    for child in parent:
        name = xml.name(child)
        if name in ("g", "mrk") and child.get("mtype") != "protected":
            yield from [Tag(Kind.BREAK, None)] * (child.get("mtype") == "seg")
            yield from (Tag(Kind.OPEN, child, name), *_items(child), Tag(Kind.CLOSE, child, name))
        else:
            kind = Kind.BREAK if child.get("ctype") == "lb" else _KINDS.get(name, Kind.WORD)
            yield Tag(kind, child, "#" + (child.get("rid") or child.get("id") or ""))
        yield child.tail or ""


def _target(source: Element) -> Element:
    """The unit's target, emptied."""
    target = next(source.itersiblings("{*}target"), None)
    if target is None:
        target = source.makeelement(source.tag.removesuffix(xml.name(source)) + "target")
        parent = source.getparent()
        assert parent is not None
        tail, source.tail = source.tail, parent.text
        source.addnext(target)
        source.tail, target.tail = parent.text, tail
    target.text, target[:] = None, []
    target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
    return target


def _fill(target: Element, items: Sequence[Item]) -> None:
    parents = [target]
    for item in items:
        if isinstance(item, str):
            xml.append_text(parents[-1], item)
        elif item.name.startswith("#"):
            parents[-1].append(copy := deepcopy(item.data))
            copy.tail = None
        elif item.kind is Kind.OPEN:
            parents.append(etree.SubElement(parents[-1], item.data.tag, item.data.attrib))
        elif item.kind is Kind.CLOSE:
            parents.pop()
