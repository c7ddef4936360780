"""How long a text is, in units that its translations should about share."""

import math
from functools import lru_cache

import regex

from tolka.languages.cldr import base_of

# How many Latin letters a character of each script says.
_WEIGHTS = [
    (regex.compile(rf"[{scripts}]"), weight)
    for scripts, weight in (
        (r"\p{Han}", 3.3),
        (r"\p{Hangul}", 2.4),
        (r"\p{Hiragana}\p{Katakana}\p{Ethiopic}\p{Cherokee}\p{Canadian_Aboriginal}", 1.7),
        (r"\p{Hebrew}\p{Arabic}", 1.2),
    )
]
_WEIGHTED = regex.compile("[" + "".join(pattern.pattern[1:-1] for pattern, _ in _WEIGHTS) + "]")
# The median size of a translation in FLORES dev (NLLB Team 2022) and its deviation, in hundredths of the English.
_MEASURED = """
ar102±15 az109±16 be113±18 bg104±14 bn98±14 bs100±13 ca110±12 cs98±13 da102±12 de115±12 el120±14 en100±0 es118±13
et97±14 fa111±15 fi106±15 fr118±12 gu94±14 he90±13 hi100±13 hr99±15 hu104±15 id108±13 is99±13 it117±13 ja93±16
kn106±15 ko100±16 lt100±15 lv102±14 ml114±14 ms111±12 mt108±11 nb101±13 nl112±15 pl105±17 pt108±12 ro111±12 ru109±17
sk101±14 sl98±14 sr98±12 sv101±11 ta116±15 te102±15 tr102±14 uk103±15 vi105±14 zh96±19
"""
_SIZES = {code: (int(size), int(spread)) for code, size, spread in regex.findall(r"([a-z]+)(\d+)±(\d+)", _MEASURED)}
USUAL = (103, 16)


def size(text: str) -> float:
    if text.isascii() or not _WEIGHTED.search(text):
        return len(text)
    return len(text) + sum((weight - 1) * len(pattern.findall(text)) for pattern, weight in _WEIGHTS)


@lru_cache(1024)
def expected_ratio(source: str, target: str) -> tuple[float, float]:
    """A translation's usual size as a multiple of its source's, and the deviation of its logarithm."""
    (ours, spread), (theirs, other) = (_SIZES.get(base_of(code), USUAL) for code in (source, target))
    return theirs / ours, min(max(spread, other, 12), 16) / 100


def shortfall(source: str, target: str, languages: tuple[str, str], slack: float = 1) -> float:
    """The logarithm of how many times too short a translation is, were it `slack` letters longer."""
    return math.log((expected_ratio(*languages)[0] * size(source) + 1) / (size(target) + slack))
