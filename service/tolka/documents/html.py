"""HTML. Tags are never rewritten: each comes back as the characters that it came as."""

import codecs
import html
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from html.parser import HTMLParser
from itertools import chain, pairwise
from typing import NamedTuple

from tolka.documents.document import MAX_NESTING, Document, Original
from tolka.errors import InputError
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag
from tolka.pipeline.request import Translation


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


INLINE = _names(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i img input ins kbd mark math nobr q rb rp rt ruby s "
    "samp small span strike strong sub sup svg time tt u var wbr"
)
VOID = _names("area base br col embed hr img input link meta param source track wbr")
KEPT = _names("code kbd math rp rt samp script style svg textarea var")
# The elements that a start tag ends when they are open at the top of the stack.
_CELLS = _names("p td th")
ENDS = {"li": _names("p li"), "dt": _names("p dt dd"), "dd": _names("p dt dd"), "option": _names("option")}
ENDS |= {"td": _CELLS, "th": _CELLS, "tr": _CELLS | {"tr"}, "a": _names("a")}
ENDS |= dict.fromkeys(_names("p div ul ol dl table pre blockquote section hr h1 h2 h3 h4 h5 h6"), _names("p"))

_REFERENCE = re.compile(r"&#?\w{1,32};")
_CHARSET = re.compile(r"""<meta\b[^<>]{0,200}?charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


class Rules(NamedTuple):
    """What elements do to a sentence, by name. Any that is not `inline` ends it."""

    inline: Collection[str] = INLINE
    kept: Collection[str] = KEPT
    words: Collection[str] = ("img", "input")  # Inline ones that stand for a word if they have no end tag.
    ends: Mapping[str, Collection[str]] = ENDS
    verbatim: str = "pre"  # In it, each line is a text of its own.


HTML = Rules()


class Token(NamedTuple):
    kind: str  # start, empty, end, text or other
    start: int
    name: str = ""
    kept: bool = False


class _Tokenizer(HTMLParser):
    """Records where each token starts. It is never closed: that takes quadratic time on unfinished tags."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.tokens: list[Token] = []
        self._lines = [0, *(match.end() for match in re.finditer("\n", source))]
        self.feed(source)
        self._add("other" if self.rawdata.startswith("<!--") else "text")

    def _add(self, kind: str, name: str = "", kept: bool = False) -> None:
        line, column = self.getpos()
        self.tokens.append(Token(kind, self._lines[line - 1] + column, sys.intern(name), kept))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]], kind: str = "start") -> None:
        values = {name: (value or "").lower().split() for name, value in attrs}
        kept = values.get("translate") == ["no"] or "notranslate" in values.get("class", ())
        self._add("empty" if tag in VOID else kind, tag, kept)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs, "empty")

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """As browsers do. The base class raises an error at a keyword that it does not know."""
        return self.parse_bogus_comment(i, report)


