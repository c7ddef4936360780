"""XLIFF 1.2 and 2. Units without a translation get one, marked for review; the others stay."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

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


def read(original: Original) -> Document:
    edits, root = xml.read(original)
    if root.name != "xliff" or (version := root.get("version", "1.2")[:1]) not in ("1", "2"):
        raise InputError("it is not XLIFF 1.2 or 2")
    names = ("source-language", "target-language") if version == "1" else ("srcLang", "trgLang")
    done: list[tuple[str, Node, Node, Node]] = []
    filled: dict[Node, list[int]] = {}
    for header in root.all("file") if version == "1" else [root]:
        source, target = map(header.get, names)
        if source and original.source.lower() != AUTO and not original.is_source(source):
            raise InputError(f"its source language is {source}, not {original.source}")
        is_copy = (
            bool(target) and not original.is_target(target) and is_same_language(target, source or original.source)
        )
        language = original.target if is_copy else original.language_to_state(target)
        edits.replace(header.start, header.first, xml.with_attribute(header.opener, names[1], language))
        for key, owner, unit in _units(header, (_key(header),) if version == "1" else ()):
            name = key[-1]
            text, old = unit.find("seg-source") or unit.find("source"), unit.find("target")
            has_text = old is not None and (old.text.strip() or any(True for _ in old.all("x", "ph")))
            if text and old and has_text and not is_copy and _state(unit, old) not in _STALE:
                done.append((name, unit, text, old))
            elif text:
                passage = _passage(old if old and has_text and is_copy else text, name)
                filled.setdefault(owner, []).append(number := edits.ask(replace(passage, key=key), unit.start))
                _fill(edits, unit, text, number, language)
    for owner, numbers in filled.items():
        _add_note(edits, owner, numbers)

    def units() -> list[Unit]:
        return [
            Unit(_passage(text, name), _passage(old, name), "needs-" not in _state(unit, old) + unit.get("subState"))
            for name, unit, text, old in done
        ]

    return replace(xml.document(edits), units=units)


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
        at, form = (unit.find("target") or unit.find("seg-source") or unit.find("source") or unit).end, "{}"
    elif notes and notes.children:
        at, form = notes.last, "{}"
    else:
        at = next(child.start for child in unit.children if child.name in ("originalData", "segment", "ignorable"))
        form = f"<{prefix}notes>{{}}</{prefix}notes>"
    edits.replace(at, at, lambda draft: form.format(f"<{prefix}note>{draft.note(numbers)}</{prefix}note>"))


def _state(unit: Node, target: Node) -> str:
    return target.get("state") or unit.get("state")


def _passage(text: Node, name: str) -> Passage:
    items: list[Item] = []
    for item in xml.items_of(text, _kind):
        is_segment = isinstance(item, Tag) and item.kind is Kind.OPEN and re.search(r"mtype=.seg", str(item.data))
        items += [Tag(Kind.BREAK, ""), item] if is_segment else [item]
    positional = bool(re.search(r"%@", plain(items)))
    return Passage(items, write=xml.written, place=f"unit {name}" if name else "", positional=positional)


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
