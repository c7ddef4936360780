"""A block's inline Markdown as items, and items as inline Markdown."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.common.utils import unescapeAll
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from tolka.documents import html
from tolka.documents.elements import Elements
from tolka.documents.markdown.blocks import EXPRESSION, JSX, Markdown
from tolka.documents.slots import Parts, Slot, filled, joined, spelled, with_slots
from tolka.errors import InputError
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag, plain

FIRST_SIGN, SIGNS = 0xF0000, 0x1FFFE  # Private characters, which stand for what CommonMark must not read.

_SIGN = r"[\U000f0000-\U0010ffff]"
_CODE = r"(?P<code>\\[^(\[]|(?<!`)(?P<ticks>`{1,16}+)(?!`)(?s:.{1,2000}?)(?<!`)(?P=ticks)(?!`))"
_MARK = (
    r"(?P<mark>\[\^[^\]\s]{1,80}\]|\{(?::|\s?[#.]|\s[\w-]+=)[^{}\n]{0,400}\}|"
    r"\{%(?s:.{0,1000}?)%\}|\{\{[<%]\s*/[^{}]*\}\})"
)
_WORD = (
    r"\{\{(?s:.{1,1000}?)\}\}|\$\$(?s:[^$]{1,2000})\$\$|(?<![\w$])\$(?=\S)[^$\n]{1,400}(?<=\S)\$(?!\d)|\\\(.{1,400}?\\\)|"
    rf"\[\[[^\[\]\n]{{1,200}}\]\](?!\()|\+\+[\w+-]{{1,60}}\+\+|(?<![\w:]):[a-z][\w+-]{{1,60}}:|\[-?@[^\[\]\\\n]{{1,200}}\](?![(\[])|{_SIGN}"
)
_OPAQUE = re.compile(f"{_CODE}|{_MARK}|{_WORD}")
_OPAQUE_IN_MDX = re.compile(rf"{_CODE}|{_MARK}|(?=<[^>]{{0,400}}\{{|</?>|</?\w+\.){JSX}|{EXPRESSION}|{_WORD}")
_TITLE = re.compile(r'(?<=\s")(?:[^"\\]|\\.)++(?="\s*\)\Z)')
_SPECIAL = re.compile(r"[\\`*_\[\]{}]|!$")
_ENTITIES = re.compile(r"[<~$]|&(?=#?\w+;)")  # Not every Markdown has an escape for these.
_BLOCK_START = re.compile(
    r"(?m)^ *(\d{1,9}(?=[.)](?: |$))|(?=[-+*#]+(?: |$)|>|[=-]+$|```|~~~|\[[^\]]*\]:|[:~] |:::|!!!|\?\?\?))"
)
_ELEMENTS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}


def _keeping_source(rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool) -> bool:
    """Note on a rule's last token the characters that it came from; for a link or an image, those from its `]` on."""
    start, count = state.pos, len(state.tokens)
    matched = rule(state, silent)
    if matched and len(state.tokens) > count:
        raw = state.src[start : state.pos]
        if rule in (rules_inline.link, rules_inline.image):
            first = int(rule is rules_inline.image)
            end = state.md.helpers.parseLinkLabel(state, start + first, not first) - start
            raw = raw[end:] if raw[end:] not in ("]", "][]") else "]" + raw[first : end + 1]  # The text was the label.
        state.tokens[-1].meta["raw"] = raw
    return matched


def _parser() -> MarkdownIt:
    parser = Markdown().enable("strikethrough")
    rules = {"link": rules_inline.link, "image": rules_inline.image, "autolink": rules_inline.autolink}
    for name, rule in (rules | {"backticks": rules_inline.backtick}).items():
        parser.inline.ruler.at(name, partial(_keeping_source, rule))
    return parser


_PARSER = _parser()


