"""Java's .properties files."""

import re
from functools import partial

from tolka.documents.document import Original
from tolka.documents.edits import Edits
from tolka.documents.locales.entries import Entry, Strings, text_passage
from tolka.documents.locales.escapes import escaped, unescaped

_LINE = re.compile(
    r"(?m)^[ \t\f]*+(?:[#!].*|(?P<key>(?:[^\s=:\\]++|\\.)++)[ \t\f]*+[=:]?(?:[ \t\f]|\\\n)*+"
    r"(?P<value>(?:[^\\\n]++|\\(?s:.))*+))"
)


def strings(original: Original) -> Strings:
    """A file in ASCII stays so, since Java 8 reads no UTF-8."""
    original.check_marks(b"\n")
    edits = Edits(original.decoded())
    root, only_ascii = Entry("", 0, len(edits.text)), edits.text.isascii() or bool(original.options.encoding)
    for match in _LINE.finditer(edits.text):
        if match["key"]:
            text = unescaped(re.sub(r"(\\.)|\\\n[ \t\f]*", lambda escape: escape[1] or "", match["value"]))
            # MessageFormat takes a lone apostrophe for the start of a quotation.
            doubles = bool(re.search(r"\{\d", text)) and "'" not in text.replace("''", "")
            passage = text_passage(text.replace("''", "'") if doubles else text, partial(_spelled, doubles, only_ascii))
            entry = Entry(unescaped(match["key"]), match.start("key"), match.end(), match.span("value"), passage)
            root.children.append(entry)
    return Strings(edits, root, str, is_flat=True)


def _spelled(doubles: bool, only_ascii: bool, text: str) -> str:
    return re.sub(r"^(?=[ =:])", r"\\", escaped(text.replace("'", "''") if doubles else text, "", only_ascii))
