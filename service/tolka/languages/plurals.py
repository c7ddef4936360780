"""A language's plural categories, from CLDR."""

from collections.abc import Callable
from functools import lru_cache

from tolka.languages.cldr import locale_of

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
COUNTS = (*range(1, 200), 0)  # Every language's categories of whole numbers below a million occur among these.


def plural_rule(language: str, ordinal: bool = False) -> Callable[[float], str]:
    """English's, if CLDR lacks the language."""
    locale = locale_of(language) or locale_of("en")
    assert locale
    return locale.ordinal_form if ordinal else locale.plural_form


@lru_cache(256)
def plural_examples(language: str, ordinal: bool = False) -> dict[str, int]:
    """A count for each category, in CLDR's order. Where `other` is only for fractions, it shares that of `many`."""
    rule = plural_rule(language, ordinal)
    found = {rule(count): count for count in sorted(COUNTS, key=typical, reverse=True)}
    found["other"] = 7 if rule(7) == "other" else found.get("other") or found["many"]
    return {category: found[category] for category in CATEGORIES if category in found}


def typical(count: int) -> tuple[bool, int]:
    """Sorts first the counts that a model will write in digits, and best inflect for."""
    return count == 0, 0 if count == 1 else abs(count - 7) + 1
