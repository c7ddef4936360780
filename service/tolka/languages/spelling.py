"""A language's own letters and capitals."""

import unicodedata

import regex

from tolka.languages.cldr import base_of

# What older text, and so a model trained on it, has in place of a language's own letters.
OUTDATED_LETTERS = {"ro": str.maketrans("şţŞŢ", "șțȘȚ")}

_DOTLESS = ("tr", "az")  # As in Unicode's SpecialCasing.txt.
_TAKEN_APART = {unicodedata.normalize("NFKC", letter): letter for letter in "ำຳ"}
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\u0308?)\u0301")


def upper(text: str, language: str) -> str:
    text = (text.replace("i", "İ") if base_of(language) in _DOTLESS else text).upper()
    if base_of(language) == "el":
        return unicodedata.normalize("NFC", _GREEK_ACCENT.sub("", unicodedata.normalize("NFD", text)))
    return text


def lower(text: str, language: str) -> str:
    return (text.replace("I", "ı") if base_of(language) in _DOTLESS else text).replace("İ", "i").lower()


def recomposed(text: str) -> str:
    """With the Thai and Lao vowel that every vocabulary takes apart."""
    for parts, letter in _TAKEN_APART.items():
        text = text.replace(parts, letter)
    return text
