"""A paragraph of Word, DrawingML or Excel, whose text is in runs that each have a look."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tolka.documents import xml
from tolka.documents.edits import Draft
from tolka.documents.xml import Node
from tolka.pipeline.passage import Item, Kind, Tag

Parts = tuple[str | Node, ...]  # A tag's data: XML as it is written, and elements that are copied.

NO_BREAK_HYPHEN = "\u2011"

_CONTAINERS = ("hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "sdtContent", "dir", "bdo")
_KINDS = dict.fromkeys(("tab", "br", "cr", "ptab", "oMathPara"), Kind.BREAK)
_KINDS |= dict.fromkeys(("oMath", "sym", "object", "fld", "fldSimple", "ruby", "m", "pgNum"), Kind.WORD)
_LANGUAGE = re.compile(r'<(?:\w+:)?lang\b[^<>]*/>| (?:lang|altLang)="[^"]*"')
_PROOFING = re.compile(r'<(?:\w+:)?(?:noProof|rFonts \w+:hint="\w+")\s*/>| (?:dirty|err|smtClean|noProof)="[^"]*"')
_EMPTY = re.compile(r"<([\w:]+)\s*(?:/>|>\s*</\1>)")
_HIDDEN = re.compile(r"<\w+:vanish\s*/>")


@dataclass(slots=True)
class Piece:
    """A text with its look, or else a tag. `parts` write it as it was. `field` is its role in one of Word's fields."""

    parts: Parts
    text: str = ""
    look: str = ""
    kind: Kind | None = None
    name: str = ""
    field: str = ""


class Paragraph:
    """The look that most of its text has needs no tag. Any other look is a pair of tags around its text."""

    def __init__(self, node: Node) -> None:
        self._prefix, self._looks = node.prefix, {"": ""}  # Run properties, by what shows of them.
        self._usual = ""
        self._is_word = node.prefix != "a:" and node.name == "p"
        self._is_bare = node.name != "p" and not node.find("r")  # A cell's text needs no run.
        content = [child for child in node.children if not _is_setting(child) and child.name != "rPh"]
        self.range = (content[0].start, content[-1].end) if content else (node.last, node.last)
        self.pieces = list(self._flatten(content))

    def _flatten(self, nodes: Iterable[Node]) -> Iterator[Piece]:
        for node in nodes:
            is_link = node.name == "fldSimple" and node.get("instr").split()[:1] == ["HYPERLINK"]
            if node.children and (node.name in _CONTAINERS or is_link):
                settings = [child for child in node.children if _is_setting(child)]
                yield Piece((node.opener, *settings), kind=Kind.OPEN, name=node.name)
                yield from self._flatten(child for child in node.children if not _is_setting(child))
                yield Piece((node.closer,), kind=Kind.CLOSE, name=node.name)
            elif node.name == "r" and node.prefix == self._prefix:
                yield from self._run(node)
            elif node.name == "t":
                yield Piece((node,), node.text)
            elif node.name != "proofErr":
                yield Piece((node,), kind=_KINDS.get(node.name, Kind.MARK))

    def _run(self, run: Node) -> Iterator[Piece]:
        properties = own.raw if (own := run.find("rPr")) else ""
        look = _PROOFING.sub("", kept := _LANGUAGE.sub("", properties))  # The language was the source's.
        look = "" if _EMPTY.fullmatch(look) else look
        self._looks.setdefault(look, kept)
        for child in run.children:
            if _is_setting(child) or child.name in ("softHyphen", "lastRenderedPageBreak"):
                continue
            parts = (run.opener + properties, child, run.closer)
            if child.name in ("t", "noBreakHyphen") and not _HIDDEN.search(look):
                yield Piece(parts, child.text if child.name == "t" else NO_BREAK_HYPHEN, look)
            else:
                field = child.get("fldCharType") or "instruction" * (child.name == "instrText")
                yield Piece(parts, child.text * bool(field), kind=_KINDS.get(child.name, Kind.MARK), field=field)

    def items(self) -> list[Item]:
        sizes = Counter[str]()
        for piece in self.pieces:
            sizes[piece.look] += 0 if piece.kind else len(piece.text)
        self._usual = current = "" if sizes[""] else max(sizes, key=sizes.__getitem__, default="")
        items: list[Item] = []
        for piece in [*self.pieces, Piece((), look=self._usual)]:
            look = current if piece.kind is Kind.MARK else self._usual if piece.kind else piece.look
            if look != current:
                items += [Tag(Kind.CLOSE, current, "look")] * (current != self._usual)
                items += [Tag(Kind.OPEN, look, "look")] * (look != self._usual)
                current = look
            items.append(Tag(piece.kind, piece.parts, piece.name) if piece.kind else piece.text)
        return items

    def written(self, items: Sequence[Item], draft: Draft) -> str:
        source = "".join(piece.text for piece in self.pieces if not piece.kind)
        keeps_together = NO_BREAK_HYPHEN in source and "-" not in source
        looks, parts = [self._usual], []
        for item in items:
            if isinstance(item, str):
                text = re.sub(r"(?<=\w)-(?=\w)", NO_BREAK_HYPHEN, item) if keeps_together else item
                parts.append(self.run(text, looks[-1]))
            elif item.name == "look":
                looks = [*looks, item.data] if item.kind is Kind.OPEN else looks[:-1] or looks
            else:
                parts += [each if isinstance(each, str) else draft.copy(each.start, each.end) for each in item.data]
        return "".join(parts)

    def run(self, text: str, look: str) -> str:
        prefix = self._prefix
        opener = f"<{prefix}t>" if prefix == "a:" else f'<{prefix}t xml:space="preserve">'
        text = xml.escaped(text)
        text = text.replace(NO_BREAK_HYPHEN, f"</{prefix}t><{prefix}noBreakHyphen/>{opener}") if self._is_word else text
        text = f"{opener}{text}</{prefix}t>"
        return text if self._is_bare else f"<{prefix}r>{self._looks[look]}{text}</{prefix}r>"


def _is_setting(node: Node) -> bool:
    """Or white space between elements."""
    return node.name.endswith("Pr") or node.name == xml.TEXT
