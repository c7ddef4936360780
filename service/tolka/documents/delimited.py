"""CSV and TSV, in the file's own dialect. Named columns get new ones at the end; with none, text cells are replaced."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import mode

import regex

from tolka.documents.encodings import BOM, marked_encoding
from tolka.documents.plain import MAX_LINE, TextFile
from tolka.documents.texts import cell_passage
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation

SAMPLE_LINES = 20  # That tell the separator.
SAMPLE_ROWS = 200  # That tell which columns are text.

_KEY = re.compile(
    r"(?i)(?:.*[ _-])?(?:id|uuid|sku|key|code|url|e-?mail|handle|slug|user(?:name)?|lang(?:uage)?|locale|author|"
    r"(?:first|last|full|sur)[ _-]?name|address|street)"
)
_PROSE = regex.compile(r"(?<![\w@./-])\p{L}[\p{Ll}\p{Lo}\p{M}]{2,}(?![\w@/]|[.-]\w)|\p{Han}|\p{Lu}{2,} \p{Lu}{2,}")
_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?!\s|[\d.,]+\s*$|$))")


@dataclass
class Row:
    cells: list[str]  # As they are written.
    ending: str
    number: int
    chosen: Sequence[int] = ()  # The cells that are passages.


@dataclass
class Delimited:
    """Rows wait in a queue between being read and being written, so the file is read once."""

    text: TextFile
    target: str
    delimiter: str
    _rows: deque[Row] = field(default_factory=deque)
    _header: list[str] = field(default_factory=list)
    _header_number: int = 1
    _start: str = ""  # What stands before the first row.

    def passages(self) -> Iterator[Passage]:
        self._rows.clear()
        rows, options = self._read(), self.text.options
        if not (sample := list(islice(rows, SAMPLE_ROWS))):
            return
        first = _header_row(sample, options.columns)
        self._header, self._header_number = [_value(cell).strip() for cell in sample[first].cells], first + 1
        chosen = self._named() if options.columns else self._with_text(sample[first + 1 :])
        self._rows += sample[: first + 1]
        for row in chain(sample[first + 1 :], rows):
            if len(row.cells) > len(self._header) and options.columns:
                raise InputError(f"{self.text.name}: row {row.number} has more cells than the header")
            row.chosen = [] if row.cells == [""] else chosen
            self._rows.append(row)
            for index in row.chosen:
                cell = _value(row.cells[index]) if index < len(row.cells) else ""
                yield cell_passage(cell, options.format, f"row {row.number}, {self._header[index]}")

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        for first in translations:
            while not (row := self._rows.popleft()).chosen:
                yield self._written(row, [])
            yield self._written(row, [each.text for each in (first, *islice(translations, len(row.chosen) - 1))])
        yield from (self._written(row, []) for row in self._rows)

    def text_bytes(self) -> int | None:
        return None

    def _read(self) -> Iterator[Row]:
        position = self.text.file.tell() if self.text.file.seekable() else None
        if position is not None:  # Without its mark, Excel would not read it as UTF-8.
            self._start = BOM * bool(marked_encoding(self.text.file.read(4)))
            self.text.file.seek(position)
        lines = self.text.lines()
        first = list(islice(lines, SAMPLE_LINES))
        bare = re.sub(r'"[^"]*"', "", "".join(first)).splitlines()
        if first and (stated := re.fullmatch(r"sep=(.)\s*", first[0])):
            self.delimiter, self._start = stated[1], self._start + first.pop(0)
        else:
            self.delimiter = max(self.delimiter + ",;\t|", key=lambda sign: _regularity(bare, sign))
        sign = re.escape(self.delimiter)
        cell, width = (
            re.compile(rf' *"(?:[^"]++|"")*+" *(?={sign}|\Z)|[^{sign}]*'),
            _regularity(bare, self.delimiter)[1],
        )
        for number, line in enumerate(rest := chain(first, lines), 1):
            parts, size = [line], len(line)
            # In TSV a quotation mark is often only that.
            is_open = _is_open(line, sign) and not (self.delimiter == "\t" and line.count("\t") == width)
            while is_open:
                if (line := next(rest, "")) == "" or (size := size + len(line)) > MAX_LINE:
                    raise InputError(f"{self.text.name}: row {number} has a quotation that does not end")
                parts.append(line)
                is_open = _is_open('"' + line, sign)
            record = "".join(parts)
            body, cells, position = record.rstrip("\r\n"), [], 0
            while position <= len(body):
                cells.append(found := cell.match(body, position)[0])  # type: ignore[index]
                position += len(found) + 1
            yield Row(cells, record[len(body) :], number)

    def _named(self) -> list[int]:
        for name in self.text.options.columns:
            if self._header.count(name) != 1 or f"{name}_{self.target}" in self._header:
                problem = (
                    f"it needs one column {name!r} and no {f'{name}_{self.target}'!r}, and has {self._header[:50]}"
                )
                raise InputError(f"{self.text.name}: {problem}")
        return [*map(self._header.index, self.text.options.columns)]

    def _with_text(self, sample: Sequence[Row]) -> list[int]:
        """Not keys, people's names, addresses, numbers or truth values."""
        chosen = []
        for index, name in enumerate(self._header):
            cells = [text for row in sample if index < len(row.cells) and (text := _value(row.cells[index]).strip())]
            texts = [text for text in cells if _PROSE.search(text) and text.lower() not in ("true", "false", "null")]
            chosen += [index] * (2 * len(texts) >= len(cells) and not _KEY.fullmatch(name))
        return chosen

    def _written(self, row: Row, texts: Sequence[str]) -> bytes:
        cells, columns = row.cells, self.text.options.columns
        if columns and row.cells != [""] and row.number >= self._header_number:
            cells = cells + [""] * (len(self._header) - len(cells))
            added = texts if row.number > self._header_number else [f"{name}_{self.target}" for name in columns]
            cells += [
                self._cell(text, cells[self._header.index(name)]) for name, text in zip(columns, added, strict=True)
            ]
        for index, text in zip(row.chosen, () if columns else texts, strict=False):
            if index < len(cells) and text != _value(cells[index]):
                cells[index] = self._cell(text, cells[index])
        return (self._start * (row.number == 1) + self.delimiter.join(cells) + row.ending).encode()

    def _cell(self, text: str, like: str) -> str:
        text = as_text(text)
        needs_quotes = re.search(rf'[\r\n{re.escape(self.delimiter)}]|^ *"', text) or (
            '"' in text and self.delimiter != "\t"
        )
        return '"' + text.replace('"', '""') + '"' if needs_quotes or _value(like) != like else text


