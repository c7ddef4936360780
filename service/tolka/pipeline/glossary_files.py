"""A glossary's terms, from a file or from rows of cells."""

import csv
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import regex

from tolka.errors import InputError, naming
from tolka.pipeline.glossary import MAX_TERM, is_term

log = logging.getLogger("tolka")


def terms_of(rows: Iterable[tuple[int, Sequence[str]]]) -> dict[str, str]:
    """From the cells of numbered lines."""
    terms: dict[str, str] = {}
    for number, row in rows:
        if not any(cells := [cell.strip() for cell in row]):
            continue
        if len(cells) < 2 or any(cells[2:]) or not all(map(is_term, cells[:2])):
            raise InputError(f"line {number} is not a term, a tab and its translation, of up to {MAX_TERM} characters")
        if terms.setdefault(cells[0], cells[1]) != cells[1]:
            raise InputError(f"line {number} gives {cells[0]!r} a second translation")
    return terms


def read_terms(path: Path) -> dict[str, str]:
    """A UTF-8 file of `term<TAB>translation` lines, quoted as a spreadsheet quotes them. A term alone stays."""

    def paired(row: list[str]) -> list[str]:
        is_alone = row and not "".join(row[1:]).strip() and not regex.search(r"\S[,;]\S", row[0])  # Unlike CSV.
        return row[:1] * 2 if is_alone else row

    try:
        with naming(path), path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, delimiter="\t", strict=True)
            terms = terms_of((rows.line_num, paired(row)) for row in rows)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except csv.Error as error:
        raise InputError(f"{path}: line {rows.line_num}: {error}") from None
    if not terms:
        log.warning("Warning: the glossary %s has no terms", path)
    return terms
