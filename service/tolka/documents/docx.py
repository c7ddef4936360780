"""Word documents: every paragraph of the body, headers, footers, notes and comments is rebuilt from its runs."""

import io
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

from lxml import etree

from tolka.documents import xml
from tolka.documents.document import MAX_TEXT_BYTES, Document, Original
from tolka.documents.xml import Element
from tolka.errors import InputError
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag
from tolka.pipeline.request import Translation

MAX_UNZIPPED_BYTES = 500_000_000
MAX_MEMBERS = 10_000

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_CONTAINERS = ("hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "sdtContent", "fldSimple", "dir", "bdo")
_KINDS = dict.fromkeys(("tab", "br", "cr", "ptab"), Kind.BREAK) | dict.fromkeys(("oMath", "sym", "object"), Kind.WORD)
_PROOFING = ("lang", "noProof")  # Properties that do not show.
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


@dataclass(frozen=True)
class KeptElement:
    """An element that is moved as it is. One that stood in a run has `in_run`, and that run's properties."""

    element: Element
    in_run: bool = False
    properties: Element | None = None


def read(original: Original) -> Document:
    try:
        archive = zipfile.ZipFile(io.BytesIO(original.data))
        members = archive.infolist()  # zipfile reads no more than the sizes that they state.
        parts = [member for member in members if _PARTS.fullmatch(member.filename)]
        if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNZIPPED_BYTES:
            raise InputError(f"unzipped, it has more than {MAX_MEMBERS} files or {MAX_UNZIPPED_BYTES} bytes")
        if sum(member.file_size for member in parts) > MAX_TEXT_BYTES:
            raise InputError(f"unzipped, its text has more than {MAX_TEXT_BYTES} bytes")
        if not any(part.filename.startswith("word/document") for part in parts) or archive.testzip():
            raise zipfile.BadZipFile("a part is missing or corrupt")
        texts = {part.filename: archive.read(part) for part in parts}
        original.check_marks(b"<", parts=texts.values())
        roots = {name: xml.parse(text) for name, text in texts.items()}
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"it is not a Word document, or is damaged or encrypted: {error}") from None
    paragraphs = [Paragraph(element) for root in roots.values() for element in _with_text(root)]

    def write(translations: Sequence[Translation]) -> bytes:
        for paragraph, translation in zip(paragraphs, translations, strict=True):
            paragraph.rebuild(translation.items)
        with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
            for member in members:
                with new.open(member.filename, "w") as target, archive.open(member) as source:
                    root = roots.get(member.filename)
                    shutil.copyfileobj(source if root is None else io.BytesIO(xml.serialized(root)), target)
        return output.getvalue()

    return Document([Passage(paragraph.items, Ends.STOPS) for paragraph in paragraphs], write)


def _with_text(root: Element) -> Iterator[Element]:
    """The paragraphs that have text. The others stay as they are."""
    paragraph, text = (f"{{{etree.QName(root).namespace}}}{name}" for name in "pt")
    for element in root.iter(paragraph):
        if len(element) and any(each.text for each in element.iter(text)):
            yield element


