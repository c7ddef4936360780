"""CommonMark, with tables and strikethrough. Only the text of paragraphs, headings and cells is rewritten."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from tolka.documents import html
from tolka.documents.document import Document, Lines, Original
from tolka.errors import InputError
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag, plain

MAX_NESTING = 50

_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(?!\n).*?\n\1 *\n", re.DOTALL)
_LABEL = re.compile(r"\[[ xX]\] +|\[\^[^\]\s]+\]: +|\[![A-Z]+\]\s*")  # A task's box, a footnote's name, an alert.
_SPECIAL = re.compile(r"[\\`*_\[\]<>~]|&(?=#?\w+;)|!$")
_BLOCK_START = re.compile(r"^ *(\d{1,9}(?=[.)](?: |$))|(?=[-+*#]+(?: |$)|>|[=-]+$|```|~~~|\[[^\]]*\]:))", re.MULTILINE)
_ELEMENTS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}


def _keeping_source(rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool) -> bool:
    """Note on a rule's last token the characters that it came from; for a link, those from its `]` on."""
    start, count = state.pos, len(state.tokens)
    matched = rule(state, silent)
    if matched and len(state.tokens) > count:
        raw = state.src[start : state.pos]
        if rule is rules_inline.link:
            end = state.md.helpers.parseLinkLabel(state, start, True) - start
            raw = raw[end:] if raw[end:] not in ("]", "][]") else "]" + raw[: end + 1]  # The text was the label.
        state.tokens[-1].meta["raw"] = raw
    return matched


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable(["table", "strikethrough"])
    rules = {"link": rules_inline.link, "image": rules_inline.image, "autolink": rules_inline.autolink}
    for name, rule in (rules | {"backticks": rules_inline.backtick}).items():
        parser.inline.ruler.at(name, partial(_keeping_source, rule))
    return parser


_PARSER = _parser()


def read(original: Original) -> Document:
    lines = Lines(original, b"*_[<|`~", weight=5)
    text, skipped = lines.text, match[0].count("\n") if (match := _FRONT_MATTER.match(lines.text)) else 0
    starts = [0, *(match.end() for match in re.finditer("\n", text)), len(text)][skipped:]
    references: dict[str, object] = {}
    places, cursor, in_table = [], 0, False
    for opener, token in pairwise([Token("", "", 0), *_PARSER.parse(text[starts[0] :], references)]):
        if token.level >= MAX_NESTING - 1:
            raise InputError(f"it nests more than {MAX_NESTING} blocks")
        in_table = {"table_open": True, "table_close": False}.get(token.type, in_table)
        if token.type not in ("inline", "html_block") or not token.map or not (content := token.content.strip()):
            continue
        own = (content.replace("|", r"\|") if in_table else content).split("\n")
        start = text.index(own[0].strip(), max(cursor, starts[token.map[0]]))
        cursor = text.index(own[-1].strip(), max(start, starts[token.map[0] + len(own) - 1])) + len(own[-1].strip())
        indent = text[starts[token.map[0] + 1] : starts[token.map[0] + 2]].rstrip() if len(own) > 1 else ""
        indent = indent.removesuffix(own[1].strip()) if indent else ""
        if token.type == "html_block":
            passage = html.passage(content)
            indent = indent if ">" in indent else " " * (start - starts[token.map[0]]) * bool(token.level)
        else:
            if label := _LABEL.match(content):
                start += len(label[0]) + len(indent) * label[0].count("\n")
                token = _PARSER.parseInline(content[label.end() :], references)[0]
            starts_line = not (in_table or opener.markup.startswith("#"))
            passage = Passage(_items(token.children or []), Ends.STOPS, partial(_write, references, starts_line))
        write = partial(_in_place, passage, text[start:cursor], indent, in_table)
        places.append((start, cursor, replace(passage, write=write)))
    return lines.spliced(places)


def _items(tokens: Sequence[Token]) -> list[Item]:
    elements, in_autolink = html.Elements(), False
    for token in tokens:
        if token.markup == "autolink":
            in_autolink = token.nesting > 0
        if token.type == "html_inline":
            elements.feed(token.content)
        elif not in_autolink:
            item = _item(token)
            elements.add(item, item if isinstance(item, str) else item.data)
    return elements.items()


def _item(token: Token) -> Item:
    if token.type in ("text", "softbreak"):
        return token.content if token.type == "text" else "\n"
    if token.type == "hardbreak":
        return Tag(Kind.BREAK, "  \n")
    if not token.nesting or token.markup == "autolink":
        return Tag(Kind.WORD, token.meta["raw"])
    if token.tag == "a":
        return Tag(Kind.OPEN, "[", "link") if token.nesting > 0 else Tag(Kind.CLOSE, token.meta["raw"], "link")
    return Tag(Kind.OPEN if token.nesting > 0 else Kind.CLOSE, token.markup, token.markup)


def _in_place(passage: Passage, raw: str, indent: str, in_table: bool, items: Sequence[Item]) -> str:
    if _merged(items) == _merged(passage.items):
        return raw
    text = passage.write(items).replace("\n", "\n" + indent)
    return text.replace("|", r"\|") if in_table else text


def _merged(items: Sequence[Item]) -> tuple[str, list[Tag]]:
    return plain(items), [item for item in items if isinstance(item, Tag)]


def _write(references: dict[str, object], starts_line: bool, items: Sequence[Item]) -> str:
    """The plainest spelling that reads back as the same text."""
    for text in _spellings(items):
        if plain(_items(_PARSER.parseInline(text, references)[0].children or [])).split() == plain(items).split():
            break
    return _BLOCK_START.sub(lambda match: match[0] + "\\", text) if starts_line else text


def _spellings(items: Sequence[Item]) -> Iterator[str]:
    """As it is; with its special characters escaped; and with HTML for emphasis, which can stand inside a word."""
    for escaped, elements in ((False, False), (True, False), (True, True)):
        parts = []
        for item in items:
            if isinstance(item, str):
                parts.append(_SPECIAL.sub(r"\\\g<0>", item) if escaped else item)
            elif elements and item.name in _ELEMENTS:
                parts.append(f"<{'/' * (item.kind is Kind.CLOSE)}{_ELEMENTS[item.name]}>")
            else:
                parts.append(item.data)
        yield "".join(parts)
