"""What is known of a language's words, from wordfreq's lists."""

from functools import cache

UNLISTED = 600  # The rarity at which the small lists end.
TELLING = 130  # How much rarer a word must be in the target language to count as left in the source's.


def rarities(language: str, size: str) -> dict[str, int]:
    """Each case-folded word's −log₁₀ frequency, times 100. Empty for a language that has no list."""
    import wordfreq  # Slow to import.

    path = wordfreq.available_languages(size).get(language.lower().partition("-")[0])
    return {word: rarity for rarity, words in enumerate(wordfreq.read_cBpack(path) if path else []) for word in words}


@cache
def telltale_words(source: str, target: str) -> frozenset[str]:
    """Words that are common in the source language and not in the target's."""
    ours, theirs = rarities(source, "small"), rarities(target, "small")
    if not theirs:
        return frozenset()
    return frozenset(word for word, rarity in ours.items() if theirs.get(word, UNLISTED) - rarity >= TELLING)
