"""Find the ranges of a masked text that the model translates. Whatever lies between them is kept as it is."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import regex
import sentencex

from tolka.languages.scripts import SYLLABIC
from tolka.pipeline.masked import DECORATION_MASK, WORD_MASK
from tolka.pipeline.passage import Ends

Range = tuple[int, int]
Fits = Callable[[str], bool]

WINDOW = 4000  # Characters that sentencex reads at a time. Its time is quadratic in quotation marks.

_BREAKS = r"\t-\r\x1c-\x1f\x85\u2028\u2029"
_FIELD = regex.compile(rf"[^{_BREAKS}]+")
_COLUMN_GAP = regex.compile(r"(?<=\S )  ")
_WRAPPING = str.maketrans("\t\n\r\f", "    ")
_AS_WORDS = str.maketrans({WORD_MASK: "Ǆ", DECORATION_MASK: " "})  # A capital that no rule takes for an initial.
_WORD = regex.compile(rf"(?<![\p{{L}}\d])\p{{L}}++(?!\d)|{SYLLABIC.pattern}")
# White space, decorations and list markers.
_FRONT = regex.compile(rf"(?:[\s\ufeff{DECORATION_MASK}]+|[-–—*+#>|•=~,;:،؛]++(?=\s)|\(?\d{{1,3}}\)(?=\s))*+")
_BACK = regex.compile(rf"(?r)[\s\ufeff{DECORATION_MASK}]*+")
_AFTER_DECORATION = regex.compile(rf"{DECORATION_MASK}\s*(?=\p{{Lu}})")
# Where to split a sentence, best first.
_JOINTS = [
    regex.compile(pattern)
    for pattern in (
        r"[\p{Sentence_Terminal};:؛፤][\"”’»]?\s|\s[–—|-]\s|[。；！？：]",
        r"\p{Terminal_Punctuation}[\"”’»]?\s|[，、]",
        r"\s(?=(?:and|but|or|because|while|when|which|that|who|if)\s)",
        r"\s",
    )
]


def split(text: str, language: str, fits: Fits, ends: Ends = Ends.LINES | Ends.STOPS) -> list[Range]:
    """The sentences of `text` that have a word, in order, each halved until it fits."""
    text = _COLUMN_GAP.sub("\t ", text) if Ends.LINES in ends else text.translate(_WRAPPING)
    ranges: list[Range] = []
    for field in _FIELD.finditer(text):
        start = field.start()
        boundaries = _sentence_ends(field[0], language) if Ends.STOPS in ends else [len(field[0])]
        for end in (field.start() + boundary for boundary in boundaries):
            ranges += _fitted(text, start, end, fits)
            start = end
    return ranges


def trimmed(text: str, start: int, end: int) -> list[Range]:
    """text[start:end] without what stands around a sentence, or nothing if it has no word."""
    if not _WORD.search(text[start:end]):
        return []
    front, back = _FRONT.match(text, start, end), _BACK.match(text, start, end)
    assert front and back, "both match the empty string"
    return [(front.end(), back.start())]


def between(text: str, cuts: Sequence[int]) -> list[Range]:
    return [piece for start, end in pairwise(cuts) for piece in trimmed(text, start, end)]


def joint(text: str, start: int, end: int, kinds: int = len(_JOINTS)) -> int | None:
    """The best boundary near the middle, of the first `kinds`: clause, comma, conjunction, word."""
    middle, reach = (start + end) // 2, min((end - start) * 9 // 20, 400)
    for pattern in _JOINTS[:kinds]:
        cuts = [match.end() for match in pattern.finditer(text, middle - reach, middle + reach)]
        if cuts:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return None


def _sentence_ends(field: str, language: str) -> list[int]:
    ends = {match.end() for match in _AFTER_DECORATION.finditer(field)}
    for end in _boundaries(field.translate(_AS_WORDS), language):
        around = field[end - 1 : end + 1]
        if " " in around or not around.isascii():  # Not the middle of Yahoo!Mail.
            ends.add(end)
    return [*sorted(ends), len(field)]


def _boundaries(text: str, language: str) -> Iterator[int]:
    """A window's last quarter is only context. The next window begins at a boundary, if there is one far enough on."""
    start = 0
    while start < len(text):
        trusted = WINDOW if start + WINDOW >= len(text) else WINDOW * 3 // 4
        found = sentencex.get_sentence_boundaries(language, text[start : start + WINDOW])[:-1]
        ends = [start + boundary["end_index"] for boundary in found if boundary["end_index"] <= trusted]
        yield from ends
        start = ends[-1] if ends and trusted < WINDOW and ends[-1] - start > WINDOW // 8 else start + trusted


def _fitted(text: str, start: int, end: int, fits: Fits) -> Iterator[Range]:
    for first, last in trimmed(text, start, end):
        if last - first == 1 or fits(text[first:last]):
            yield first, last
        else:
            cut = joint(text, first, last) or (first + last) // 2
            yield from _fitted(text, first, cut, fits)
            yield from _fitted(text, cut, last, fits)
