"""Whether a sentence is plainly in another language than it is said to be."""

from collections import Counter

import regex

from tolka.languages.frequencies import commonest, is_listed, languages_by_word, telltale_words
from tolka.languages.scripts import script_name
from tolka_models.languages import script_of

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]+")


def foreign_language(text: str, source: str) -> str | None:
    """By its words, and so only for languages that space them. Nearly every sentence is cleared by the first test."""
    words = _WORD.findall(text.casefold())
    own = commonest(source)
    if len(words) < 3 or 4 * sum(word in own for word in words) > len(words):
        return None
    if not is_listed(source) and (script_of(source) == "Latn" or script_name(words[0][0]) != "LATIN"):
        return None  # Its words may look like any neighbour's.
    votes = Counter(language for word in set(words) - own for language in languages_by_word().get(word, ()))
    if sum(not word[0].isupper() for word in _WORD.findall(text)) < 2:
        return None  # A name or a title.
    for language, count in votes.most_common(3):
        theirs, ours = telltale_words(words, language, source), telltale_words(words, source, language)
        if count >= min(2, len(words) // 3) and 2 * theirs >= len(words) and theirs >= 2 and 6 * ours <= theirs:
            return language
    return None
