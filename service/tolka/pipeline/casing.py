"""Text in capitals, which models copy or garble, as ordinary text."""

from dataclasses import dataclass

import regex

from tolka.languages.spelling import lower
from tolka.pipeline.segments import Range
from tolka_models.tokenizer import Tokenizer

_CAPITALS = regex.compile(r"(?<![\w'’])\p{Lu}[\p{Lu}'’]*+(?!\w)")
_RUN = regex.compile(r"(?<![\w'’])\p{Lu}[\p{Lu}'’]++(?:[ ,-]{1,2}\p{Lu}[\p{Lu}'’]*+(?!\w))*(?!\w)")
SHORT = 3  # Alone, a word of so few capitals is an abbreviation.


@dataclass(frozen=True)
class Recased:
    """`text` is as long as it was. Its translation goes into capitals: `whole`, or where it renders `ranges`."""

    text: str
    whole: bool = False
    ranges: tuple[Range, ...] = ()


def recased(text: str, tokenizer: Tokenizer, language: str) -> Recased:
    def ordinary(match: regex.Match[str]) -> str:
        """The spelling that the vocabulary finds most usual: paris → Paris, but NATO stays."""
        word = match[0]
        first = not regex.search(r"(?r)\w", text, endpos=match.start())
        small, capital = lower(word, language), word[0] + lower(word, language)[1:]
        forms = [capital, word] if first or word[:2] in ("I", "I'", "I’") else [small, capital, word]
        forms = [form for form in forms if len(form) == len(word)]
        if first and tokenizer.likelihood(small) > tokenizer.likelihood(word):
            return forms[0]
        return max(forms, key=tokenizer.likelihood)

    if text.isupper() and sum(map(str.isalpha, text)) > SHORT:
        return Recased(_CAPITALS.sub(ordinary, text), whole=True)
    ranges = []
    for run in _RUN.finditer(text):
        words = _CAPITALS.findall(run[0])
        shouted = [len(tokenizer.encode(lower(word, language))) == 1 < len(tokenizer.encode(word)) for word in words]
        if len(run[0]) > SHORT and 2 * sum(shouted) >= len(words):
            ranges.append(run.span())
    if ranges:
        text = _CAPITALS.sub(
            lambda word: ordinary(word) if any(a <= word.start() < b for a, b in ranges) else word[0], text
        )
    return Recased(text, ranges=tuple(ranges))
