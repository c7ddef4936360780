"""Which language a text is in.

py3langid reads letters, which say little of a short text. So the languages that the user can mean get a head start,
and the best few are then judged by their words.
"""

import math
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import regex

from tolka.languages.frequencies import is_listed, telltale_words
from tolka.languages.lengths import size
from tolka.pipeline.patterns import unprotected
from tolka_models.languages import closest

AUTO = "auto"
SAMPLE = 2000  # Characters of a text that are read.

# Head starts, in natural logarithms of probability.
EXPECTED, INSTALLED, TARGET, RARE = 3.0, 3.0, 1.0, -1.5
BREVITY = 4.0  # More for the expected language, divided by the number of words: a word alone is often a name.
WORDS = 7.0  # For a text whose every word tells of a language.
RIVALS = 3
PLAIN = 95.0  # The confidence for a paragraph to differ from its text,
TELLING = 8  # and the letters that it needs besides those of names.

_WORD = regex.compile(r"\p{L}{2,}")
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Detection:
    language: str
    confidence: float  # From 0 to 100.


class Detector:
    """`sources` are the languages that can be translated. A text that does not tell is English, or else their first."""

    def __init__(self, sources: Collection[str], target: str | None = None) -> None:
        self._usual = closest("en", sources) or next(iter(sources), "en")
        self._codes, self._starts = {}, {}
        for label in set(_identifier().labels) - {"zxx"}:  # That stands for no language.
            source, wanted = closest(label, sources), closest(label, [target] if target else [])
            self._codes[label] = source or label
            self._starts[label] = (INSTALLED if source else TARGET if wanted else 0) + RARE * (not is_listed(label))

    def each(self, texts: Sequence[str]) -> list[Detection]:
        """A text that does not tell takes the language of all together."""
        whole = self.pooled(texts)[0]
        return [whole] if len(texts) == 1 else [self._rank(text, whole.language)[0] for text in texts]

    def within(self, paragraph: str, whole: Detection) -> Detection:
        """That of the `whole` text, unless the paragraph is plainly in another language. A name or a title is not."""
        if size("".join(word for word in _WORD.findall(paragraph[:SAMPLE]) if not word[0].isupper())) < TELLING:
            return whole
        own = self._rank(paragraph, whole.language)[0]
        return own if own.language != whole.language and own.confidence >= PLAIN else whole

    def pooled(self, texts: Sequence[str]) -> list[Detection]:
        """The likeliest languages of all `texts` together, best first."""
        share = max(SAMPLE // max(len(texts), 1), 200)
        return self._rank(" ".join(text[:share] for text in texts[:SAMPLE]), self._usual)

    def _rank(self, text: str, expected: str) -> list[Detection]:
        text = unprotected(text[:SAMPLE])
        if not any(map(str.isalpha, text)):
            return [Detection(expected, 0.0)]
        words = _WORD.findall(text)
        scores: dict[str, float] = {}
        for label, probability in _identifier().rank(text):
            if code := self._codes.get(label):
                start = EXPECTED + BREVITY / max(len(words), 1) if code == expected else self._starts[label]
                scores.setdefault(code, math.log(probability + 1e-30) + start)
        rivals = sorted(scores.keys() - {expected}, key=lambda code: (-scores[code], code))[:RIVALS]
        for rival in rivals:
            # Words are looked up only where they can change the winner.
            if words and scores[rival] + WORDS > max(scores.values()):
                votes = telltale_words(words, rival, expected) - telltale_words(words, expected, rival)
                scores[rival] += WORDS * votes / len(words)
        total = sum(map(math.exp, scores.values()))
        best = sorted(scores.keys() & {expected, *rivals}, key=lambda code: (-scores[code], code))
        return [Detection(code, round(100 * math.exp(scores[code]) / total, 1)) for code in best]


detector_for = lru_cache(64)(Detector)  # Making one matches every language against every source.


def _identifier() -> Any:
    with _LOADING:  # It takes 80 MB, so threads must not each load one.
        return _load()


@cache
def _load() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
