"""YAML, as Rails, Symfony and Hugo keep their texts. A top key that is the source language becomes the target."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import yaml

from tolka.documents.document import MAX_NESTING, Original, is_same_language
from tolka.documents.edits import Edits
from tolka.documents.locales.entries import Entry, Strings, text_passage
from tolka.errors import InputError
from tolka.pipeline.passage import Kind, Passage, Tag, with_tags

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING = "tag:yaml.org,2002:str"
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def strings(original: Original) -> Strings:
    original.check_marks(b"\n,[{")
    edits = Edits(original.decoded())
    root, shape = tree(edits.text), _shape(edits.text)
    if len(root.children) == 1 and not (top := root.children[0]).passage:
        stated = re.fullmatch(r"[a-z]{2,3}(?:[-_]\w+)?", top.key)
        if stated and (is_same_language(top.key, original.source) or original.is_target(top.key)):
            at, root = edits.text.index(top.key, top.start), top
            is_bare = edits.text[at - 1 : at] not in ("'", '"')
            edits.replace(at, at + len(top.key), _scalar("", False, original.target) if is_bare else original.target)

    def verify(text: str) -> None:
        if _shape(text) != shape:
            raise InputError("its structure has changed")

    return Strings(edits, root, verify)


def tree(text: str, offset: int = 0) -> Entry:
    """Positions count from `offset`. Of several documents, each is a child."""
    events = _events(text)
    tops = [_Reader(text, offset, events).entry("", event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    if len(tops) == 1 and tops[0].children:
        return tops[0]
    return Entry("", offset, offset + len(text), children=[replace(top, key=str(n)) for n, top in enumerate(tops)])


def _events(text: str) -> Iterator[Any]:
    try:
        yield from yaml.parse(text, _LOADER)
    except yaml.YAMLError as error:
        line = f" in line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"its YAML is not valid: {getattr(error, 'problem', None) or error}{line}") from None


def _shape(text: str) -> list[type]:
    return [type(event) for event in _events(text) if not isinstance(event, yaml.ScalarEvent)]


class _Reader:
    def __init__(self, text: str, offset: int, events: Iterator[Any]) -> None:
        self._text, self._offset, self._events = text, offset, events

    def entry(self, key: str, event: Any, depth: int, in_flow: bool = False) -> Entry:
        start, end = event.start_mark.index, event.end_mark.index
        entry = Entry(key, self._offset + start, self._offset + end, (self._offset + start, self._offset + end))
        if isinstance(event, yaml.CollectionStartEvent):
            if depth == MAX_NESTING:
                raise InputError(f"it nests more than {MAX_NESTING} values")
            while type(first := next(self._events)) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
                name, value = str(len(entry.children)), first
                if isinstance(event, yaml.MappingStartEvent):
                    self.entry("", first, depth + 1)
                    name, value = getattr(first, "value", name), next(self._events)
                child = self.entry(name, value, depth + 1, bool(event.flow_style))
                child.start = self._offset + first.start_mark.index
                if isinstance(event, yaml.SequenceStartEvent) and not event.flow_style:
                    child.start = self._offset + self._text.rindex("-", 0, first.start_mark.index)
                entry.children.append(child)
            entry.comma = "," * bool(event.flow_style)
            entry.end = self._offset + first.end_mark.index if event.flow_style else entry.children[-1].end
        elif isinstance(event, yaml.ScalarEvent) and _is_text(event):
            start = _PROPERTIES.match(self._text, start).end()  # type: ignore[union-attr]
            if event.style in ("|", ">"):
                start, end = self._text.index("\n", start) + 1, start + len(self._text[start:end].rstrip())
                entry.passage, entry.end = _block(self._text[start:end], event.style), self._offset + end
            else:
                entry.passage = text_passage(event.value, partial(_scalar, event.style or "", in_flow))
            entry.value = self._offset + start, self._offset + end
        return entry


def _is_text(event: Any) -> bool:
    """Not a number, a date, a truth value or one of Ruby's symbols."""
    if event.tag not in (None, "!", _STRING) or not event.value.strip():
        return False
    return bool(event.style or event.tag) or (not event.value.startswith(":") and _is_plain_text(event.value))


def _is_plain_text(text: str) -> bool:
    return bool(yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False)) == _STRING)


def _scalar(style: str, in_flow: bool, text: str) -> str:
    """In its source's style, if that can hold it."""
    if text.isprintable() and style == "'":
        return "'" + text.replace("'", "''") + "'"
    special = r"""^[\s\-?:,\[\]{}#&*!|>'"%@`]|: |:$| #|\s$""" + r"|[,\[\]{}?]" * in_flow
    if text and text.isprintable() and not style and not re.search(special, text) and _is_plain_text(text):
        return text
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))


def _block(body: str, style: str) -> Passage:
    """Its lines keep their indentation. A folded one's are a single text."""
    parts = re.split(r"(?<=\S)( *\n *)(?=\S)", body) if style == ">" else [body]
    items = [Tag(Kind.WRAP, part) if index % 2 else part for index, part in enumerate(parts)]
    return Passage(items, write=with_tags, wrapped=True)
