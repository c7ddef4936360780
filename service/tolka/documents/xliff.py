"""XLIFF 1.2 and 2. Units without a translation get one, marked for review; the others stay."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol

from tolka.documents import xml
from tolka.documents.document import Document, Original, Unit, is_same_language
from tolka.documents.edits import Draft, Edits
from tolka.documents.locales.entries import Entry, Key, Strings
from tolka.documents.xml import Node
from tolka.errors import InputError
from tolka.pipeline.detection import AUTO
from tolka.pipeline.passage import Item, Kind, Passage, Tag, plain

_CONTAINERS = ("file", "body", "group")
_STALE = ("new", "needs-translation", "initial")
_OPENERS, _CLOSERS = ("bx", "bpt", "sc", "sm"), ("ex", "ept", "ec", "em")


class Attributes(Protocol):
    def get(self, name: str, default: str, /) -> str: ...


def read(original: Original) -> Document:
    edits, root = xml.read(original)
    filled: dict[Node, list[int]] = {}
    done: list[tuple[Key, Node, Node]] = []
    for header, names in _headers(root):
        source, target = map(header.get, names)
        if source and original.source.lower() != AUTO and not original.is_source(source):
            raise InputError(f"its source language is {source}, not {original.source}")
        # A file whose targets are in the source language has the source's texts there.
        is_copy = (
            bool(target) and not original.is_target(target) and is_same_language(target, source or original.source)
        )
        language = original.target if is_copy else original.language_to_state(target)
        edits.replace(header.start, header.first, xml.with_attribute(header.opener, names[1], language))
        for key, owner, unit in _units(header, () if header is root else (_key(header),)):
            text, old = _source(unit), _target_of(unit)
            if text and old and not is_copy and _state(unit, old) not in _STALE:
                done.append((key, unit, old))
            elif text:
                number = edits.ask(_passage(old if old and is_copy else text, key), unit.start)
                filled.setdefault(owner, []).append(number)
                _fill(edits, unit, text, number, language)
    for owner, numbers in filled.items():
        _add_note(edits, owner, numbers)
    return replace(xml.document(edits), units=lambda: (_unit(*each) for each in done))


def items_of(element: str) -> list[Item]:
    """Of a source or a target, given as XML."""
    return list(_passage(xml.parse(element), ()).items)


def is_approved(unit: Attributes, target: Attributes) -> bool:
    state = _state(unit, target)
    return state not in _STALE and "needs-" not in state + unit.get("subState", "") and unit.get("approved", "") != "no"


def _headers(root: Node) -> list[tuple[Node, tuple[str, str]]]:
    """The elements that state languages, and the attributes that do."""
    if root.name != "xliff" or (version := root.get("version", "1.2")[:1]) not in ("1", "2"):
        raise InputError("it is not XLIFF 1.2 or 2")
    files = [(child, ("source-language", "target-language")) for child in root.children if child.name == "file"]
    return files if version == "1" else [(root, ("srcLang", "trgLang"))]


def _source(unit: Node) -> Node | None:
    return unit.find("seg-source") or unit.find("source")


def _target_of(unit: Node) -> Node | None:
    target = unit.find("target")
    return target if target and (target.text.strip() or any(target.all("x", "ph"))) else None


def _unit(key: Key, unit: Node, target: Node) -> Unit:
    return Unit(_passage(_source(unit) or unit, key), _passage(target, key), is_approved(unit, target))


def strings(original: Original) -> Strings:
    """Its units by key. Their targets count with their states."""
    edits, root = xml.read(original)
    return Strings(edits, _entry(root), xml.verify, "xmlcharrefreplace")


def _entry(node: Node) -> Entry:
    if node.name in ("trans-unit", "unit"):
        targets = [each for each in node.all("target") if each.children and each.get("state") not in _STALE]
        states = [each.get("state") + each.get("subState") for each in node.all("target", "segment") if targets]
        passage = Passage([*(item for each in targets for item in xml.items_of(each, _kind)), *states])
        return Entry(_key(node), node.start, node.end, passage=passage)
    children = [_entry(child) for child in node.children if child.name in (*_CONTAINERS, "trans-unit", "unit")]
    return Entry(_key(node), node.start, node.end, children=children)


def _key(node: Node) -> str:
    return node.get("id") or node.get("original")


def _units(parent: Node, key: Key, wanted: str = "yes") -> Iterator[tuple[Key, Node, Node]]:
    """Each unit's key, the unit, and what holds a source and its target in it, unless that is not to be translated."""
    wanted = parent.get("translate", wanted)
    for child in parent.children:
        if child.name in (*_CONTAINERS, "unit"):
            yield from _units(child, (*key, _key(child)), wanted)
        elif child.name in ("trans-unit", "segment") and child.get("translate", wanted) != "no":
            yield (key, parent, child) if child.name == "segment" else ((*key, _key(child)), child, child)


