"""Whether a translation has its source's quantities, in any format or as words."""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import regex

from tolka.languages.cldr import base_of
from tolka.languages.numbers import YEARS_AHEAD, calendar_words, spellings
from tolka.languages.scripts import ATTACHED
from tolka.languages.units import folded, measures_of
from tolka.pipeline.patterns import STAND_IN
from tolka.pipeline.quantities import Quantity, quantities

MOST = 50  # Quantities without a partner that are looked into, in one text.
SMALL = 100  # A translation may write a lesser number for a word such as March or dozen.

_DIGIT = regex.compile(r"\d")
_ROMAN = regex.compile(r"(?<!\p{Latin})[IVX]+(?=\p{Ll}{0,3}(?!\p{Latin}))")
_PARTED = regex.compile(r"\d\d?[.,]\d\d|\d\d?\.\d\d?|.*[: ].*")  # It may be a time, a date or a row of numbers.


class Side:
    """A source or its translation. `left` has the quantities that have found no partner in the other."""

    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = STAND_IN.sub(lambda match: "\ufffc" * len(match[0]), text), language
        self.plain = folded(self.text)
        self.all = quantities(self.text, language)
        self.left = list(self.all)
        self.numbers = {value for each in self.all for value in [*each.values, *_parts(each)]}

    def shown(self, quantity: Quantity) -> str:
        return self.text[quantity.start : quantity.end]

    def has_word(self, word: str) -> bool:
        """Whatever its ending."""
        wanted = _any_ending(word)
        return wanted in self.plain.replace(" ", "") if isinstance(wanted, str) else bool(wanted.search(self.plain))

    def has_any(self, key: int | str) -> bool:
        """Whether it names a month, or a half of the day."""
        names = calendar_words(self.language).get(key, ())
        return any(self.has_word(name if len(name) < 6 else max(name.split(), key=len)) for name in names)

    def spells(self, value: Decimal, in_part: bool = False) -> bool:
        if value % 1 or value >= 10**12:
            return False
        number, words = int(value), spellings(int(value), self.language)
        if number < 40 and _roman(number) in _ROMAN.findall(self.text):
            return True
        if in_part:
            words = {word for spelling in words for word in regex.split(r"[ -]", spelling) if len(word) > 2}
        return self.has_any(number) or any(map(self.has_word, words))


@lru_cache(4096)
def _any_ending(word: str) -> str | regex.Pattern[str]:
    """A pattern for the word, or in a script without spaces its letters."""
    parts = regex.findall(r"[\p{L}\p{M}]+", folded(word))
    if parts and ATTACHED.match(parts[0]):
        return "".join(parts)
    stems = [regex.escape(part[: max(len(part) - 2, 3)]) for part in parts]
    start = "(?!)" if not parts else r"(?<!\p{Latin}|\p{Cyrillic})" if len(parts[0]) < 5 else ""
    return regex.compile(start + r"[\p{L}\p{M}]{0,8}\W?".join(stems))


def changed_quantities(source: str, target: str, languages: tuple[str, str]) -> list[str]:
    """As they are written: those that `target` lacks or changes, then those that it adds."""
    if not _DIGIT.search(source) and not _DIGIT.search(target):
        return []
    ours, theirs = Side(source, languages[0]), Side(target, languages[1])
    changed = [one for one, other in _partners(ours, theirs) if _differ(one, other, ours, theirs)]
    lost = [(each, value) for each in ours.left[:MOST] for value in _unmatched(each, ours, theirs)]
    added = [(each, value) for each in theirs.left[:MOST] for value in _unmatched(each, theirs, ours)]
    added = [(each, value) for each, value in added if not ours.spells(value, in_part=True)]
    # Where CLDR cannot spell a language's numbers, a small one that is just absent is taken to be a word.
    unknown = not spellings(3, theirs.language)
    changed += [
        each
        for each, value in lost
        if (added and not each.half) or not (value <= (SMALL if unknown else 2) or _in_words(each, value, theirs))
    ]
    new = [each for each, value in added if value >= SMALL and not changed]
    return list(dict.fromkeys([*map(ours.shown, changed), *map(theirs.shown, new)]))


def _in_words(quantity: Quantity, value: Decimal, theirs: Side) -> bool:
    decade = [value % 100] if 1900 < value < 2000 and not value % 10 else []
    return any(map(theirs.spells, [value, *quantity.values[1:], *decade]))


