"""Translation memories: TMX, PO, XLIFF, and TSV of sources and their translations."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tolka.documents import po, xliff
from tolka.documents.document import Original
from tolka.documents.encodings import lines
from tolka.documents.formats import FORMAT_OF
from tolka.documents.options import FileOptions
from tolka.documents.plain import MAX_LINE
from tolka.errors import InputError, naming
from tolka.pipeline.detection import AUTO
from tolka.pipeline.memory import TAG, sign
from tolka.pipeline.passage import Kind, Tag
from tolka_models.languages import is_language

MAX_BYTES = 1_000_000_000

_OPTIONS = FileOptions(max_marks=MAX_BYTES, spelling="a byte-order mark, or save it as UTF-8")
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_TMX_KINDS = {"bpt": Kind.OPEN, "ept": Kind.CLOSE, "it": Kind.MARK}

Parts = list[str | tuple[Kind, str]]


@dataclass(frozen=True)
class Entries:
    """Sources with their translations. A language that the file does not state is empty."""

    source: str
    target: str
    pairs: Sequence[tuple[str, str]]
    reversible: bool = False


def read_memory(path: Path) -> list[Entries]:
    """Only what is approved: nothing that is fuzzy, or marked as needing review."""
    suffix = path.suffix.lower()
    with naming(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it has more than {MAX_BYTES} bytes")
        if suffix == ".tmx":
            return _tmx(path)
        if suffix in (".tsv", ".txt", ".tab"):
            return [_tsv(path)]
        if FORMAT_OF.get(suffix) == "xliff":
            return _xliff(path)
        if FORMAT_OF.get(suffix) != "po":
            raise InputError("a memory's name must end in .tmx, .po, .xlf, .xliff or .tsv")
        return [Entries(*po.approved(Original(path.read_bytes(), AUTO, "", _OPTIONS)))]


def _with_signs(*sides: Parts) -> tuple[str, str]:
    """Tags, each given as its kind and what identifies it, get the numbers that they have in the source."""
    places: dict[tuple[Kind, str], list[int]] = {}
    for index, tag in enumerate(item for item in sides[0] if not isinstance(item, str)):
        places.setdefault(tag, []).append(index)

    def spelled(items: Parts) -> str:
        free = {tag: iter(own) for tag, own in places.items()}
        return "".join(
            each if isinstance(each, str) else sign(next(free.get(each, iter(())), 0), each[0]) for each in items
        )

    return spelled(sides[0]), spelled(sides[1])


def _tsv(path: Path) -> Entries:
    """A first row of two language codes is a header."""
    with path.open("rb") as file:
        text = "".join(lines(file, None, _OPTIONS, MAX_LINE))
    pairs = []
    rows = csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True, quoting=_quoting(text))
    for row in rows:
        if any(row) and (len(row) < 2 or any(row[2:])):
            raise InputError(f"line {rows.line_num} is not a text, a tab and its translation")
        if len(row) > 1 and row[0].strip() and row[1].strip():
            pairs.append((row[0], row[1]))
    if pairs and all(re.fullmatch(r"[a-z]{2}(?:[-_]\w+)?", code) and is_language(code) for code in pairs[0]):
        return Entries(*pairs[0], pairs[1:])
    return Entries("", "", pairs)


def _quoting(text: str) -> Literal[0, 3]:
    """A spreadsheet quotes a cell only for a quotation mark, a tab or a line break in it, or it quotes them all."""
    cells = re.findall(r'(?:^|(?<=[\t\n\r]))"((?:[^"]++|"")*+)("(?![^\t\r\n]))?', text) if '"' in text else []
    is_needed = (text.startswith('"') and '"\t"' in text) or any(re.search('["\t\r\n]', cell) for cell, _ in cells)
    return csv.QUOTE_MINIMAL if is_needed and all(end for _, end in cells) else csv.QUOTE_NONE


def _elements(path: Path, root: str, *names: str) -> Iterator[ElementTree.Element]:
    """Those of these names, as each ends, without namespaces. Each is then dropped, so memory stays small."""
    with path.open("rb") as file:
        if b"<!ENTITY" in file.read(2**16).replace(b"\0", b""):
            raise InputError("it uses XML entities of its own, which are not read")
        file.seek(0)
        try:
            for _, element in ElementTree.iterparse(file):
                element.tag = element.tag.rpartition("}")[2]
                if element.tag in names:
                    yield element
                    element.clear()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"its XML is not valid: {error}") from None
    if element.tag != root:
        raise InputError(f"it is not {root.upper()}")


def _xliff(path: Path) -> list[Entries]:
    """In version 1 each file states its languages, and in version 2 the root does."""
    found, pairs = [], list[tuple[str, str]]()
    for each in _elements(path, "xliff", "trans-unit", "segment", "file", "xliff"):
        source, target = each.find("seg-source"), each.find("target")
        source = each.find("source") if source is None else source
        if source is not None and target is not None and xliff.is_approved(each, target):
            pair = _pair(source, target, _xliff_items)
            pairs += [pair] if pair[0] and pair[1].strip() else []
        elif each.tag == "xliff" or "source-language" in each.attrib:
            names = ("srcLang", "trgLang") if each.tag == "xliff" else ("source-language", "target-language")
            found.append(Entries(each.get(names[0], ""), each.get(names[1], ""), pairs))
            pairs = []
    return found


def _xliff_items(text: ElementTree.Element) -> Parts:
    items = xliff.items_of(ElementTree.tostring(text, "unicode"))
    return [(item.kind, getattr(item.data, "raw", item.data)) if isinstance(item, Tag) else item for item in items]


def _pair(
    source: ElementTree.Element, target: ElementTree.Element, parts: Callable[[ElementTree.Element], Parts]
) -> tuple[str, str]:
    has_tags = len(source) or len(target)
    return _with_signs(parts(source), parts(target)) if has_tags else (source.text or "", target.text or "")


def _tmx(path: Path) -> list[Entries]:
    found: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for unit in _elements(path, "tmx", "tu"):
        _add_unit(unit, found)
    return [Entries(*languages, pairs, reversible=True) for languages, pairs in found.items()]


def _add_unit(unit: ElementTree.Element, found: dict[tuple[str, str], list[tuple[str, str]]]) -> None:
    """From its first language into each other."""
    own = [(each.get(_LANGUAGE) or each.get("lang", ""), each[-1]) for each in unit if len(each) and each.tag == "tuv"]
    for language, segment in own[1:]:
        if all(pair := _pair(own[0][1], segment, _tmx_items)):
            found.setdefault((own[0][0], language), []).append(pair)


def _tmx_items(segment: ElementTree.Element) -> Parts:
    items: Parts = [segment.text or ""]
    for child in segment:
        tag = _TMX_KINDS.get(child.tag, Kind.WORD), child.get("x") or child.text or ""
        items += [*(_tmx_items(child) if child.tag == "hi" else [tag]), child.tail or ""]
    return items


def reversed_pairs(pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Tags are numbered again, in the order of the new source."""
    for source, target in pairs:
        own = TAG.findall(target)
        signs = {ord(old): sign(index, Kind(ord(old) % 8)) for index, old in enumerate(own)}
        yield (target.translate(signs), source.translate(signs)) if signs else (target, source)
