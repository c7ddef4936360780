"""The characters that a model can read and write."""

import unicodedata
from collections import Counter
from functools import lru_cache, partial

from tolka.languages.punctuation import plain_form
from tolka.languages.scripts import SYLLABIC, script_name
from tolka_models.tokenizer import UNKNOWN_MARK, TextSide, Tokenizer

SCRIPT_PIECES = 200  # With fewer pieces in a script, a vocabulary can spell it but its model cannot.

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
