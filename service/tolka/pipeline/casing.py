"""Capitals, judged by which spelling a vocabulary finds most usual."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from tolka.languages.spelling import lower
from tolka.pipeline.passage import Item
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
    """Text in capitals, which models copy or garble, as ordinary text."""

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


def formatted_like(source: str, translation: Sequence[Item], tokenizer: Tokenizer, language: str) -> list[Item]:
    """Without a first capital or a full stop that `source` lacks. A name or a German noun keeps its capital."""

    def usual(word: regex.Match[str]) -> str:
        return max(word[0], lower(word[0], language), key=lambda form: tokenizer.likelihood(form, "target"))

    items = list(translation)
    texts = {index: item for index, item in enumerate(items) if isinstance(item, str) and item.strip()}
    if texts and source.lstrip()[:1].islower():
        first = min(texts)
        items[first] = texts[first] = regex.sub(r"(?<=^\W{0,3})\p{Lu}\p{Ll}*\b", usual, texts[first], count=1)
    if texts and source.rstrip()[-1:].isalnum():
        items[max(texts)] = regex.sub(r"(?<!\.)[.。।](?=\s*\Z)", "", texts[max(texts)])
    return items