class Elements:
    """Gathers items from HTML, which may arrive in fragments with other items between them."""

    def __init__(self, rules: Rules = HTML) -> None:
        self._rules = rules
        self._items: list[Item] = []
        self._open: list[str] = []
        self._counts: Counter[str] = Counter()  # Of the open elements.
        self._kept: list[str] = []  # So far, of the subtree that is being kept whole.
        self._kept_depth = 0
        self.references: dict[str, str] = {}  # How characters were escaped.

    def feed(self, source: str, tokens: Sequence[Token] = ()) -> None:
        ends = [Token("text", 0)], [Token("other", len(source))]
        for token, following in pairwise(chain(ends[0], tokens or _Tokenizer(source).tokens, ends[1])):
            raw = source[token.start : following.start]
            raw = sys.intern(raw) if len(raw) < 8 else raw  # A page has thousands of </p>.
            if token.kind == "text":
                self._text(raw)
            elif token.kind == "end":
                self._end(token.name, raw)
            elif token.kind == "other":
                self.add(Tag(Kind.MARK, raw), raw)
            else:
                self._start(token, raw)

    def add(self, item: Item, raw: str) -> None:
        if self._kept:
            self._kept.append(raw)
        elif item:
            self._items.append(item)

    def items(self) -> list[Item]:
        self._close_to(0)
        return self._items

    def _text(self, raw: str) -> None:
        self.references |= {html.unescape(reference): reference for reference in _REFERENCE.findall(raw)}
        for index, part in enumerate(re.split(r"([\r\n\t]+)", raw) if self._counts[self._rules.verbatim] else [raw]):
            self.add(Tag(Kind.BREAK, part) if index % 2 else html.unescape(part), part)

    def _start(self, token: Token, raw: str) -> None:
        name = token.name
        while self._open and self._open[-1] in self._rules.ends.get(name, ()):
            self._close_to(len(self._open) - 1)
        if token.kind == "empty":
            kind = (
                Kind.BREAK if name not in self._rules.inline else Kind.WORD if name in self._rules.words else Kind.MARK
            )
            return self.add(Tag(kind, raw), raw)
        if len(self._open) == MAX_NESTING:
            raise InputError(f"The markup nests more than {MAX_NESTING} elements")
        if (token.kept or name in self._rules.kept) and not self._kept:
            self._kept, self._kept_depth = [raw], len(self._open)
        else:
            self.add(Tag(Kind.OPEN if name in self._rules.inline else Kind.BREAK, raw, name), raw)
        self._open.append(name)
        self._counts[name] += 1

    def _end(self, name: str, raw: str) -> None:
        depth = len(self._open) - 1 - self._open[::-1].index(name) if self._counts[name] else len(self._open)
        self._close_to(depth + 1)
        self.add(Tag(Kind.CLOSE if name in self._rules.inline else Kind.BREAK, raw, name), raw)
        self._close_to(depth)

    def _close_to(self, depth: int) -> None:
        while len(self._open) > depth:
            name = self._open.pop()
            self._counts[name] -= 1
            if self._kept and len(self._open) == self._kept_depth:
                self._items.append(Tag(Kind.WORD if name in self._rules.inline else Kind.BREAK, "".join(self._kept)))
                self._kept = []


def passage(source: str, rules: Rules = HTML, tokens: Sequence[Token] = ()) -> Passage:
    """Other markup than HTML brings its own `tokens`."""
    elements = Elements(rules)
    elements.feed(source, tokens)
    whole = Passage(elements.items())
    items = [item for block in whole.blocks() for item in _links_apart(block.items)]
    # A character that was only ever escaped is escaped again, in the same way.
    literal = set(source)
    escapes = {ord(key): value for key, value in elements.references.items() if len(key) == 1 and key not in literal}
    escapes |= str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
    return Passage(items, Ends.STOPS, partial(_write, escapes), source)


def _links_apart(items: Sequence[Item]) -> Iterator[Item]:
    """A block with no word outside its links is a menu, and each link a text of its own."""
    depth = 0
    for item in items:
        if isinstance(item, Tag):
            depth += (item.name == "a") * (1 if item.kind is Kind.OPEN else -1)
        elif depth <= 0 and any(map(str.isalpha, item)):
            yield from items
            return
    for item in items:
        if isinstance(item, Tag) and (item.kind, item.name) == (Kind.OPEN, "a"):
            yield Tag(Kind.BREAK, "")
        yield item


def _write(escapes: dict[int, str], items: Sequence[Item]) -> str:
    return "".join(item.translate(escapes) if isinstance(item, str) else item.data for item in items)


def read(original: Original) -> Document:
    """The result is in the encoding that the page declares, or else in UTF-8."""
    original.check_marks(b"<")
    source = original.text()
    encoding = "utf-8-sig" if original.data.startswith(codecs.BOM_UTF8) else "utf-8"
    if encoding == "utf-8" and (declared := _CHARSET.search(source, 0, 4096)):
        try:
            encoding = declared[1] if "<".encode(declared[1]) == b"<" else encoding
        except (LookupError, UnicodeError):
            raise InputError(f"it declares the unknown encoding {declared[1]!r}") from None

    def write(translations: Sequence[Translation]) -> bytes:
        return "".join(translation.text for translation in translations).encode(encoding, "xmlcharrefreplace")

    return Document(list(passage(source).blocks()), write)
