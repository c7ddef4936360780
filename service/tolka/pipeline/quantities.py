"""The quantities in a text: each number with its sign, magnitude, unit or currency."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import time
from decimal import Decimal

import regex

from tolka.languages.cldr import locale_of
from tolka.languages.numbers import compact, formatted, readings
from tolka.languages.scripts import ATTACHED
from tolka.languages.units import CURRENCIES, Measures, folded, kind_of, measures_of, with_currency, with_unit

MAX_DIGITS = 30  # A longer run is read in pieces.

NUMERAL = regex.compile(
    rf"(?:[1-9]\d{{0,2}}(?:\p{{Zs}}\d{{3}}(?!\d)){{1,6}}|\d{{1,{MAX_DIGITS}}})(?:[.,:'’]\d{{1,{MAX_DIGITS}}}){{0,8}}"
)
_MINUS = regex.compile(rf"(?r)(?<=^|[^\d\s] |[(\[=:。，、（：]|{ATTACHED.pattern})-")
_HALF_OF_DAY = regex.compile(r" ?([ap])(?:m\b|\. ?m\b(?:\.(?=.))?)")
_HOUR = regex.compile(r"(?:0?\d|1[012])(?:[.:][0-5]\d)?")
_LINK = regex.compile(r"(?: d[e']| of\b)(?= ?\p{L})")  # 5 millions de dollars.
_RANGE = regex.compile(r" ?\S{1,5} ?\p{Sc}?")


@dataclass(eq=False)
class Quantity:
    """Where it stands, with all that belongs to it. `values` has each way to read it, the likeliest first."""

    start: int
    end: int
    numeral: str  # Folded.
    values: list[Decimal]
    negative: bool = False
    power: int = 0  # Of a word such as million.
    units: set[str] = field(default_factory=set)
    sign: str = ""  # A currency's sign or code, as it is written.
    besides: set[str] = field(default_factory=set)  # The kinds of a currency that follows, though a sign came first.
    half: str = ""  # am or pm
    bare_end: int = 0  # Where it ends without its unit.

    @property
    def keys(self) -> Sequence[Decimal | str]:
        """Its partner in a translation shares one."""
        return self.values if self.values else (self.numeral,)

    @property
    def kinds(self) -> set[str]:
        return set(map(kind_of, self.units))

    def rendered(self, source: str, target: str, with_its_unit: bool) -> tuple[int, str] | None:
        """Where the part ends that can be written in the target language, and that part."""
        if self.half and (locale := locale_of(target)):
            from babel.dates import format_time

            hour, minute, *_ = [*map(int, regex.findall(r"\d+", self.numeral)), 0]
            moment = time(hour % 12 + 12 * (self.half == "pm"), minute)
            return self.end, format_time(moment, "short", locale=locale)
        if not (found := readings(self.numeral, source)):
            return None
        value, grouped = self.values[0], not self.numeral.replace(".", "", 1).isdecimal()
        number = "-" * self.negative + (compact(value, target) if self.power else formatted(*found[0], target, grouped))
        if self.sign:
            return self.end, with_currency(number, self.sign, target)
        unit = min(self.units, key=lambda unit: (unit in CURRENCIES, len(unit), unit), default="")
        whole = with_unit(number, value, unit, target) if with_its_unit or self.bare_end == self.end else None
        return (self.end, whole) if whole else (self.bare_end, number)


def quantities(text: str, language: str) -> list[Quantity]:
    found, plain = list[Quantity](), folded(text)
    for match in NUMERAL.finditer(plain):
        found.append(_quantity(text, plain, match, language, found[-1].end if found else 0))
    return list(_combined(found, plain))


def _quantity(text: str, plain: str, match: regex.Match[str], language: str, floor: int) -> Quantity:
    names, values = measures_of(language), [Decimal(".".join(each)) for each in readings(match[0], language)]
    quantity = Quantity(*match.span(), match[0], values)
    half = _HALF_OF_DAY.match(plain, match.end()) if _HOUR.fullmatch(match[0]) else None
    if half and (half[0].strip() != "am" or language.startswith("en")):  # It is a word in German.
        quantity.half, quantity.end = half[1] + "m", half.end()
        return quantity
    units, start = names.units.before(plain, match.start())
    if start >= floor:
        quantity.units, quantity.start = set(units), start
        quantity.sign = text[start : match.start()].strip() if units & CURRENCIES.keys() else ""
    if minus := _MINUS.match(plain, 0, quantity.start):
        quantity.negative, quantity.start = True, minus.start()
    _add_magnitude(quantity, plain, names)
    quantity.bare_end = quantity.end
    link = _LINK.match(plain, quantity.end)
    units, end = names.units.after(plain, link.end() if link else quantity.end)
    if quantity.sign:
        is_next = regex.match(r" ?\d", plain, pos=end)  # As in £5 $6.
        quantity.besides = set() if is_next else set(map(kind_of, units & CURRENCIES.keys()))
    elif units:
        name = text[quantity.end : end].strip()
        quantity.units, quantity.end = quantity.units | units, end
        quantity.sign = name if name in CURRENCIES or regex.search(r"\p{Sc}", name) else ""
    return quantity


def _add_magnitude(quantity: Quantity, plain: str, names: Measures) -> None:
    """Words multiply, as in mil millones. A single Latin letter is sure only beside a currency: 5m may be metres."""
    powers, start = names.magnitudes.before(plain, quantity.start)
    if powers:
        quantity.start, quantity.power = start, max(powers)
        quantity.values = [value.scaleb(quantity.power) for value in quantity.values]
    for _ in range(3):
        link = _LINK.match(plain, quantity.end)
        powers, end = names.magnitudes.after(plain, link.end() if link else quantity.end)
        if not powers:
            return
        scaled = [value.scaleb(power) for value in quantity.values for power in sorted(powers)]
        is_letter = regex.fullmatch(r"[ -]?[a-z\p{Cyrillic}]", plain[quantity.end : end])
        is_money = quantity.sign or names.units.after(plain, end)[0] & CURRENCIES.keys()
        if (is_letter and not is_money) or names.units.after(plain, quantity.end)[1] >= end + bool(is_money):
            quantity.values += scaled
            return
        quantity.values, quantity.power, quantity.end = scaled, quantity.power + min(powers), end


def _combined(found: list[Quantity], plain: str) -> Iterator[Quantity]:
    """3億5000万 is one quantity. In "5 to 10 million", the first may be millions too."""
    last = None
    for each in found:
        if last and last.values and each.values:
            gap = plain[last.end : each.start]
            if last.power and not last.units and not gap.strip() and each.values[0] < 10**last.power:
                last.values = [last.values[0] + each.values[0]]
                last.end, last.bare_end, last.power, last.units = each.end, each.bare_end, each.power or 1, each.units
                continue
            if each.power and not last.power and _RANGE.fullmatch(gap):
                last.values += [value.scaleb(each.power) for value in last.values]
        yield from [last] if last else []
        last = each
    yield from [last] if last else []
