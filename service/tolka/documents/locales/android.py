"""Android's string resources."""

import re
from collections.abc import Sequence
from functools import partial

from tolka.documents import xml
from tolka.documents.document import Original
from tolka.documents.locales.entries import Entry, Strings
from tolka.documents.locales.escapes import escaped, unescaped
from tolka.documents.xml import Node
from tolka.errors import InputError
from tolka.pipeline.passage import Item, Kind, Passage

_SPACES = re.compile(r'("(?:[^"\\]|\\.)*+"|\\.)|[ \t\n]+', re.DOTALL)


def strings(original: Original) -> Strings:
    edits, root = xml.read(original)
    if root.name != "resources":
        raise InputError("it is XML, but not Android's strings. Export its strings as PO or XLIFF")
    return Strings(edits, _entry("", root), xml.verify, errors="xmlcharrefreplace")


def _entry(key: str, node: Node) -> Entry:
    entry = Entry(key, node.start, node.end, (node.first, node.last))
    if node.get("translatable") == "false":
        return entry
    if node.name in ("resources", "plurals", "string-array"):
        elements = [child for child in node.children if not child.name.startswith("#")]
        for index, child in enumerate(elements):
            key = child.get("name") or child.get("quantity") or str(index)
            is_text = node.name != "resources" or child.name != "item"
            own = _entry(key, child) if is_text else Entry(key, child.start, child.end)
            own.key += f"[{child.name}]" * (child.name in ("plurals", "string-array"))
            entry.children.append(own)
    elif node.name in ("string", "item") and node.children and not re.match(r"\s*[@?]", node.text):
        entry.passage = _passage(node)
    return entry


def _passage(node: Node) -> Passage:
    """Outside quotation marks, a run of white space is one space."""
    items = list(xml.items_of(node, lambda child: Kind.WORD if child.name == "g" else Kind.OPEN))
    for index, item in enumerate(items):
        if isinstance(item, str):
            text = _SPACES.sub(lambda match: match[1] or " ", item)
            text = text.lstrip(" ") if index == 0 else text
            text = text.rstrip(" ") if index == len(items) - 1 else text
            items[index] = unescaped(re.sub(r'(\\.)|"', lambda match: match[1] or "", text))
    in_cdata = {child.name for child in node.children if child.raw.strip()} == {xml.CDATA}
    return Passage(items, write=partial(_write, in_cdata), positional=node.get("formatted") != "false")


def _write(in_cdata: bool, items: Sequence[Item]) -> str:
    def spelled(text: str) -> str:
        text = re.sub(r"(?<= ) ", r"\\u0020", escaped(text, "'\""))
        return text.replace("]]>", "]]]]><![CDATA[>") if in_cdata else xml.escaped(text)

    text = re.sub(r"^ | $", r"\\u0020", re.sub(r"^(?=[@?])", r"\\", xml.written(items, escape=spelled)))
    return f"<![CDATA[{text}]]>" if in_cdata else text
