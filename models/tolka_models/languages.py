"""Language codes, as people and programs spell them."""

import re
from collections.abc import Collection, Mapping
from functools import cache, lru_cache

PIVOT = "en"  # Pairs that no model has go through it.

_SPELLINGS = {"zt": "zh-Hant", "pb": "pt-BR", "pob": "pt-BR"}  # LibreTranslate's and OPUS's.


def closest(code: str, known: Collection[str]) -> str | None:
    """The known code of the same language and script, and if possible of the same region: en for EN or en_US."""
    if code in known:
        return code
    wanted = _expanded(code)
    alike = [other for other in known if _expanded(other)[:2] == wanted[:2]]

    def distance(other: str) -> tuple[bool, ...]:
        """A code with no region suits any better than one with another region: pt, not pt-BR, for pt-PT."""
        standard = standard_code(other)
        return standard != standard_code(code), standard.endswith(f"-{_expanded(other)[2]}"), _expanded(other) != wanted

    return min(alike, key=distance, default=None)


def by_standard_code[T](values: Mapping[str, T]) -> dict[str, T]:
    """With each key in its shortest form: de for deu_Latn. If an earlier key has that form, a key stays as it is."""
    result: dict[str, T] = {}
    for code, value in values.items():
        standard = standard_code(code)
        result[code if standard in result else standard] = value
    return result


def language_pairs(targets: Mapping[str, Collection[str]]) -> list[tuple[str, str]]:
    """Every (source, target), from the targets of each source."""
    return [(source, target) for source in targets for target in targets[source]]


def pair_readings(name: str) -> list[tuple[str, str]]:
    """Each way to read a name as source-target. A code may have hyphens too: en-zh-Hant, pt-BR-en."""
    parts = name.split("-")
    return [("-".join(parts[:cut]), "-".join(parts[cut:])) for cut in range(1, len(parts))]


def parse_pair(name: str) -> tuple[str, str] | None:
    """The standard codes in de-en or en-zh-Hant. None for anything else, such as the one language pt-BR."""
    code = r"[a-z]{2,3}(?:[-_](?:[A-Za-z]{4}|[A-Z]{2}))?"
    match = re.fullmatch(f"({code})-({code})", name.lower() if name.isupper() else name)
    return (standard_code(match[1]), standard_code(match[2])) if match else None


def script_of(code: str) -> str | None:
    return _expanded(code)[1]


def is_language(code: str) -> bool:
    """Whether it names one language, and not a group."""
    language = _expanded(code)[0]
    return language != "mul" and language in _names()


def language_name(code: str) -> str:
    """In English. An unknown code is its own name."""
    language, _, variant = code.partition("-")
    return _names().get(code.replace("-", "_"), _names().get(language, language) + f" ({variant})" * bool(variant))


@cache
def _names() -> Mapping[str, str]:
    from babel import Locale  # Slow to import, and seldom needed.

    return dict(Locale("en").languages)


def standard_code(code: str) -> str:
    language, script, region = _expanded(code)
    if len(code) == 2:
        return code.lower()
    _, usual_script, _ = _expanded(language)
    general = language if script == usual_script else f"{language}-{script}"
    stated = _SPELLINGS.get(code, code).upper().replace("_", "-").split("-")
    return f"{general}-{region}" if region in stated[1:] else general


@lru_cache(4096)
def _expanded(code: str) -> tuple[str, str | None, str | None]:
    """Language, script and region, with the likeliest for any that is not stated."""
    from langcodes import Language

    try:
        stated = Language.get(_SPELLINGS.get(code.lower(), code)).prefer_macrolanguage()
        full = stated.maximize()
    except KeyError, ValueError, RuntimeError:
        return code.lower(), None, None
    language = stated.language or code.lower()
    return "nb" if language == "no" else language, "Kore" if full.script == "Hang" else full.script, full.territory
