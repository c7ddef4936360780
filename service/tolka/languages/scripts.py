"""How scripts lay words and sentences out."""

import unicodedata
from functools import lru_cache

import regex

from tolka_models.languages import script_of

# No spaces between words. Unicode's line-breaking class SA has Thai, Lao, Khmer, Myanmar and the Tai scripts.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Line_Break=SA}"
UNSPACED = regex.compile(f"[{_UNSPACED}]")
UNSPACED_SCRIPTS = ("Hans", "Hant", "Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")
# Written right against a foreign word, as Korean's particles are too.
ATTACHED = regex.compile(rf"[{_UNSPACED}\p{{Hangul}}]")
# A character is a whole syllable, and there are thousands.
SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
WIDE = regex.compile(r"[\p{East_Asian_Width=W}\p{East_Asian_Width=F}]")

_SAME_SCRIPT = {"KATAKANA-HIRAGANA": "KATAKANA", "IDEOGRAPHIC": "CJK", "MODIFIER": "LATIN"}  # As in ー, 々 and ʻ.


@lru_cache(1024)
def spaces_sentences(language: str) -> bool:
    """Only Chinese and Japanese writing has no space after a sentence. Thai has none between words, but one there."""
    return script_of(language) not in ("Hans", "Hant", "Jpan")


def script_name(letter: str) -> str:
    script = unicodedata.name(letter, "").partition(" ")[0]
    return _SAME_SCRIPT.get(script, script)


def columns(text: str) -> int:
    """Its width in a terminal."""
    return len(text) if text.isascii() else len(text) + len(WIDE.findall(text))
