"""What is known of a language's words, from wordfreq's lists. docs/text.md has the credits for their data."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import chain, compress, islice
from os.path import commonprefix
from pathlib import Path

import msgpack
import numpy as np

from tolka.languages.cldr import base_of
from tolka_models.spec import Array

COMMONEST = 350
UNLISTED = 600  # The rarity at which the small lists end.
RAREST = 800  # And the large ones.
TELLING = 130  # How much rarer a word must be in another language to tell of its own.
KEY = np.dtype("S24")  # Words are told apart by so many bytes.


class WordList:
    """Case-folded words in a sorted array, which takes a fifth of a dictionary's memory."""

    def __init__(self, lists: Iterable[Iterable[str]]) -> None:
        """`lists` are as `by_rarity` gives them."""
        parts = [*map(_keys, lists)]
        words = np.concatenate([*parts, np.array([b"\xff"], KEY)])  # No word sorts after that.
        order = words.argsort(kind="stable")
        self._words = words[order]
        self._rarities = np.repeat(np.arange(len(parts) + 1, dtype=np.int16), [*map(len, parts), 1])[order]

    def rarities(self, words: Iterable[str], unlisted: int) -> Array:
        places = self._words.searchsorted(keys := _keys(word.casefold() for word in words))
        return np.where(self._words[places] == keys, self._rarities[places], unlisted)

    def commoner_than_in(self, other: WordList) -> list[str]:
        """Its words that are much rarer in `other`, or not there."""
        own = self._rarities <= UNLISTED - TELLING
        words = [word.decode(errors="ignore") for word in self._words[own].tolist()]
        return [*compress(words, other.rarities(words, UNLISTED) - self._rarities[own] >= TELLING)]

    def shared_start(self, word: str) -> int:
        """The most letters that a listed word shares with its start."""
        place = int(self._words.searchsorted(_keys([word := word.casefold()]))[0])
        neighbours = (other.decode(errors="ignore") for other in self._words[max(place - 1, 0) : place + 1])
        return max(len(commonprefix([word, other])) for other in neighbours)  # noqa: RUF071


def by_rarity(language: str, size: str) -> Iterator[list[str]]:
    """Entry n has the case-folded words whose frequency is 10^(−n / 100). Empty for a language that has no list.

    The file is read here, in the format that wordfreq documents as cBpack, because its public functions decode a whole
    list in one call that holds the GIL, and then keep it for good: tens of MB for each language.
    """
    if path := _lists(size).get(base_of(language)):
        with gzip.open(path) as file:
            entries = msgpack.Unpacker(file)
            entries.read_array_header()
            entries.skip()  # The format's name.
            yield from entries


def is_listed(language: str) -> bool:
    """The forty or so most written languages are."""
    return base_of(language) in _lists("small")


def telltale_words(words: Sequence[str], language: str, other: str) -> int:
    """How many of `words` are common in `language` and not in `other`."""
    return sum(map(_telltale(language, other).__contains__, map(str.casefold, words)))


def is_word(word: str, language: str) -> bool:
    """Whether it is among those that make up a millionth of the language's text or more."""
    return bool(_common(language).rarities([word], UNLISTED)[0] < UNLISTED)


@lru_cache(256)
def commonest(language: str) -> frozenset[str]:
    """Its few hundred commonest words."""
    return frozenset(chain.from_iterable(islice(by_rarity(language, "small"), COMMONEST)))


@cache
def languages_by_word() -> Mapping[str, Sequence[str]]:
    """For each word that is among the commonest of some."""
    found = defaultdict(list)
    for language in sorted(_lists("small").keys() - {"sh", "no", "fil", "bs"}):
        for word in commonest(language):
            found[word].append(language)
    return dict(found)


def _keys(words: Iterable[str]) -> Array:
    return np.array([word.encode() for word in words], KEY)


@cache
def _lists(size: str) -> Mapping[str, Path]:
    spec = find_spec("wordfreq")  # Importing it would be a tenth of a start.
    assert spec and spec.origin
    folder, sizes = Path(spec.origin).with_name("data"), {"small": ["small"], "best": ["small", "large"]}[size]
    lists = {re.split("[_.]", path.name)[1]: path for each in sizes for path in folder.glob(f"{each}_*.msgpack.gz")}
    spellings = {"no": "nb", "tl": "fil", "bs": "sh", "hr": "sh"}
    return lists | {code: lists[own] for code, own in spellings.items() if own in lists}


@lru_cache(64)
def _common(language: str) -> WordList:
    return WordList(by_rarity(language, "small"))


@lru_cache(32)
def _telltale(language: str, other: str) -> frozenset[str]:
    return frozenset(_common(language).commoner_than_in(_common(other)))
