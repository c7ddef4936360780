"""What is known of a language's words, from wordfreq's lists."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import regex

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")  # Scripts with no spaces between words.
UNLISTED = 600  # The rarity at which the small lists end.
TELLING = 130  # How much rarer a word must be in another language to tell of its own.


def by_rarity(language: str, size: str) -> list[list[str]]:
    """Entry n has the case-folded words whose frequency is 10^(−n / 100). Empty for a language that has no list."""
    import wordfreq  # Slow to import.

    path = _lists(size).get(language.lower().partition("-")[0])
    return list(wordfreq.read_cBpack(path)) if path else []


def is_listed(language: str) -> bool:
    """The forty or so most written languages are."""
    return language.lower().partition("-")[0] in _lists("small")


def telltale_words(words: Sequence[str], language: str, other: str) -> int:
    """How many of `words` are common in `language` and not in `other`."""
    ours, theirs = _rarities(language), _rarities(other)
    folded = (word.casefold() for word in words)
    return sum(theirs.get(word, UNLISTED) - ours.get(word, UNLISTED) >= TELLING for word in folded)


@cache
def _lists(size: str) -> Mapping[str, str]:
    import wordfreq

    lists = wordfreq.available_languages(size)
    spellings = {"no": "nb", "tl": "fil", "bs": "sh", "hr": "sh"}
    return lists | {code: lists[own] for code, own in spellings.items() if own in lists}


@lru_cache(16)
def _rarities(language: str) -> Mapping[str, int]:
    lists = by_rarity(language, "small")
    return {word: rarity for rarity, words in enumerate(lists) for word in words}
