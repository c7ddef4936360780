"""How scripts lay words and sentences out."""

from functools import lru_cache

import regex

from tolka_models.languages import script_of

# No spaces between words. Unicode's line-breaking class SA has Thai, Lao, Khmer, Myanmar and the Tai scripts.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]")
# A character is a whole syllable, and says about as much as three letters.
SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")


@lru_cache(1024)
def spaces_sentences(language: str) -> bool:
    """Only Chinese and Japanese writing has no space after a sentence. Thai has none between words, but one there."""
    return script_of(language) not in ("Hans", "Hant", "Jpan")
