"""What may stand beside a number in a language: units, currencies, and words such as million. From CLDR."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

import regex

from tolka.languages.cldr import locale_of
from tolka.languages.numbers import magnitudes
from tolka.languages.scripts import ATTACHED

LONGEST = 32  # Characters of a name.
NUKTA = 7  # Unicode's combining class.
ENDING = 6  # Letters that may follow a word's stem.

_MEASURES = {
    "length": "kilometer meter centimeter millimeter mile yard foot inch nautical-mile",
    "area": "square-kilometer hectare square-meter square-mile acre square-foot",
    "mass": "tonne ton kilogram gram milligram pound ounce",
    "volume": "liter milliliter gallon pint cubic-meter cubic-foot",
    "speed": "kilometer-per-hour mile-per-hour meter-per-second knot",
    "temperature": "celsius fahrenheit",
    "digital": "terabyte gigabyte megabyte kilobyte",
    "duration": "year month week day hour minute second",
    "concentr": "percent",
}
UNITS = [f"{kind}-{name}" for kind, names in _MEASURES.items() for name in names.split()]
# What each is called in short. A translation may say dollars for any of them.
CURRENCIES = dict.fromkeys(("USD", "CAD", "AUD", "NZD", "HKD"), "dollar") | {"EUR": "euro", "GBP": "pound"}
CURRENCIES |= {"JPY": "yen", "CNY": "yuan", "INR": "rupee", "CHF": "franc", "RUB": "ruble", "KRW": "won"}
CURRENCIES |= {"MXN": "peso", "BRL": "real", "TRY": "lira", "UAH": "hryvnia", "ILS": "shekel", "RON": "leu"}
_SIGNS = {"$": "USD MXN BRL", "£": "GBP", "€": "EUR", "¥": "JPY CNY", "₽": "RUB", "₺": "TRY", "₴": "UAH"}
_WORD = regex.compile(r"\p{Han}+|\p{Katakana}[\p{Katakana}ー]*|[\p{L}\p{M}]+")
_FROM_NUKTA = regex.compile(r"(?<=.{4})\p{Canonical_Combining_Class=Nukta}.*")  # Which has two spellings.
_LETTERS = regex.compile(r"[\p{L}\p{M}]*")


class Names[T]:
    """Finds the longest name beside a number, in any case and with any ending."""

    def __init__(self) -> None:
        self._after: defaultdict[str, set[T]] = defaultdict(set)
        self._before: defaultdict[str, set[T]] = defaultdict(set)
        self._stems: defaultdict[str, set[T]] = defaultdict(set)

    def add(self, pattern: str, meaning: T) -> None:
        """In `pattern`, {0} stands for the number."""
        before, _, after = (part.strip(" .") for part in folded(pattern).partition("{0}"))
        if after:
            self._after[after].add(meaning)
            if len(after) > 3 or ATTACHED.match(after[-1]):
                self._stems[stem(after)].add(meaning)
        elif before:
            self._before[before].add(meaning)

    def after(self, text: str, start: int) -> tuple[set[T], int]:
        """The meanings of what follows `start` in a `folded` text, and where it ends."""
        first = start + (text[start : start + 1] in (" ", "-"))
        for end in range(min(first + LONGEST, len(text)), first, -1):
            if (name := text[first:end]) in self._after or name in self._stems:
                ending = 0 if ATTACHED.match(name[-1]) or not name[-1].isalpha() else _ending(text, end)
                if meanings := (not ending and self._after.get(name)) or (ending <= ENDING and self._stems.get(name)):
                    return meanings, end + ending
        return set(), start

    def before(self, text: str, end: int) -> tuple[set[T], int]:
        last = end - (text[end - 1 : end] == " ")
        for start in range(max(last - LONGEST, 0), last):
            name = text[start:last]
            if name in self._before and not (name[0].isalpha() and text[start - 1 : start].isalpha()):
                return self._before[name], start
        return set(), end


class Measures:
    """A unit is known by its name in CLDR, and a currency by its code. English's symbols are everyone's."""

    def __init__(self, language: str) -> None:
        self.units, self.magnitudes = Names[str](), Names[int]()
        self.currency_words: defaultdict[str, set[str]] = defaultdict(set)  # By short name.
        for pattern, power in magnitudes(language):
            self.magnitudes.add(pattern, power)
        for unit in UNITS:
            for code, length in ((language, "long"), (language, "short"), ("en", "short"), ("en", "long")):
                for pattern in _patterns(code, unit, length).values():
                    self.units.add(pattern if "{0}" in pattern else "", unit)
        self.units.add("{0} lbs", "mass-pound")
        for name, code in _currency_names(language):
            self.units.add("{0}" + name, code)
            self.currency_words[CURRENCIES[code]].add(folded(name)[:4])
            if name == code or any(unicodedata.category(character) == "Sc" for character in name):
                self.units.add(name + "{0}", code)


measures_of = lru_cache(64)(Measures)


def folded(text: str) -> str:
    """In lower case, with ASCII digits and spaces, and as long as it was."""
    return text.lower() if text.isascii() else "".join(map(_folded, text))


@lru_cache(8192)
def _folded(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return " "
    if unicodedata.combining(unicodedata.normalize("NFD", character)[-1]) == NUKTA:
        return unicodedata.normalize("NFD", character)[0]
    return {"٫": ".", "٬": ",", "،": ",", "’": "'", "−": "-", "％": "%", "٪": "%", "．": "."}.get(
        character, character.lower()[0]
    )


def stem(word: str) -> str:
    """Without the letters that inflection may change."""
    return _FROM_NUKTA.sub("", word[: max(len(word) - 1 - (len(word) > 7), 4)])


def _ending(text: str, start: int) -> int:
    rest = _LETTERS.match(text, start, start + ENDING + 1)
    return len(rest[0]) if rest and not ATTACHED.match(text, start) else 0


def kind_of(unit: str) -> str:
    """The same for units that a translation may not tell apart: mile for square-mile and mile-per-hour."""
    return CURRENCIES.get(unit) or unit.partition("-per-")[0].rpartition("-")[2].replace("tonne", "ton")


def with_unit(number: str, value: Decimal, unit: str, language: str) -> str | None:
    patterns = _patterns(language, unit, "long") or _patterns(language, unit, "short")
    pattern = (locale := locale_of(language)) and patterns.get(locale.plural_form(value), patterns.get("other"))
    return pattern.format(number) if pattern else None


def with_currency(number: str, sign: str, language: str) -> str:
    pattern = locale.currency_formats["standard"].pattern if (locale := locale_of(language)) else "¤0"
    return sign + " " * sign[-1].isalpha() + number if pattern.startswith("¤") else f"{number} {sign}"


def _patterns(language: str, unit: str, length: str) -> dict[str, str]:
    """By plural category. Babel has no public way to list them."""
    data: Any = locale._data["unit_patterns"] if (locale := locale_of(language)) else {}
    return dict(data.get(unit, {}).get(length, {}))


def _currency_names(language: str) -> Iterator[tuple[str, str]]:
    yield from ((sign, code) for sign, codes in _SIGNS.items() for code in codes.split())
    for locale in filter(None, map(locale_of, (language, "en"))):
        for code in CURRENCIES:
            names = [locale.currencies.get(code, ""), *locale._data["currency_names_plural"].get(code, {}).values()]
            words = [word for name in names for word in _WORD.findall(name) if len(word) > 2 or ATTACHED.match(word)]
            yield from ((name, code) for name in {code, locale.currency_symbols.get(code), *names, *words} if name)
