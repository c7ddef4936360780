"""Putting back the letters that a model needs but lacks."""

from collections import Counter
from functools import cached_property
from itertools import filterfalse, product

import regex

from tolka.languages.frequencies import RAREST, WordList, by_rarity
from tolka.languages.spelling import OUTDATED_LETTERS
from tolka.pipeline.alphabet import Alphabet
from tolka_models.tokenizer import UNKNOWN_MARK

COMMON = 400  # A word of one letter must be no rarer than this.
_DAMAGED_WORD = regex.compile(rf"(?<![\p{{L}}{UNKNOWN_MARK}])\p{{L}}*+{UNKNOWN_MARK}[\p{{L}}{UNKNOWN_MARK}]*")
_WORD = regex.compile(r"\p{L}+")


class Speller:
    """Puts the letters that a model lacks back into its text, from a word list of the target language."""

    def __init__(self, alphabet: Alphabet, language: str) -> None:
        self._alphabet, self._language = alphabet, language

    def respell(self, text: str, source: str) -> str:
        """Changes letters one for one. A mark that no word explains stays, and so does a word copied from `source`."""
        if UNKNOWN_MARK in text:
            text = _DAMAGED_WORD.sub(lambda match: self._restored(match[0], match.start() == 0), text)
        if (modern := OUTDATED_LETTERS.get(self._language)) and text.translate(modern) != text:
            copied = set(_WORD.findall(source))
            text = _WORD.sub(lambda match: match[0] if match[0] in copied else match[0].translate(modern), text)
        return text

    @cached_property
    def _lexicon(self) -> tuple[list[str], WordList]:
        """The letters that are missing in either case, and the words that hold one."""
        usual: Counter[str] = Counter()
        for words in by_rarity(self._language, "small"):
            usual.update("".join(words))
        letters = [
            letter
            for letter, count in usual.items()
            if count >= 5 and letter.isalpha() and not all(map(self._alphabet.writes, letter + letter.upper()))
        ]
        lists = by_rarity(self._language, "best") if letters else ()
        return letters, WordList(filterfalse(set(letters).isdisjoint, words) for words in lists)

    def _restored(self, word: str, first: bool) -> str:
        letters, words = self._lexicon
        parts = word.split(UNKNOWN_MARK)
        if len(parts) > 3 or not letters:
            return word
        capitals = [
            (first and not parts[0]) or (word.isupper() and len(word) > 2),
            *[word.isupper()] * (len(parts) - 2),
        ]
        candidates = []
        for choice in product(letters, repeat=len(parts) - 1):
            # A letter that the model could have written in lower case was a capital.
            cased = [
                letter.upper() if capital or self._alphabet.writes(letter) else letter
                for letter, capital in zip(choice, capitals, strict=True)
            ]
            candidates.append("".join(part + letter for part, letter in zip(parts, [*cased, ""], strict=True)))
        best = max((each for each in candidates if len(each) == len(word)), key=self._plausibility, default=word)
        if len(word) == 1:
            return best if words.rarities([best], RAREST)[0] <= COMMON else word
        return best if self._plausibility(best)[0] >= min(len(word), word.index(UNKNOWN_MARK) + 3) else word

    def _plausibility(self, word: str) -> tuple[int, float]:
        """How much of its start a listed word shares, as a compound's first part does; then how common it is."""
        words = self._lexicon[1]
        return words.shared_start(word), -words.rarities([word], RAREST)[0]
