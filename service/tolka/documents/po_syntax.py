"""The messages of a PO file, with where each part stands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tolka.errors import InputError

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_STRINGS = rf"{_STRING}(?:\s*+{_STRING})*+"
_MESSAGE = re.compile(
    r"(?:(?:\s*+#(?!~).*+)*+\s*+#~.*+)*+\s*+"  # Obsolete messages.
    r"(?P<comments>(?:#.*+\s*+)*+)"
    rf"(?:(?:msgctxt\s*+(?P<context>{_STRINGS})\s*+)?msgid\s*+(?P<singular>{_STRINGS})\s*+"
    rf"(?:msgid_plural\s*+(?P<plural>{_STRINGS})\s*+)?"
    rf"(?P<targets>msgstr(?:\[\d+\])?\s*+{_STRINGS}(?:\s*+msgstr\[\d+\]\s*+{_STRINGS})*+)(?=[ \t]*+(?:\n|\Z))|\Z)"
)
_GOOD_LINES = re.compile(rf"(?:\s*+(?:#.*+|(?:msg\w+(?:\[\d+\])?)?[ \t]*+{_STRING}[ \t]*+(?=\n|\Z))){{0,20}}\s*+")
_TARGET, _PIECE = re.compile(rf"msgstr[^\"]*({_STRINGS})"), re.compile(_STRING)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_LETTERS = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_ESCAPES = {code: f"\\{code:03o}" for code in range(32)} | {ord(own): f"\\{name}" for name, own in _LETTERS.items()}


class Message(NamedTuple):
    match: re.Match[str]
    encoding: str

    def get(self, part: str) -> str:
        """Its context, singular or plural."""
        return self._text(self.match[part] or '""')

    @property
    def key(self) -> str:
        return f"{self.get('context')}\x04{self.get('singular')}" if self.match["context"] else self.get("singular")

    @property
    def translations(self) -> list[str]:
        return [*map(self._text, _TARGET.findall(self.match["targets"]))]

    @property
    def flags(self) -> list[str]:
        comments = self.match["comments"]
        return re.findall(r"[^\s,]+", ",".join(re.findall(r"(?m)^\s*#,(.*)", comments))) if comments else []

    def after(self, kinds: str) -> int:
        """Where its first comment of another kind starts, or its keywords do. A translator's own kind is a space."""
        comments = re.compile(rf"(?:#(?:[{kinds}].*|(?=\n))\s*)*").match(
            self.match.string, *self.match.span("comments")
        )
        return comments.end() if comments else self.match.start("comments")

    def _text(self, strings: str) -> str:
        text = strings[1:-1] if strings.count('"') == 2 else "".join(each[1:-1] for each in _PIECE.findall(strings))
        return _unescaped(text, self.encoding) if "\\" in text else text


def parse(text: str, encoding: str) -> Iterator[Message]:
    """Without the obsolete ones, which are comments."""
    position = 0
    while (match := _MESSAGE.match(text, position)) and match["singular"]:
        yield Message(match, encoding)
        position = match.end()
    if not match:
        near = _GOOD_LINES.match(text, position).end()  # type: ignore[union-attr]
        raise InputError(f"it is not a valid PO file at or before line {text.count(chr(10), 0, near) + 1}")


def _unescaped(text: str, encoding: str) -> str:
    """An octal or hexadecimal escape is one byte."""

    def byte(match: re.Match[bytes]) -> bytes:
        if match[3]:
            return _LETTERS.get(letter := match[3].decode("latin-1"), letter).encode("latin-1")
        return bytes([int(match[1], 8) % 256 if match[1] else int(match[2], 16)])

    encoding = encoding if encoding.startswith(("cp125", "iso8859", "koi8")) else "utf-8"
    return _ESCAPE.sub(byte, text.encode(encoding, "replace")).decode(encoding, "replace")


def quoted(text: str) -> str:
    """As gettext lays it out, with a string for each line."""
    rows = [f'"{row.translate(_ESCAPES)}"' for row in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return rows[0] if len(rows) == 1 else "\n".join(['""', *rows])
