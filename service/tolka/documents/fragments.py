"""XML text in a request. It need have no root, and its tags come back as the characters that they came as."""

import re
from collections.abc import Collection
from html import escape
from html.entities import html5
from xml.parsers import expat

from tolka.documents.elements import VOID, Rules, Token
from tolka.documents.html import passage
from tolka.errors import InputError
from tolka.pipeline.passage import Passage

_QUOTED = r""""[^"]*+"|'[^']*+'"""
_SUBSET = rf"""\[(?:<!--(?>.*?(?:-->|\Z))|{_QUOTED}|[^\]"'])*+\]"""
_PROLOGUE = re.compile(
    rf"""(?:[\s\ufeff]|<\?[^<>]*+>|<!--.*?-->|<!(?i:DOCTYPE)(?:{_QUOTED}|{_SUBSET}|[^>\["'])*+>)*+""", re.DOTALL
)
_VOID = re.compile(rf"""<({"|".join(sorted(VOID))})(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?(?<!/)>""", re.IGNORECASE)
_LINES = {"br", "hr", "BR", "HR"}
_LITERAL = re.compile(r"<!--.*?(?:-->|\Z)|<!\[CDATA\[(.*?)(?:\]\]>|(\Z))", re.DOTALL)
_ROOT, _ENTITY = "<r>", "&"


def xml_passage(
    source: str, kept: Collection[str], splitting: Collection[str], inline: Collection[str], outline: bool
) -> Passage:
    """With `outline`, an element ends a sentence unless one of its name stands beside text. Without, none does."""
    source = _LITERAL.sub(lambda match: match[0] if match.lastindex != 1 else escape(match[1], False), source)
    reader = _Reader(source)
    names = {token.name for token in reader.tokens}
    within = ((reader.beside_text if outline else names) - _LINES | {*inline, *kept, _ENTITY}) - set(splitting)
    return passage(
        source, Rules(inline=within, kept=kept, words=names, ends={}, verbatim="", has_attributes=False), reader.tokens
    )


class _Reader:
    """An element that HTML leaves open, such as <br>, is given to the parser as an empty one of the same length."""

    def __init__(self, source: str) -> None:
        start = match.end() if (match := _PROLOGUE.match(source)) else 0
        self.tokens = [Token("other", 0)]
        self.beside_text: set[str] = set()
        self._children: list[set[str]] = [set()]  # Of each open element. Text is the empty name.
        closed = set(re.findall(r"</([^\s<>]+)", source))
        self._void = {match.start(): match[1] for match in _VOID.finditer(source) if match[1] not in closed}
        valid = _VOID.sub(
            lambda tag: "<v".ljust(len(tag[0]) - 2) + "/>" if tag.start() in self._void else tag[0], source
        )
        self._data = f"{_ROOT}{valid[start:]}</r>".encode()
        self._byte, self._character = 0, start - len(_ROOT)
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.UseForeignDTD(True)  # So &nbsp; is no error. Nothing is fetched, and inside a root none can be declared.
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.SkippedEntityHandler = self._text, self._entity
        parser.CommentHandler, parser.ProcessingInstructionHandler = self._other, self._other
        try:
            parser.Parse(self._data, True)
        except expat.ExpatError as error:
            raise InputError(
                f"The XML is not valid: {expat.errors.messages[error.code]} in line {error.lineno}"
            ) from None

    def _add(self, kind: str, name: str = "") -> None:
        byte = self._parser.CurrentByteIndex
        self._byte, self._character = byte, self._character + len(self._data[self._byte : byte].decode())
        self.tokens.append(Token(kind, self._character, self._void.get(self._character, name)))

    def _start(self, name: str, attributes: object) -> None:
        if len(self._children) > 1:
            self._add("start", name)
        self._children[-1].add(self.tokens[-1].name)
        self._children.append(set())

    def _end(self, name: str) -> None:
        children, byte = self._children.pop(), self._parser.CurrentByteIndex
        self.beside_text |= children if "" in children else set()
        if len(self._children) == 1:
            return
        if self.tokens[-1].kind == "start" and self._data[byte - 2 : byte] == b"/>":
            self.tokens[-1] = self.tokens[-1]._replace(kind="empty")
        else:
            self._add("end", name)

    def _entity(self, name: str, *_: object) -> None:
        """One that the document declares stands for a word."""
        self._text(name) if f"{name};" in html5 else self._add("empty", _ENTITY)

    def _other(self, *_: object) -> None:
        self._add("other")

    def _text(self, text: str, *_: object) -> None:
        if self.tokens[-1].kind != "text":
            self._add("text")
        if text.strip():
            self._children[-1].add("")
