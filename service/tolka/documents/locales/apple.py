"""Apple's .strings files."""

import re

from tolka.documents.document import Original
from tolka.documents.edits import Edits
from tolka.documents.locales.entries import Entry, Strings, text_passage
from tolka.documents.locales.escapes import escaped, unescaped
from tolka.errors import InputError

_GAP = r"(?:\s++|/\*.*?\*/|//[^\n]*+)*+"
_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_ENTRY = re.compile(
    rf"{_GAP}(?:(?P<key>{_QUOTED}|[\w.$/:-]++){_GAP}(?:={_GAP}(?P<value>{_QUOTED}){_GAP})?;|\Z)", re.DOTALL
)


def strings(original: Original) -> Strings:
    original.check_marks(b";\n")
    edits = Edits(original.decoded())
    return Strings(edits, _tree(edits.text), _tree, is_flat=True)


def _tree(text: str) -> Entry:
    root, position = Entry("", 0, len(text)), 0
    while (match := _ENTRY.match(text, position)) and match["key"]:
        entry = Entry(unescaped(match["key"].removeprefix('"').removesuffix('"')), match.start("key"), match.end())
        if match["value"]:
            entry.value = match.span("value")
            entry.passage = text_passage(unescaped(match["value"][1:-1]), _quoted, positional=True)
        root.children.append(entry)
        position = match.end()
    if not match:
        at = re.compile(_GAP, re.DOTALL).match(text, position).end()  # type: ignore[union-attr]
        raise InputError(f'line {text.count(chr(10), 0, at) + 1} is not of the form "key" = "text";')
    return root


def _quoted(text: str) -> str:
    return '"' + re.sub(r"(\\\\)|\\u", lambda match: match[1] or "\\U", escaped(text, '"')) + '"'
