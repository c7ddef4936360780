"""A few things whose names CLDR has in nearly every language."""

from tolka.languages.cldr import locale_of

COUNTRIES = "AT BE BR CH CN DE EG ES FI FR GR HU IE IN IT JP NO PL RU SE TR"


def known_names(language: str) -> list[str]:
    """Weekdays, months and some countries, always in the same order. None for a language that CLDR lacks."""
    if not (locale := locale_of(language)):
        return []
    try:
        days = [locale.days["stand-alone"]["wide"][day] for day in range(7)]
        months = [locale.months["stand-alone"]["wide"][month] for month in range(1, 13)]
        return [*days, *months, *(locale.territories[code] for code in COUNTRIES.split())]
    except KeyError:
        return []
