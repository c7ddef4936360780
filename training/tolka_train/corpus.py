"""Parallel text on disk, read as a stream."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from tolka.errors import InputError
from tolka_models.tokenizer import Pair

_QUOTED = re.compile(r'"(?:[^"]|"")*"')


@dataclass(frozen=True)
class Corpus:
    """Two aligned files, or one file of `source<TAB>target` lines, or one `untranslated` file."""

    pair: Pair
    files: tuple[Path, ...]
    untranslated: bool = False

    @property
    def name(self) -> str:
        return self.files[-1].name

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Every pair of lines, stripped. Empty ones are included."""
        if self.untranslated:
            return ((line.strip(), "") for line in _lines(self.files[0]))
        return self._aligned() if len(self.files) == 2 else self._tabbed()

    def count(self) -> int:
        """The number of lines, which checks them all."""
        lines = sum(1 for _ in self)
        if not lines:
            raise InputError(f"{self.files[-1]} is empty")
        return lines

    def spread(self, lines: int | None) -> Iterator[tuple[str, str]]:
        """All pairs, or at most `lines` of them, evenly spread."""
        total = self.count()
        return islice(self, 0, None, -(-total // (lines or total)))

    def _aligned(self) -> Iterator[tuple[str, str]]:
        for number, (source, target) in enumerate(zip_longest(*map(_lines, self.files)), 1):
            if source is not None and target is not None:
                yield source.strip(), target.strip()
            elif (source or target or "").strip():  # Blank lines at the end of one file do no harm.
                short, long = self.files if source is None else self.files[::-1]
                raise InputError(f"{short} ends after line {number - 1}, but {long} has a line {number}")

    def _tabbed(self) -> Iterator[tuple[str, str]]:
        for number, line in enumerate(_lines(self.files[0]), 1):
            columns = [column.strip() for column in line.split("\t")] if line.strip() else ["", ""]
            if len(columns) < 2 or any(columns[2:]):
                raise InputError(f"{self.files[0]}: line {number} has {len(columns)} tab-separated columns, not 2")
            yield _unquoted(columns[0], columns[1])


def find_corpora(prefixes: Sequence[str], pairs: Sequence[Pair], untranslated: bool = False) -> list[Corpus]:
    """For each prefix, the files PREFIX.en and PREFIX.de of any of `pairs`, or PREFIX.tsv. Each may end in .gz.

    With `untranslated`, PREFIX.en alone will do.
    """
    return [corpus for prefix in prefixes for corpus in _find(prefix, pairs, untranslated)]


def _find(prefix: str, pairs: Sequence[Pair], untranslated: bool) -> list[Corpus]:
    def existing(name: str) -> Path | None:
        return next((path for path in (Path(name), Path(name + ".gz")) if path.is_file()), None)

    found, alone = [], []
    for pair in pairs:
        source, target = existing(f"{prefix}.{pair.source}"), existing(f"{prefix}.{pair.target}")
        if source and target:
            found.append(Corpus(pair, (source, target)))
        elif source and untranslated:
            alone.append(Corpus(pair, (source,), untranslated))
    if found or alone:
        return found or alone
    if table := existing(f"{prefix}.tsv") or existing(prefix):
        named = [pair for pair in pairs if len(pairs) == 1 or f"{pair.source}-{pair.target}" in table.name]
        if len(named) != 1:
            raise InputError(f"{table}: the model has several pairs, so put one, such as en-de, in the file's name")
        return [Corpus(named[0], (table,))]
    expected = ", ".join(f"{prefix}.{pair.source} with {prefix}.{pair.target}" for pair in pairs)
    raise InputError(f"No corpus at {prefix}: expected {expected}, or {prefix}.tsv (each may end in .gz)")


def _unquoted(source: str, target: str) -> tuple[str, str]:
    """Undo a spreadsheet's quoting. Quotes around one side alone, with no doubled one inside, are text."""
    both = _QUOTED.fullmatch(source) and _QUOTED.fullmatch(target)
    source, target = (
        text[1:-1].replace('""', '"').strip() if _QUOTED.fullmatch(text) and (both or '""' in text) else text
        for text in (source, target)
    )
    return source, target


def _lines(path: Path) -> Iterator[str]:
    """Split on line feeds alone: other line separators occur inside real sentences."""
    number = 0
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if b"\0" in line:
                    raise InputError(f"{path}: line {number} is not UTF-8 text (it has a NUL byte)")
                if b"\r" in line.strip() and not line.endswith(b"\n"):
                    raise InputError(f"{path}: line {number} has a carriage return inside; end lines with LF or CRLF")
                yield line.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: line {number} is not UTF-8 text ({error.reason})") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged after line {number}: {error}") from None
