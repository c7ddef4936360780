"""How a language writes numbers, from CLDR."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import regex
from unicode_rbnf import FormatPurpose, RbnfEngine

from tolka.languages.cldr import base_of, locale_of

YEARS_AHEAD = {"th": 543, "lo": 543}  # Of the Buddhist era.

_SEPARATOR = regex.compile(r"\D")
_GROUPS = regex.compile(r"[1-9]\d{0,2}(?:(\D)\d{2}(?=\D))?(?:(\D)\d{2}(?=\D))*(?:(\D)\d{3})+")  # India has twos.
_ENGLISH_MAGNITUDES = {"k": 3, "m": 6, "mn": 6, "bn": 9, "tn": 12, "lakh": 5, "crore": 7}  # CLDR lacks these.


@lru_cache(256)
def separators(language: str) -> tuple[str, str]:
    """That of groups, and the decimal one."""
    symbols = locale.number_symbols["latn"] if (locale := locale_of(language)) else {}
    return symbols.get("group", ","), symbols.get("decimal", ".")


def digits_of(numeral: str) -> str:
    return _SEPARATOR.sub("", numeral)


def readings(numeral: str, language: str) -> list[tuple[str, str]]:
    """Its whole part and its fraction, in each way that it is well formed: the language's own way first."""
    marks, found = _SEPARATOR.findall(numeral), []
    if not marks or (_GROUPS.fullmatch(numeral) and len(set(marks)) == 1):
        found.append((digits_of(numeral), ""))
    if marks and marks[-1] in ".," and marks.count(marks[-1]) == 1:
        whole, _, fraction = numeral.rpartition(marks[-1])
        if len(marks) == 1 or (_GROUPS.fullmatch(whole) and len(set(marks)) == 2):
            found.insert(marks[-1] != separators(language)[1], (digits_of(whole), fraction))
    return found


def formatted(whole: str, fraction: str, language: str, grouped: bool = True) -> str:
    group, decimal = separators(language)
    return (f"{int(whole):,}".replace(",", group) if grouped else whole) + (decimal + fraction if fraction else "")


def compact(value: Decimal, language: str) -> str:
    """As in 2.7 billion."""
    from babel.numbers import format_compact_decimal

    return format_compact_decimal(value, format_type="long", locale=locale_of(language) or "en", fraction_digits=12)


def magnitudes(language: str) -> Iterator[tuple[str, int]]:
    """Words such as million, as patterns with {0} for the number, each with its power of ten."""
    for code in dict.fromkeys([language, "en"]):
        lengths: Any = locale.compact_decimal_formats if (locale := locale_of(code)) else {}
        for length in lengths.values():
            for size, pattern in (entry for form in length.values() for entry in form.items()):
                if zeros := regex.search("0+", text := pattern.pattern.partition(";")[0].replace("'", "")):
                    yield text.replace(zeros[0], "{0}"), len(size) - len(zeros[0])
    yield from (("{0}" + word, 3) for word in spellings(1000, language) if " " not in word)
    yield from (("{0}" + word, power) for word, power in _ENGLISH_MAGNITUDES.items())
    yield from (("{0}" + word, power) for word, power in zip("百千백천", (2, 3, 2, 3), strict=True))


def percent_comes_first(language: str) -> bool:
    return (locale := locale_of(language)) is not None and locale.percent_formats[None].pattern.startswith("%")


@lru_cache(4096)
def spellings(number: int, language: str) -> set[str]:
    """In words, case-folded: as a cardinal and an ordinal, in each gender and case. Empty if CLDR has no rules."""
    found: set[str] = set()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
        with suppress(Exception):  # The rules of many languages lack a purpose, and their errors share no base.
            found |= set(_rules(language).format_number(number, purpose).text_by_ruleset.values())
    return {spelling.casefold().replace("\xad", "") for spelling in found if not regex.search(r"\d", spelling)}


@lru_cache(64)
def _rules(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(base_of(language))


@lru_cache(256)
def calendar_words(language: str) -> dict[int | str, set[str]]:
    """The names of each month by its number, and of the day's halves under `am` and `pm`, case-folded."""
    found = defaultdict[int | str, set[str]](set, {"am": {"am", "a.m"}, "pm": {"pm", "p.m"}})
    if locale := locale_of(language):
        for key, name in _names(locale.months, ["wide"]):
            found[key].add(name.casefold())
        for key, name in _names(locale.day_periods, ["wide", "abbreviated"]):
            found["am" if key.startswith(("am", "morning")) else "pm"].add(name.casefold())
    return found


def _names(contexts: Any, widths: Iterable[str]) -> Iterator[tuple[Any, str]]:
    for context in ("format", "stand-alone"):
        for width in widths:
            yield from contexts.get(context, {}).get(width, {}).items()
