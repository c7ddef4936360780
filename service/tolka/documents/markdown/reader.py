"""Only the text of paragraphs, headings, cells and titles is rewritten."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token

from tolka.documents.document import Decoded, Document, Original
from tolka.documents.edits import Edits
from tolka.documents.markdown import blocks
from tolka.documents.markdown.anchors import Anchors
from tolka.documents.markdown.front_matter import translate_front_matter
from tolka.documents.markdown.inlines import Inlines
from tolka.errors import InputError
from tolka.pipeline.passage import Item, has_letters

_LABEL = re.compile(r"\[[ xX]\] +|\[![A-Za-z]+\][+-]?\s*")  # A task's box, an alert.
_REFERENCE = re.compile(r"\]\[([^\[\]^][^\[\]]{0,200})\]")
_ATTRIBUTES = re.compile(r" *\{(?::|\s?[#.]|\s[\w-]+=|/\*)[^{}\n]{0,400}\}\Z")

_parser = cache(blocks.parser)


def read(original: Original) -> Document:
    original.check_marks(b"*_[<|`~{\n", weight=5)
    edits, mdx = Edits(original.decoded()), original.options.format == "mdx"
    text, cursor = edits.text, translate_front_matter(edits)
    starts = [*edits.line_starts, len(text) + 1][text.count("\n", 0, cursor) :]
    references: dict[str, Any] = {}
    tokens = _parser(mdx).parse(text[cursor:], references)
    for label in _REFERENCE.findall(text):  # A site may define them elsewhere.
        references.setdefault("references", {}).setdefault(normalizeReference(label), {"href": "", "title": ""})
    inlines, anchors, in_table = Inlines(references, mdx), Anchors(text, original.options.anchors), False
    for opener, token in pairwise([Token("", "", 0), *tokens]):
        if token.level >= blocks.MAX_NESTING - 1:
            raise InputError(f"it nests more than {blocks.MAX_NESTING} blocks")
        in_table = {"table_open": True, "table_close": False}.get(token.type, in_table)
        if token.type not in ("inline", "html_block", "title") or not token.map or not token.content.strip():
            continue
        content, is_heading = token.content.strip(), opener.type == "heading_open"
        anchor = anchors.kept(content) if is_heading else ""
        if in_table:
            start = text.index(raw := content.replace("|", r"\|"), max(cursor, starts[token.map[0]]))
            cursor, indent = start + len(raw), ""
        else:
            start, cursor, indent = _located(text, content.split("\n"), starts, token.map[0])
        end = cursor
        if token.type == "html_block":
            passage = inlines.html_passage(content)
            indent = indent if ">" in indent else " " * (start - starts[token.map[0]]) * bool(token.level)
        else:
            if label := _LABEL.match(content):
                start += len(label[0]) + len(indent) * label[0].count("\n")
                content = content[label.end() :]
            if attributes := _ATTRIBUTES.search(content, max(len(content) - 500, 0)) if is_heading else None:
                content, end = content[: attributes.start()], end - len(attributes[0])
            passage = inlines.passage(content, not (in_table or token.type == "title" or opener.markup.startswith("#")))
        if has_letters(passage.items):
            swaps = {"\n": "\n" + indent} | ({"|": r"\|"} if in_table else {'"': "'"} if token.type == "title" else {})
            edits.translate(
                start, end, replace(passage, key=(anchor,), write=partial(_in_place, passage.write, swaps, anchor))
            )
    return edits.document(partial(_verify, mdx, _kinds(tokens)))


def _located(text: str, rows: Sequence[str], starts: Sequence[int], line: int) -> tuple[int, int, str]:
    """Where a block's content starts and ends, and what stands before its second line."""
    places = []
    for row in rows:
        while (at := text.rfind(row.strip(), starts[line], starts[line + 1] - 1)) < 0:
            line += 1
        places.append((starts[line], at))
        line += 1
    return places[0][1], places[-1][1] + len(rows[-1].strip()), text[slice(*places[1])] if len(rows) > 1 else ""


def _in_place(write: Callable[[Sequence[Item]], str], swaps: dict[str, str], anchor: str, items: Sequence[Item]) -> str:
    return write(items).translate(str.maketrans(swaps)) + anchor


def _kinds(tokens: Sequence[Token]) -> list[str]:
    return [token.type.replace("title", "kept") for token in tokens]


def _verify(mdx: bool, kinds: list[str], text: str) -> None:
    start = translate_front_matter(Edits(Decoded(text)))
    tokens = _parser(mdx).parse(text[start:])
    if (found := _kinds(tokens)) != kinds:
        same = (token for token, one, other in zip(tokens, found, kinds, strict=False) if one != other)
        line = next((token.map[0] for token in same if token.map), 0) + text.count("\n", 0, start) + 1
        raise InputError(f"its blocks would change near line {line}")
