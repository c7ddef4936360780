"""The characters that a model can read and write, and the letters that it needs but lacks."""

import unicodedata
from collections import Counter
from functools import cached_property, lru_cache, partial
from itertools import filterfalse, product

import regex

from tolka.languages.frequencies import RAREST, WordList, by_rarity
from tolka.languages.punctuation import plain_form
from tolka.languages.scripts import SYLLABIC, script_name
from tolka.languages.spelling import OUTDATED_LETTERS
from tolka_models.tokenizer import UNKNOWN_MARK, TextSide, Tokenizer

SCRIPT_PIECES = 200  # With fewer pieces in a script, a vocabulary can spell it but its model cannot.
COMMON = 400  # A word of one letter must be no rarer than this.

_DAMAGED_WORD = regex.compile(rf"(?<![\p{{L}}{UNKNOWN_MARK}])\p{{L}}*+{UNKNOWN_MARK}[\p{{L}}{UNKNOWN_MARK}]*")
_WORD = regex.compile(r"\p{L}+")
_SAME_LETTER = ("<compat>", "<wide>", "<narrow>", "<isolated>", "<initial>", "<medial>", "<final>")


class Alphabet:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._scripts = lru_cache(2)(partial(_scripts, tokenizer))
        self._has = lru_cache(8192)(self._side_has)
        self.reading = lru_cache(8192)(self._reading)

    def writes(self, character: str) -> bool:
        return self._has(character, "target")

    def copies(self, character: str) -> bool:
        return self._has(character, "source") and self._has(character, "target")

    def _reading(self, character: str) -> str:
        """What the model is given for it: itself, its plain form, or nothing if it must be masked.

        A letter or a mark need only be read. Anything else may have to come back.
        """
        is_letter = unicodedata.category(character)[0] in "LMP"
        if self._has(character, "source") if is_letter else self.copies(character):
            return character
        plain = plain_form(character) if character != UNKNOWN_MARK else ""
        return plain if plain and all(self._has(each, "source") for each in plain) else ""

    def _side_has(self, character: str, side: TextSide) -> bool:
        """Whether it would stay as it is. Punctuation and letters may take a plainer form, as … and ﬁ do."""
        composed = unicodedata.normalize("NFC", character)
        seen = self._tokenizer.normalised(composed, side)
        if character == UNKNOWN_MARK or not seen:
            return False
        # A model can spell anything in bytes, but has learned to only in a script with thousands of characters.
        if self._tokenizer.needs_bytes(composed, side) and not SYLLABIC.match(composed):
            return False
        if composed.isalpha() and not composed.isascii() and script_name(composed[0]) not in self._scripts(side):
            return False
        if composed.isalpha() and unicodedata.decomposition(composed[0]).startswith(_SAME_LETTER):
            return True
        return seen == composed or unicodedata.category(composed[0]).startswith("P")


def _scripts(tokenizer: Tokenizer, side: TextSide) -> set[str]:
    endings = Counter(piece[-1] for piece in tokenizer.inventory(side) if piece[-1].isalpha())
    counts: Counter[str] = Counter()
    for letter, count in endings.items():
        counts[script_name(letter)] += count
    return {script for script, count in counts.items() if count >= min(SCRIPT_PIECES, counts.total() / 10)}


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
