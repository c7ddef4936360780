"""Split a text into what the model translates and what is kept as it is."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import sentencex

Encode = Callable[[str], list[int]]

# A stretch with no line break or tab, from its first visible character to its last.
_BREAKS = r"\t-\r\x1c-\x1f\x85\u2028\u2029"
_FIELD = re.compile(rf"[^\s\ufeff](?:[^{_BREAKS}]*[^\s\ufeff])?")
# Where to split an over-long sentence, best first.
_JOINTS = [re.compile(pattern) for pattern in (r"[.!?;:]\s|\s[–—-]\s|[。；！？]", r",\s|[，、]", r"\s")]


@dataclass(frozen=True)
class Segment:
    """text[start:end], which the model reads as `tokens`."""

    start: int
    end: int
    tokens: list[int]


def split(text: str, language: str, encode: Encode, max_tokens: int) -> list[Segment]:
    """The sentences of `text`, in order, each within `max_tokens`.

    Between them lie white space and stretches without a letter, which need no translation.
    """
    segments: list[Segment] = []
    for field in _FIELD.finditer(text):
        start = field.start()
        for boundary in sentencex.get_sentence_boundaries(language, field[0])[:-1]:
            end = field.start() + boundary["end_index"]
            segments += _fit(text, start, end, encode, max_tokens)
            start = end
        segments += _fit(text, start, field.end(), encode, max_tokens)
    return segments


def join(text: str, segments: Sequence[Segment], translations: Sequence[str]) -> str:
    """`text` with each segment replaced by its translation."""
    parts, position = [], 0
    for segment, translation in zip(segments, translations, strict=True):
        parts += [text[position : segment.start], translation]
        position = segment.end
    return "".join([*parts, text[position:]])


def _fit(text: str, start: int, end: int, encode: Encode, max_tokens: int) -> Iterator[Segment]:
    """Trim text[start:end], and halve it until each part fits."""
    field = _FIELD.search(text, start, end)
    if field is None or not any(map(str.isalpha, field[0])):
        return
    start, end = field.span()
    surely_too_long = end - start > 32 * max_tokens
    if not surely_too_long and (len(tokens := encode(field[0])) <= max_tokens or end - start == 1):
        yield Segment(start, end, tokens)
        return
    cut = _joint(text, start, end)
    yield from _fit(text, start, cut, encode, max_tokens)
    yield from _fit(text, cut, end, encode, max_tokens)


def _joint(text: str, start: int, end: int) -> int:
    """The best kind of boundary near the middle; inside a word only where there is no other."""
    middle, reach = (start + end) // 2, min((end - start) * 2 // 5, 400)
    for pattern in _JOINTS:
        if cuts := [match.end() for match in pattern.finditer(text, middle - reach, middle + reach)]:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return middle
