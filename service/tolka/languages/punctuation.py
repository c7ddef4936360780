"""Each script's punctuation, and the ASCII marks that it stands for."""

import unicodedata
from contextlib import suppress
from functools import lru_cache

import regex

from tolka_models.languages import script_of

ENDS_SENTENCE = regex.compile(r"(?r)[\p{Sentence_Terminal}…][\p{Quotation_Mark}\p{Pe}\s]*")  # For `match`.

_CHINESE = dict(zip(",;:?!.", "，；：？！。", strict=True))
_OWN = {"Arab": dict(zip(",;?", "،؛؟", strict=True)), "Hans": _CHINESE, "Hant": _CHINESE}
_OWN["Jpan"] = _CHINESE | {",": "、"}
_AFTER_OWN_LETTER = regex.compile(
    r"(?<=[\p{Han}\p{Hiragana}\p{Katakana}ー][”」)]?)[,;:?!](?![/\\]) ?|(?<=\p{Arabic}\p{M}?)[,;?]"
)


@lru_cache(4096)
def plain_form(character: str) -> str:
    """ " for “, - for –, and a comma for any script's. Nothing if it is no punctuation, or has no such form."""
    name = unicodedata.name(character, "")
    if character in "’‘ʼ" or regex.match(r"\p{Quotation_Mark}", character):
        return "'" if "SINGLE" in name or "APOSTROPHE" in name else '"'
    if regex.match(r"\p{Dash}", character):
        return "-"
    if not unicodedata.category(character).startswith("P"):
        return ""
    if (compatible := unicodedata.normalize("NFKC", character)).isascii():
        return compatible
    with suppress(KeyError):
        if (general := unicodedata.lookup(name.partition(" ")[2])).isascii() and "INVERTED" not in name:
            return general
    return "." if regex.match(r"\p{Sentence_Terminal}", character) else ""


def own_form(mark: str, language: str) -> str:
    """How a language writes a comma or stop of any script."""
    plain = mark if mark == "…" else plain_form(mark)
    return _OWN.get(script_of(language) or "", {}).get(plain, plain)


def with_own_marks(text: str, language: str) -> str:
    """Most vocabularies turn ， and ？ into ASCII."""
    if script_of(language) not in _OWN:
        return text
    return _AFTER_OWN_LETTER.sub(lambda match: own_form(match[0][0], language), text)


def marks_sentence_ends(language: str) -> bool:
    """Thai ends a sentence with only a space."""
    return script_of(language) not in ("Thai", "Laoo")