def _partners(ours: Side, theirs: Side) -> Iterator[tuple[Quantity, Quantity]]:
    """Those of equal value, which leave `left`. Those that also agree in all else go first."""
    for strict in (True, False):
        by_value: dict[Decimal | str, list[Quantity]] = {}
        for other in theirs.left:
            for key in other.keys:
                by_value.setdefault(key, []).append(other)
        taken: set[Quantity] = set()
        for one in ours.left:
            rivals = (other for key in one.keys for other in by_value.get(key, ()))
            alike = (other for other in rivals if not strict or one.kinds & other.kinds or one.units == other.units)
            if partner := next((other for other in alike if other not in taken), None):
                taken |= {one, partner}
                yield one, partner
        ours.left, theirs.left = ([each for each in side.left if each not in taken] for side in (ours, theirs))


def _differ(one: Quantity, other: Quantity, ours: Side, theirs: Side) -> bool:
    if one.kinds and other.kinds and one.kinds.isdisjoint(other.kinds):
        return True
    if one.kinds and other.besides and other.besides.isdisjoint(one.kinds | one.besides):
        return True
    if one.negative and not other.negative and not any(map(theirs.has_word, _minus(theirs.language))):
        return True
    if other.negative and not regex.search(r"\p{Dash}|below", ours.plain):
        return not any(map(ours.has_word, _minus(ours.language)))
    if one.sign and not other.kinds:
        words = measures_of(theirs.language).currency_words
        return not any(word in theirs.plain for kind in one.kinds for word in words.get(kind, ()))
    return _lost_half(one, theirs, other.half)


def _lost_half(one: Quantity, theirs: Side, half: str) -> bool:
    return bool(one.half and half and half != one.half) or (
        one.half == "pm" and not one.numeral.startswith("12") and not theirs.has_any("pm")
    )


def _minus(language: str) -> list[str]:
    ones = spellings(1, language)
    return [word.removesuffix(one) for word in spellings(-1, language) for one in ones if word.endswith(one)] + ["零下"]


def _parts(quantity: Quantity) -> list[Decimal]:
    """Of a time or a date, without idle zeros. A plain number has none."""
    if quantity.power or (quantity.values and not _PARTED.fullmatch(quantity.numeral)):
        return []
    first, *rest = map(Decimal, regex.findall(r"\d+", quantity.numeral))
    return [first, *filter(None, rest)]


def _unmatched(quantity: Quantity, ours: Side, theirs: Side) -> list[Decimal]:
    """Its value, or those of its parts, that the other text has in no form."""
    parts = _parts(quantity)
    # Two fractions are not read as times: 1.05 is not 1,5.
    others = [each for each in theirs.left if not (_is_fraction(quantity) and _is_fraction(each))]
    rivals = {value for each in others for value in [*each.values, *_parts(each)]}
    missing = []
    for index, value in enumerate(parts or quantity.values[:1]):
        forms = set(_other_forms(value, ours, theirs))
        if index == 0 and quantity.half == "pm" and value < 12 and _lost_half(quantity, theirs, ""):
            found = value + 12 in rivals
        else:
            found = value in rivals or not forms.isdisjoint(theirs.numbers)
        missing += [] if found else [value]
    return quantity.values[:1] if missing and quantity.values and len(missing) == len(parts) else missing


def _is_fraction(quantity: Quantity) -> bool:
    return bool(quantity.values and quantity.values[0] % 1) and not quantity.half


def _other_forms(value: Decimal, ours: Side, theirs: Side) -> Iterator[Decimal]:
    """The other clock's hour; a year in short, as a century, or in another era."""
    if value <= 24 and (ours.has_any("pm") or theirs.has_any("pm")):
        yield from (value + 12, value - 12)
    for year, sure in [(value, True), *((other, False) for other in theirs.numbers)]:
        if 1000 <= year < 2100 and not year % 1:
            forms = {year % 100} - {0} | ({year // 100, year // 100 + 1} if not year % 10 else set())
            yield from forms if sure else [year] * (value in forms)
    if ahead := YEARS_AHEAD.get(base_of(theirs.language), 0) - YEARS_AHEAD.get(base_of(ours.language), 0):
        yield value + ahead


def _roman(number: int) -> str:
    return "X" * (number // 10) + ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")[number % 10]