def _add_note(edits: Edits, unit: Node, numbers: list[int]) -> None:
    prefix, notes = unit.prefix, unit.find("notes")
    if unit.name == "trans-unit":
        at, form = (unit.find("target") or _source(unit) or unit).end, "{}"
    elif notes and notes.children:
        at, form = notes.last, "{}"
    else:
        at = next(child.start for child in unit.children if child.name in ("originalData", "segment", "ignorable"))
        form = f"<{prefix}notes>{{}}</{prefix}notes>"
    edits.replace(at, at, lambda draft: form.format(f"<{prefix}note>{draft.note(numbers)}</{prefix}note>"))


def _state(unit: Attributes, target: Attributes) -> str:
    return target.get("state", "") or unit.get("state", "")


def _passage(text: Node, key: Key) -> Passage:
    items: list[Item] = []
    for item in xml.items_of(text, _kind):
        is_segment = isinstance(item, Tag) and item.kind is Kind.OPEN and re.search(r"mtype=.seg", str(item.data))
        items += [Tag(Kind.BREAK, ""), item] if is_segment else [item]
    positional = bool(re.search(r"%@", plain(items)))
    return Passage(items, write=xml.written, place=f"unit {key[-1]}" * bool(key[-1]), key=key, positional=positional)


def _kind(node: Node) -> Kind | Item:
    """Angular names the tags that its placeholders stand for."""
    angular = re.fullmatch(r"(START|CLOSE)_(.+?)(?:_\d+)?", node.get("id")) if node.name == "x" else None
    if angular or node.name in (*_OPENERS, *_CLOSERS):
        opens = angular[1] == "START" if angular else node.name in _OPENERS
        name = angular[2] if angular else node.get("rid") or node.get("startRef") or node.get("id")
        return Tag(Kind.OPEN if opens else Kind.CLOSE, node, "#" + name)
    if node.name in ("g", "pc", "mrk") and node.get("mtype") != "protected" and node.get("translate") != "no":
        return Kind.OPEN
    return (
        Kind.BREAK
        if "lb" in (node.get("ctype"), node.get("subType")[4:])
        else Kind.MARK
        if node.name == "it"
        else Kind.WORD
    )


def _fill(edits: Edits, unit: Node, text: Node, number: int, language: str) -> None:
    old, name = unit.find("target"), f"{text.prefix}target"
    opener = re.sub(r"\s*/>$", ">", old.opener) if old else f"<{name}>"
    opener = xml.with_attribute(opener, "xml:lang", language) if "xml:lang" in opener else opener
    if unit.name == "segment":
        marked = xml.with_attribute(unit.opener, "state", "translated")
        edits.replace(unit.start, unit.first, xml.with_attribute(marked, "subState", "tolka:needs-review"))
    else:
        opener = xml.with_attribute(opener, "state", "needs-review-translation")
        opener = xml.with_attribute(opener, "state-qualifier", "mt-suggestion")
    indent = "" if old else re.split(r"\S", edits.text[unit.first : text.start])[-1]
    start, end = (old.start, old.end) if old else (text.end, text.end)
    edits.replace(start, end, partial(_target, indent + opener, f"</{name}>", number))


def _target(opener: str, closer: str, number: int, draft: Draft) -> str:
    return opener + draft.translations[number].text + closer
