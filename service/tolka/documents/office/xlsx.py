"""Excel workbooks: text cells, comments and drawings. A text that a formula names stays, or the formula would break."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tolka.documents import xml
from tolka.documents.document import Document, Original
from tolka.documents.office.archive import Archive
from tolka.documents.office.ooxml import DRAWINGS, read_paragraphs, translate_paragraph
from tolka.documents.office.runs import Paragraph
from tolka.pipeline.passage import Ends, plain
from tolka.pipeline.request import Translation

_SHEETS, _TABLES = r"xl/worksheets/[^/]+\.xml", r"xl/tables/[^/]+\.xml"
_FORMULA = re.compile(rb"<(?:\w+:)?(?:f|formula\d?|definedName|calculatedColumnFormula)(?: [^<>]*)?>([^<]+)")
_NAMED = re.compile(r'"([^"]+)"|\[@?([^\[\]]+)\]')
_PIVOT_FIELD = re.compile(rb'<(?:\w+:)?(?:cacheField name|s v|filter val)="([^"]+)"')


def read(original: Original) -> Document:
    archive = Archive(original, "an Excel workbook", r"xl/workbook\.xml")
    workbook, inline = _Workbook(), []
    for name in archive.names(rf"{_SHEETS}|{_TABLES}|xl/workbook\.xml|xl/pivotCache/pivotCacheDefinition\d*\.xml"):
        workbook.note_names(data := archive.zip.read(name))
        inline += [name] * (b'"inlineStr"' in data)
    archive.read(
        {r"xl/(sharedStrings|comments\d*|comments/[^/]+)\.xml": workbook.read_texts, DRAWINGS: read_paragraphs}
    )
    archive.add(dict.fromkeys(inline, workbook.read_texts))
    archive.read({_TABLES: workbook.read_table})  # Last, so that it is written after its headers' cells.
    kept = sorted(workbook.kept)
    warning = (
        f"{len(kept)} texts are kept because formulas or pivot tables name them, such as “{''.join(kept[:1])[:40]}”"
    )
    return replace(archive.document(), warnings=[warning] * bool(kept))


class _Workbook:
    """A table's columns must have the names that its header's cells have, and no two alike."""

    def __init__(self) -> None:
        self.kept: set[str] = set()
        self._named: set[str] = set()
        self._columns: set[str] = set()
        self._renamed: dict[str, str] = {}

    def note_names(self, data: bytes) -> None:
        for formula in set(_FORMULA.findall(data)):
            for match in _NAMED.finditer(html.unescape(formula.decode(errors="replace"))):
                name = (match[1] or match[2]).casefold()
                self._named |= {name, name.strip("*<>="), *map(str.strip, name.split(","))}
        self._named |= {html.unescape(name.decode(errors="replace")).casefold() for name in _PIVOT_FIELD.findall(data)}

    def read_texts(self, original: Original) -> Document:
        edits, root = xml.read(original)
        for number, node in enumerate(root.all("si", "is", "text"), 1):
            paragraph = Paragraph(node)
            text = "".join(piece.text for piece in paragraph.pieces)
            if text.casefold() in self._named and any(map(str.isalpha, text)):
                self.kept.add(text)
            elif not re.search(r"_x[0-9A-F]{4}_", text.replace("_x000D_", "")):
                for piece in paragraph.pieces:
                    piece.text = piece.text.replace("_x000D_", "")
                translate_paragraph(edits, paragraph, f"text {number}")
        edits.passages[:] = [replace(passage, ends=Ends.LINES | Ends.STOPS) for passage in edits.passages]
        document = xml.document(edits)
        return replace(document, write=partial(self._write_texts, document))

    def _write_texts(self, document: Document, translations: Sequence[Translation]) -> bytes:
        chosen, taken = [], {name.casefold() for name in (*self._columns, *self._renamed.values())}
        for passage, translation in zip(document.passages, translations, strict=True):
            old, new = plain(passage.items), plain(translation.items)
            if old in self._columns and old not in self._renamed:
                self._renamed[old] = old if new.casefold() in taken or "\n" in old else new
                taken.add(new.casefold())
            is_left = self._renamed.get(old, new) != new
            chosen.append(replace(translation, items=[self._renamed[old]]) if is_left else translation)
        return document.write(chosen)

    def read_table(self, original: Original) -> Document:
        edits, root = xml.read(original)
        for node in root.all("tableColumn"):
            self._columns.add(node.get("name").replace("_x000a_", "\n"))
            edits.replace(node.start, node.first, partial(self._column, node))
        return xml.document(edits)

    def _column(self, node: xml.Node, _: object) -> str | None:
        name = self._renamed.get(node.get("name"))
        return xml.with_attribute(node.opener, "name", name) if name else None