@dataclass(frozen=True)
class Inlines:
    """For one file, whose link `references` the block parser has found."""

    references: dict[str, Any]
    mdx: bool

    def passage(self, content: str, starts_line: bool) -> Passage:
        return Passage(with_slots(self._items(content)), Ends.STOPS, partial(self._write, starts_line))

    def html_passage(self, content: str) -> Passage:
        """Its lines stay apart, since some sites read Markdown there."""
        masked, spans = self._masked(content)
        passage = html.passage(masked)
        items = list(_unmasked(filled(passage.items), spans)) if spans else passage.items
        return replace(passage, items=items, ends=Ends.LINES | Ends.STOPS, original=None, wrapped=True)

    def _masked(self, content: str) -> tuple[str, list[Tag]]:
        spans: list[Tag] = []

        def sign(match: re.Match[str]) -> str:
            if match["code"]:
                return match[0]
            if len(spans) == SIGNS:
                raise InputError(f"a paragraph has more than {SIGNS} formulas, templates or the like")
            spans.append(Tag(Kind.MARK if match["mark"] else Kind.WORD, match[0]))
            return chr(FIRST_SIGN + len(spans) - 1)

        return (_OPAQUE_IN_MDX if self.mdx else _OPAQUE).sub(sign, content), spans

    def _items(self, content: str) -> list[Item]:
        masked, spans = self._masked(content)
        elements, in_autolink, hard_break = Elements(), False, "\\\n" if "\\\n" in content else "  \n"
        for token in _PARSER.parseInline(masked, self.references)[0].children or []:
            if token.markup == "autolink":
                in_autolink = token.nesting > 0
            if token.type == "html_inline":
                elements.feed(token.content)
            elif not in_autolink:
                item = _item(token, hard_break)
                elements.add(item, item if isinstance(item, str) else spelled(item.data))
        return list(_unmasked(elements.items(), spans)) if spans else elements.items()

    def _write(self, starts_line: bool, items: Sequence[Item]) -> str:
        """The plainest spelling that reads back as the same text."""
        items = filled(items)
        for text in _spellings(items, self.mdx and bool(re.search("[<{}]", plain(items)))):
            if "".join(plain(self._items(text)).split()) == "".join(plain(items).split()):
                break
        text = re.sub(r"(?m)^ *\n|\n *\Z", "", text)  # Too few words for its lines would end the paragraph.
        return _BLOCK_START.sub(_disarmed, text) if starts_line else text


def _disarmed(match: re.Match[str]) -> str:
    return match[0] + ("\u2060" if match.string[match.end()] in ":~?=" else "\\")


def _item(token: Token, hard_break: str) -> Item:
    if token.type == "text":
        return token.content
    if token.type in ("softbreak", "hardbreak"):
        return Tag(Kind.WRAP, "\n") if token.type == "softbreak" else Tag(Kind.BREAK, hard_break)
    if token.type == "image":
        is_prose = all(child.type in ("text", "softbreak") for child in token.children or ())
        text = _slot(token.content) if is_prose else token.content
        return Tag(Kind.WORD, joined(["![", text, _with_title(token.meta["raw"])]))
    if not token.nesting or token.markup == "autolink":
        return Tag(Kind.WORD, token.meta["raw"])
    if token.tag == "a":
        return (
            Tag(Kind.OPEN, "[", "link")
            if token.nesting > 0
            else Tag(Kind.CLOSE, _with_title(token.meta["raw"]), "link")
        )
    return Tag(Kind.OPEN if token.nesting > 0 else Kind.CLOSE, token.markup, token.markup)


def _with_title(raw: str) -> Parts:
    match = _TITLE.search(raw, max(len(raw) - 2000, 0))
    return joined([raw[: match.start()], _slot(match[0]), raw[match.end() :]]) if match else raw


def _slot(raw: str) -> Parts:
    return (Slot(raw, unescapeAll(raw), lambda text: _escaped(text).replace('"', "&quot;")),) if raw else ""


def _unmasked(items: Sequence[Item], spans: Sequence[Tag]) -> Iterator[Item]:
    """A slot that holds a template is left as it is."""
    signs = {FIRST_SIGN + index: span.data for index, span in enumerate(spans)}
    for item in items:
        if isinstance(item, str):
            parts = filter(None, re.split(f"({_SIGN})", item))
            yield from (
                spans[ord(part) - FIRST_SIGN] if len(part) == 1 and ord(part) in signs else part for part in parts
            )
        elif re.search(_SIGN, raw := spelled(item.data)):
            yield replace(item, data=raw.translate(signs))
        else:
            yield item


def _escaped(text: str) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", text)
    return _ENTITIES.sub(lambda match: {"<": "&lt;", "&": "&amp;"}.get(match[0], f"&#{ord(match[0])};"), text)


def _spellings(items: Sequence[Item], must_escape: bool) -> Iterator[str]:
    """As it is; with its special characters escaped; and with HTML for emphasis, which can stand inside a word."""
    for escaped, elements in ((False, False), (True, False), (True, True))[must_escape:]:
        parts = []
        for item in items:
            if isinstance(item, str):
                parts.append(_escaped(item) if escaped else item)
            elif elements and item.name in _ELEMENTS:
                parts.append(f"<{'/' * (item.kind is Kind.CLOSE)}{_ELEMENTS[item.name]}>")
            else:
                parts.append(item.data)
        yield "".join(parts)