def _regularity(lines: Sequence[str], sign: str) -> tuple[int, int]:
    """How many lines have it equally often, and how often that is. Nothing, if that is true of under half."""
    counts = Counter(line.count(sign) for line in lines if line.strip())
    best = max(((own, count) for count, own in counts.items() if count), default=(0, 0))
    return best if 2 * best[0] >= counts.total() and best[0] >= min(2, counts.total()) else (0, 0)


def _header_row(rows: Sequence[Row], names: Sequence[str]) -> int:
    """Past any title above the table: the first row with those names, or else with over half of its cells filled."""
    texts = [{_value(cell).strip() for cell in row.cells} - {""} for row in rows[:SAMPLE_LINES]]
    width = mode(len(row.cells) for row in rows if row.cells != [""]) if any(texts) else 0
    fits = (own.issuperset(names) if names else 2 * len(own) > width for own in texts)
    return next((index for index, is_header in enumerate(fits) if is_header), 0)


def as_text(cell: str) -> str:
    """After an apostrophe, if a spreadsheet would take it for a formula."""
    return "'" * bool(_FORMULA.match(cell)) + cell


def _is_open(line: str, sign: str) -> bool:
    """Whether it ends within a quoted cell."""
    cell = rf'(?: *"(?:[^"]++|"")*+"[^{sign}]*+|(?! *")[^{sign}]*+)'
    return '"' in line and not re.fullmatch(rf"{cell}(?:{sign}{cell})*+", line)


def _value(cell: str) -> str:
    match = re.fullmatch(r' *"((?:[^"]++|"")*+)" *', cell)
    return match[1].replace('""', '"') if match else cell
