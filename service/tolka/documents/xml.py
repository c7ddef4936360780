"""XML as a tree of positions in its text, so that what is not changed need not be written again.

Nothing is fetched or expanded.
"""

import html
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from xml.parsers import expat

from tolka.documents.document import MAX_NESTING, Document, Original
from tolka.documents.edits import Draft, Edits
from tolka.errors import InputError
from tolka.pipeline.passage import Item, Kind, Tag

TEXT, CDATA, OTHER = "#text", "#cdata", "#other"
DECLARATION = re.compile(rb"""\A<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]+)""")

_TOKEN = re.compile(
    r"""<(/?)([^\s/>!?]+)(?:[^>"']++|"[^"]*+"|'[^']*+')*+>|[^<]+|<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|"""
    r"<!DOCTYPE(?:[^>\[]|\[.*?\])*>",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Node:
    """An element, named without its prefix, or a run of text, or a comment or the like."""

    __slots__ = ("children", "end", "first", "last", "name", "prefix", "source", "start")

    def __init__(self, source: str, name: str, start: int, end: int) -> None:
        self.source, self.start, self.end = source, start, end
        self.first = self.last = end  # Of its content.
        prefix, _, name = name.rpartition(":")
        self.prefix, self.name = sys.intern(prefix and prefix + ":"), sys.intern(name)
        self.children: list[Node] | tuple[()] = ()

    @property
    def raw(self) -> str:
        return self.source[self.start : self.end]

    @property
    def opener(self) -> str:
        return self.source[self.start : self.first]

    @property
    def closer(self) -> str:
        return self.source[self.last : self.end]

    @property
    def text(self) -> str:
        if self.name in (TEXT, CDATA):
            return html.unescape(self.raw) if self.name == TEXT else self.raw[9:-3]
        return "".join(child.text for child in self.children)

    def get(self, name: str, default: str = "") -> str:
        return html.unescape(match[3]) if (match := _attribute(self.opener, name)) else default

    def find(self, name: str) -> Node | None:
        return next((child for child in self.children if child.name == name), None)

    def all(self, *names: str) -> Iterator[Node]:
        """Its descendants of those names, in order."""
        stack = list(self.children)[::-1]
        while stack:
            if (node := stack.pop()).name in names:
                yield node
            stack += node.children[::-1]


def _attribute(tag: str, name: str) -> re.Match[str] | None:
    found = _ATTRIBUTE.finditer(tag) if name in tag else ()
    return next((match for match in found if name in (match[1], match[1].partition(":")[2])), None)


def with_attribute(tag: str, name: str, value: str) -> str:
    if match := _attribute(tag, name):
        return tag[: match.start(3)] + html.escape(value) + tag[match.end(3) :]
    end = len(tag.rstrip("/> \n\t"))
    return f'{tag[:end]} {name}="{html.escape(value)}"{tag[end:]}'


def verify(text: str) -> None:
    def refuse(*_: object) -> None:
        raise InputError("it uses XML entities of its own, which are not read")

    parser = expat.ParserCreate("utf-8")
    parser.EntityDeclHandler = refuse
    try:
        parser.Parse(text.encode(), True)
    except expat.ExpatError as error:
        raise InputError(f"its XML is not valid: {expat.errors.messages[error.code]} in line {error.lineno}") from None


def parse(text: str) -> Node:
    """The root element."""
    verify(text)
    stack = [Node(text, OTHER, 0, 0)]
    stack[0].children = []
    for match in _TOKEN.finditer(text):
        start, end = match.span()
        if match[1]:
            node = stack.pop()
            node.last, node.end = start, end
            continue
        name = match[2] or (TEXT if text[start] != "<" else CDATA if text[start + 2] == "[" else OTHER)
        stack[-1].children.append(node := Node(text, name, start, end))  # type: ignore[union-attr]
        if match[2] and text[end - 2] != "/":
            node.children = []
            stack.append(node)
            if len(stack) > MAX_NESTING + 1:
                raise InputError(f"it nests more than {MAX_NESTING} elements")
    return next(node for node in stack[0].children if not node.name.startswith("#"))


def read(original: Original) -> tuple[Edits, Node]:
    original.check_marks(b"<")
    edits = Edits(original.decoded(DECLARATION))
    return edits, parse(edits.text)


def document(edits: Edits) -> Document:
    return edits.document(verify, "xmlcharrefreplace")


def escaped(text: str) -> str:
    return html.escape(_NOT_XML.sub("", text), quote=False)


def items_of(parent: Node, kind_of: Callable[[Node], Kind | Item]) -> Iterator[Item]:
    """`kind_of` says what a child element is: OPEN if its content is text too, or else an item to stand for it."""
    for child in parent.children:
        if child.name in (TEXT, CDATA):
            yield child.text
        elif (kind := Kind.MARK if child.name == OTHER else kind_of(child)) is Kind.OPEN and child.children:
            yield Tag(Kind.OPEN, child.opener, child.name)
            yield from items_of(child, kind_of)
            yield Tag(Kind.CLOSE, child.closer, child.name)
        else:
            yield Tag(Kind.MARK if kind is Kind.OPEN else kind, child) if isinstance(kind, Kind) else kind


def written(items: Iterable[Item], draft: Draft | None = None, escape: Callable[[str], str] = escaped) -> str:
    """An element that a tag stands for has the `draft`'s edits within it."""
    parts = []
    for item in items:
        if isinstance(item, str):
            parts.append(escape(item))
        elif isinstance(node := item.data, Node):
            parts.append(draft.copy(node.start, node.end) if draft else node.raw)
        else:
            parts.append(node)
    return "".join(parts)
