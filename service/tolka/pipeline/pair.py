"""One language pair of one model, as the text steps need it."""

import regex

from tolka.pipeline.alphabet import Alphabet
from tolka.pipeline.masked import WORD_MASK
from tolka.pipeline.passage import Ends
from tolka.pipeline.segments import Range, between, split
from tolka.pipeline.speller import Speller
from tolka_models.description import Description
from tolka_models.tokenizer import Pair, Tokenizer

_LABEL = regex.compile(r"\p{L}[\w ]{0,40}(?=: )")


class ModelPair:
    def __init__(self, description: Description, pair: Pair, tokenizer: Tokenizer, alphabet: Alphabet) -> None:
        self.description, self.pair, self.tokenizer, self.alphabet = description, pair, tokenizer, alphabet
        self.languages = pair.languages
        self.speller = Speller(alphabet, pair.target)
        self.prefixes = tuple(other.prefix.strip(": ").lower() for other in description.pairs if other.prefix)

    def sentences(self, text: str, ends: Ends) -> list[Range]:
        """A model that takes prefixes would obey one in the text, such as `summarize:`. So that stands alone."""
        ranges = []
        for start, end in split(text, self.pair.source, self._fits, ends):
            label = _LABEL.match(text, start, end) if self.prefixes else None
            command = label and (label[0][0].islower() or label[0].lower() in self.prefixes)
            ranges += between(text, [start, label.end(), end]) if label and command else [(start, end)]
        return ranges

    def _fits(self, text: str) -> bool:
        limit = self.description.search.max_source_tokens
        if len(text) < limit and text.isascii():  # Such a character is a token at most.
            return True
        return len(text) <= 32 * limit and len(self.tokenizer.encode(text.replace(WORD_MASK, " X1 "))) <= limit
