"""How a language writes numbers, from CLDR."""

from contextlib import suppress
from functools import lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine


def reformatted(number: str, source: str, target: str) -> str | None:
    """With the target's separators, if it is a well-formed decimal in the source's."""
    from babel import Locale, UnknownLocaleError, numbers

    try:
        ours, theirs = (Locale.parse(language, sep="-") for language in (source, target))
        numbers.parse_decimal(number, ours, strict=True)
        symbols = (numbers.get_group_symbol, numbers.get_decimal_symbol)
        return number.translate({ord(symbol(ours)): symbol(theirs) for symbol in symbols})
    except (ValueError, ArithmeticError, UnknownLocaleError):
        return None


@lru_cache(1024)
def spellings(number: str, language: str) -> set[str]:
    """A whole number in words, case-folded: as a cardinal and an ordinal, in each gender and case."""
    found: set[str] = set()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
        with suppress(Exception):  # The rules of many languages lack a purpose, and their errors share no base.
            found |= set(_rules(language).format_number(int(number), purpose).text_by_ruleset.values())
    return {spelling.casefold().replace("\xad", "") for spelling in found}


@lru_cache(64)
def _rules(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language.partition("-")[0])
