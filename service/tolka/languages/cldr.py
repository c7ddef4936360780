"""A language's entry in the Unicode Common Locale Data Repository."""

from functools import lru_cache
from typing import TYPE_CHECKING

from tolka_models.languages import standard_code

if TYPE_CHECKING:
    from babel import Locale


@lru_cache(256)
def locale_of(language: str) -> Locale | None:
    from babel import Locale, UnknownLocaleError  # Slow to import.

    for code in (standard_code(language), base_of(language)):
        try:
            return Locale.parse(code, sep="-")
        except ValueError, UnknownLocaleError:
            continue
    return None


def base_of(language: str) -> str:
    """Without its script and region."""
    return language.lower().replace("_", "-").partition("-")[0]


def is_right_to_left(language: str) -> bool:
    return (locale := locale_of(language)) is not None and locale.text_direction == "rtl"