class Paragraph:
    """The look that most of its text has needs no tag. Any other look is a pair of tags around its text."""

    def __init__(self, element: Element) -> None:
        self._element = element
        self._namespace = element.tag.removesuffix("p")
        self._looks: dict[bytes, Element | None] = {}  # Run properties, by what shows of them.
        stream = list(_fields(self._flatten(element)))
        sizes: Counter[bytes] = Counter()
        for entry in stream:
            if isinstance(entry, tuple):
                sizes[entry[1]] += len(entry[0])
        self._usual = b"" if sizes[b""] else max(sizes, key=sizes.__getitem__, default=b"")
        self.items = list(self._with_looks(stream))

    def _flatten(self, parent: Element) -> Iterator[Tag | tuple[str, bytes]]:
        """Tags, and texts with their look."""
        for child in parent:
            name = xml.name(child)
            if name in _CONTAINERS:
                yield from (
                    Tag(Kind.OPEN, child, "container"),
                    *self._flatten(child),
                    Tag(Kind.CLOSE, child, "container"),
                )
            elif child.tag == self._namespace + "r":
                yield from self._run(child)
            elif not name.endswith("Pr") and name != "proofErr":
                yield Tag(_KINDS.get(name, Kind.MARK), [KeptElement(child)])

    def _run(self, run: Element) -> Iterator[Tag | tuple[str, bytes]]:
        properties = run.find(self._namespace + "rPr")
        shown = (each for each in (() if properties is None else properties) if xml.name(each) not in _PROOFING)
        look = b"".join(etree.tostring(each, method="c14n", exclusive=True) for each in shown if xml.name(each))
        self._looks.setdefault(look, properties)
        for child in run:
            name = xml.name(child)
            if name in ("t", "noBreakHyphen"):
                yield child.text or "" if name == "t" else "-", look
            elif name not in ("rPr", "softHyphen", "lastRenderedPageBreak"):
                field = child.get(self._namespace + "fldCharType", "")
                yield Tag(_KINDS.get(name, Kind.MARK), [KeptElement(child, True, properties)], field)

    def _with_looks(self, stream: Sequence[Tag | tuple[str, bytes]]) -> Iterator[Item]:
        current = self._usual
        for entry in [*stream, ("", self._usual)]:
            look = entry[1] if isinstance(entry, tuple) else current if entry.kind is Kind.MARK else self._usual
            if look != current:
                yield from [Tag(Kind.CLOSE, current, "look")] * (current != self._usual)
                yield from [Tag(Kind.OPEN, look, "look")] * (look != self._usual)
                current = look
            yield entry[0] if isinstance(entry, tuple) else entry

    def rebuild(self, items: Sequence[Item]) -> None:
        parents, looks = [_emptied(self._element)], [self._usual]
        last: Element | None = None  # The text that more text would continue.
        for item in items:
            if isinstance(item, str):
                if last is None:
                    last = etree.SubElement(
                        self._new_run(parents[-1], self._looks.get(looks[-1])), self._namespace + "t"
                    )
                    last.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
                xml.append_text(last, item)
                continue
            last = None
            if item.name == "look":
                looks = [*looks, item.data] if item.kind is Kind.OPEN else looks[:-1]
            elif item.name == "container" and item.kind is Kind.OPEN:
                parents[-1].append(item.data)
                parents.append(_emptied(item.data))
            elif item.name == "container":
                parents.pop()
            else:
                for kept in item.data:
                    (self._new_run(parents[-1], kept.properties) if kept.in_run else parents[-1]).append(kept.element)

    def _new_run(self, parent: Element, properties: Element | None) -> Element:
        """Without its language, which was the source's."""
        run = etree.SubElement(parent, self._namespace + "r")
        if properties is not None:
            run.append(copy := deepcopy(properties))
            copy[:] = [each for each in copy if xml.name(each) != "lang"]
        return run


def _emptied(element: Element) -> Element:
    element[:] = [child for child in element if xml.name(child).endswith("Pr")]
    return element


def _fields(stream: Iterator[Tag | tuple[str, bytes]]) -> Iterator[Tag | tuple[str, bytes]]:
    """Make one tag of a field's instruction: it opens the field's result, or with no result stands for a word."""
    instruction: list[KeptElement] = []
    depth = 0  # Of fields within the instruction.
    for entry in stream:
        if isinstance(entry, tuple) or entry.name == "container" or not (depth or entry.name):
            yield from [Tag(Kind.BREAK, instruction)] * bool(instruction)
            instruction, depth = [], 0
            yield entry
        elif not depth and entry.name != "begin":
            yield Tag(Kind.CLOSE if entry.name == "end" else Kind.BREAK, entry.data, "field")
        else:
            instruction += entry.data
            opens = entry.name == "separate" and depth == 1
            depth += {"begin": 1, "end": -1}.get(entry.name, 0) - opens
            if not depth:
                yield Tag(Kind.OPEN if opens else Kind.WORD, instruction, "field")
                instruction = []
    yield from [Tag(Kind.BREAK, instruction)] * bool(instruction)
