"""What is known of a language's words, from wordfreq's lists."""

from functools import cache

UNLISTED = 600  # The rarity at which the small lists end.
TELLING = 130  # How much rarer a word must be in the target language to count as left in the source's.


def by_rarity(language: str, size: str) -> list[list[str]]:
    """Entry n has the case-folded words whose frequency is 10^(−n / 100). Empty for a language that has no list."""
    import wordfreq  # Slow to import.

    path = wordfreq.available_languages(size).get(language.lower().partition("-")[0])
    return list(wordfreq.read_cBpack(path)) if path else []


@cache
def telltale_words(source: str, target: str) -> frozenset[str]:
    """Words that are common in the source language and not in the target's."""
    ours, theirs = (
        {word: rarity for rarity, words in enumerate(by_rarity(language, "small")) for word in words}
        for language in (source, target)
    )
    if not theirs:
        return frozenset()
    return frozenset(word for word, rarity in ours.items() if theirs.get(word, UNLISTED) - rarity >= TELLING)
