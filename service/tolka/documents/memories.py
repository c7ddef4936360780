"""Translation memories: TMX, PO, XLIFF, and TSV of sources and their translations."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tolka.documents import po, xliff
from tolka.documents.document import Original, Unit
from tolka.documents.encodings import lines
from tolka.documents.files import naming
from tolka.documents.formats import FORMAT_OF
from tolka.documents.options import FileOptions
from tolka.documents.plain import MAX_LINE
from tolka.errors import InputError
from tolka.pipeline.detection import AUTO
from tolka.pipeline.memory import TAG, sign
from tolka.pipeline.passage import Item, Kind, Tag
from tolka_models.languages import is_language

MAX_BYTES = 1_000_000_000

_OPTIONS = FileOptions(max_marks=MAX_BYTES, spelling="a byte-order mark, or save it as UTF-8")
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_TMX_KINDS = {"bpt": Kind.OPEN, "ept": Kind.CLOSE, "it": Kind.MARK}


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
        if (format := FORMAT_OF.get(suffix)) not in ("po", "xliff"):
            raise InputError("a memory's name must end in .tmx, .po, .xlf, .xliff or .tsv")
        original = Original(path.read_bytes(), AUTO, "", _OPTIONS)
        if format == "po":
            return [Entries(*po.approved(original))]
        return [Entries(source, target, [*_spelled(units)]) for source, target, units in xliff.translated(original)]


def _spelled(units: Sequence[Unit]) -> Iterator[tuple[str, str]]:
    def identified(items: Sequence[Item]) -> list[str | tuple[Kind, str]]:
        return [(item.kind, getattr(item.data, "raw", item.data)) if isinstance(item, Tag) else item for item in items]

    return (
        _with_signs(identified(each.source.items), identified(each.target.items)) for each in units if each.approved
    )


def _with_signs(*sides: Sequence[str | tuple[Kind, str]]) -> tuple[str, str]:
    """Tags, each given as its kind and what identifies it, get the numbers that they have in the source."""
    places: dict[tuple[Kind, str], list[int]] = {}
    for index, tag in enumerate(item for item in sides[0] if not isinstance(item, str)):
        places.setdefault(tag, []).append(index)

    def spelled(items: Sequence[str | tuple[Kind, str]]) -> str:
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


def _tmx(path: Path) -> list[Entries]:
    found: dict[tuple[str, str], list[tuple[str, str]]] = {}
    with path.open("rb") as file:
        if b"<!ENTITY" in file.read(2**16).replace(b"\0", b""):
            raise InputError("it uses XML entities of its own, which are not read")
        file.seek(0)
        try:
            for _, element in ElementTree.iterparse(file):
                if element.tag == "tu" or element.tag.endswith("}tu"):
                    _add_unit(element, found)
                    element.clear()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"its XML is not valid: {error}") from None
    if element.tag.rpartition("}")[2] != "tmx":
        raise InputError("it is not TMX")
    return [Entries(*languages, pairs, reversible=True) for languages, pairs in found.items()]


def _add_unit(unit: ElementTree.Element, found: dict[tuple[str, str], list[tuple[str, str]]]) -> None:
    """From its first language into each other."""
    own = [
        (each.get(_LANGUAGE) or each.get("lang", ""), each[-1]) for each in unit if len(each) and each.tag[-3:] == "tuv"
    ]
    for language, segment in own[1:]:
        first = own[0][1]
        pair = _with_signs(_items(first), _items(segment)) if len(first) or len(segment) else (first.text, segment.text)
        if pair[0] and pair[1]:
            found.setdefault((own[0][0], language), []).append(pair)  # type: ignore[arg-type]


def _items(segment: ElementTree.Element) -> list[str | tuple[Kind, str]]:
    items: list[str | tuple[Kind, str]] = [segment.text or ""]
    for child in segment:
        name = child.tag.rpartition("}")[2]
        own = _items(child) if name == "hi" else [(_TMX_KINDS.get(name, Kind.WORD), child.get("x") or child.text or "")]
        items += [*own, child.tail or ""]
    return items


def reversed_pairs(pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Tags are numbered again, in the order of the new source."""
    for source, target in pairs:
        own = TAG.findall(target)
        signs = {ord(old): sign(index, Kind(ord(old) % 8)) for index, old in enumerate(own)}
        yield (target.translate(signs), source.translate(signs)) if signs else (target, source)
