"""HTML, and markup like it, as items. Each tag comes back as the characters that it came as, but for its own texts."""

import html
import re
import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from html.parser import HTMLParser
from itertools import chain, pairwise
from typing import NamedTuple

from tolka.documents.attributes import Languages, translated, values_of
from tolka.documents.document import MAX_NESTING
from tolka.documents.slots import Parts, joined
from tolka.errors import InputError
from tolka.pipeline.passage import Item, Kind, Tag


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


INLINE = _names(
    "a abbr acronym b bdi bdo big button cite code data del dfn em font i img input ins kbd label mark math nobr q rb "
    "rp rt ruby s samp small span strike strong sub sup svg time tt u var wbr"
)
VOID = _names("area base br col embed hr img input link meta param source track wbr")
KEPT = _names("code kbd math rp rt samp script style svg textarea var")
# The elements that a start tag ends when they are open at the top of the stack.
_CELLS = _names("p td th")
ENDS = {"li": _names("p li"), "dt": _names("p dt dd"), "dd": _names("p dt dd"), "option": _names("option")}
ENDS |= {"td": _CELLS, "th": _CELLS, "tr": _CELLS | {"tr"}, "a": _names("a")}
ENDS |= dict.fromkeys(_names("p div ul ol dl table pre blockquote section hr h1 h2 h3 h4 h5 h6"), _names("p"))

MAX_CDATA = 100_000

_REFERENCE = re.compile(r"&#?\w{1,32};")


class Rules(NamedTuple):
    """What elements do to a sentence, by name. Any that is not `inline` ends it."""

    inline: Collection[str] = INLINE
    kept: Collection[str] = KEPT
    words: Collection[str] = ("img", "input")  # Inline ones that stand for a word if they have no end tag.
    ends: Mapping[str, Collection[str]] = ENDS
    verbatim: str = "pre"  # In it, each line is a text of its own.
    has_attributes: bool = True  # Whether they mean what HTML's do.


HTML = Rules()


class Token(NamedTuple):
    kind: str  # start, empty, end, text or other
    start: int
    name: str = ""


class _Tokenizer(HTMLParser):
    """Records where each token starts. It is never closed: that takes quadratic time on unfinished tags."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.tokens: list[Token] = []
        self._lines = [0, *(match.end() for match in re.finditer("\n", source))]
        self.feed(source)
        self._add("other" if self.rawdata.startswith("<!--") else "text")

    def _add(self, kind: str, name: str = "") -> None:
        line, column = self.getpos()
        self.tokens.append(Token(kind, self._lines[line - 1] + column, sys.intern(name)))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]], kind: str = "start") -> None:
        self._add("empty" if tag in VOID else kind, tag)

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
        """As browsers do, but for XHTML's CDATA. The base class raises an error at a keyword that it does not know."""
        if self.rawdata.startswith("<![CDATA[", i) and (end := self.rawdata.find("]]>", i, i + MAX_CDATA)) > 0:
            self._add("other")
            return end + 3
        return self.parse_bogus_comment(i, report)


class Open(NamedTuple):
    name: str
    is_off: bool  # Whether the page says not to translate it.
    is_kept: bool  # Whether it is that, or code or the like.


class Elements:
    """Gathers items from HTML, which may arrive in fragments with other items between them."""

    def __init__(self, rules: Rules = HTML, languages: Languages | None = None, is_xml: bool = False) -> None:
        self._rules, self._languages, self._is_xml = rules, languages, is_xml
        self._items: list[Item] = []
        self._open = [Open("", False, False)]
        self._counts: Counter[str] = Counter()  # Of the open elements.
        self._kept: list[Parts] = []  # So far, of the subtree that is being kept whole.
        self._kept_kind, self._position = Kind.WORD, 0
        self.ends: list[int] = []  # Where each item ends, in all that has been fed.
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
                self.add(raw[9:-3] if self._is_xml and raw.startswith("<![CDATA[") else Tag(Kind.MARK, raw), raw)
            else:
                self._start(token, raw)

    def add(self, item: Item, raw: str) -> None:
        self._position += len(raw)
        if self._open[-1].is_kept:
            self._kept.append(item.data if isinstance(item, Tag) else raw)
        elif raw or item:
            self._items.append(item)
            self.ends.append(self._position)

    def items(self) -> list[Item]:
        self._close_to(1)
        return self._items

    def _text(self, raw: str) -> None:
        self.references |= {html.unescape(reference): reference for reference in _REFERENCE.findall(raw)}
        for index, part in enumerate(re.split(r"([\r\n\t]+)", raw) if self._counts[self._rules.verbatim] else [raw]):
            self.add(Tag(Kind.BREAK, part) if index % 2 else html.unescape(part), part)

    def _start(self, token: Token, raw: str) -> None:
        name, rules = token.name, self._rules
        while self._open[-1].name in rules.ends.get(name, ()):
            self._close_to(len(self._open) - 1)
        values, parent = values_of(raw) if rules.has_attributes else {}, self._open[-1]
        is_off = self._is_off(name, values, parent.is_off)
        is_code = parent.is_kept and not parent.is_off
        data = raw if is_off or is_code or not rules.has_attributes else translated(name, raw, values, self._languages)
        if token.kind == "empty":
            kind = Kind.BREAK if not self._is_inline(name) else Kind.WORD if name in rules.words else Kind.MARK
            return self.add(Tag(kind, data), raw)
        if len(self._open) > MAX_NESTING:
            raise InputError(f"The markup nests more than {MAX_NESTING} elements")
        own = Open(name, is_off, is_off or is_code or name in rules.kept)
        if own.is_kept and not parent.is_kept:
            self._kept_kind = Kind.WORD if self._is_inline(name) else Kind.BREAK
        elif parent.is_kept and not own.is_kept:
            self._flush(Kind.BREAK)
        self._open.append(own)
        self._counts[name] += 1
        self.add(Tag(Kind.OPEN if self._is_inline(name) else Kind.BREAK, data, name), raw)

    def _is_off(self, name: str, values: dict[str, str], inherited: bool) -> bool:
        stated = values.get("lang") or values.get("xml:lang", "")
        if self._languages and name == "html":
            self._languages.page = stated
        if values.get("translate", "").lower() == "no" or "notranslate" in values.get("class", "").split():
            return True
        if self._languages and self._languages.is_foreign(stated):
            return True
        return inherited and values.get("translate", "no").lower() not in ("yes", "")

    def _is_inline(self, name: str) -> bool:
        """A custom element is, until a style sheet says otherwise."""
        return name in self._rules.inline or (self._rules.has_attributes and "-" in name)

    def _end(self, name: str, raw: str) -> None:
        own = (depth for depth in range(len(self._open))[::-1] if self._open[depth].name == name)
        depth = next(own) if self._counts[name] else len(self._open)
        self._close_to(depth + 1)
        self.add(Tag(Kind.CLOSE if self._is_inline(name) else Kind.BREAK, raw, name), raw)
        self._close_to(depth)

    def _close_to(self, depth: int) -> None:
        while len(self._open) > depth:
            closed = self._open.pop()
            self._counts[closed.name] -= 1
            if closed.is_kept and not self._open[-1].is_kept:
                self._flush(self._kept_kind)

    def _flush(self, kind: Kind) -> None:
        """Once a kept element has had a part that is translated, its rest must keep its place."""
        self._items.append(Tag(kind, joined(self._kept)))
        self.ends.append(self._position)
        self._kept, self._kept_kind = [], kind
