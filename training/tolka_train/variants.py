"""Lines of the kinds that users send and corpora lack. A student forgets whatever its text does not show."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from tolka_train.corpus import Corpus

SCRAP_WORDS = 4
MARKS = ".,;:!?\"'“”„«»()"


@dataclass(frozen=True)
class Variants(Corpus):
    """`lines` untranslated lines, made of equally many of each of `origins`."""

    origins: tuple[Corpus, ...] = ()
    lines: int = 0

    @property
    def name(self) -> str:
        return f"variants.{self.pair.source}-{self.pair.target}"

    def __iter__(self) -> Iterator[tuple[str, str]]:
        rng = random.Random(0)
        share = self.lines // len(self.origins) + 1
        sources = [source.split() for origin in self.origins for source, _ in origin.spread(share) if source]
        rng.shuffle(sources)
        for words in islice(cycle(sources), self.lines):
            (vary,) = rng.choices([_scrap, _with_placeholders, _unfinished], [6, 3, 1])
            yield " ".join(vary(words, rng)), ""


def variants(corpora: Sequence[Corpus], lines: int) -> list[Corpus]:
    """One corpus for each language pair."""
    pairs = dict.fromkeys(corpus.pair for corpus in corpora) if lines else {}
    groups = [tuple(corpus for corpus in corpora if corpus.pair == pair) for pair in pairs]
    return [Variants(group[0].pair, (), untranslated=True, origins=group, lines=lines) for group in groups]


def _scrap(words: list[str], rng: random.Random) -> list[str]:
    """Like a label or a heading. It ends in one of the longer words, which are seldom articles."""
    last = max(rng.choices(range(len(words)), k=3), key=lambda index: len(words[index]))
    text = " ".join(words[max(last - rng.randrange(SCRAP_WORDS), 0) : last + 1]).strip(MARKS)
    return [rng.choice([text, text[:1].upper() + text[1:]])]


def _with_placeholders(words: list[str], rng: random.Random) -> list[str]:
    """Mostly in place of names and numbers."""
    odds = [1 if word.islower() else 20 if index else 3 for index, word in enumerate(words)]
    chosen = rng.choices(range(len(words)), odds, k=rng.randint(1, min(1 + len(words) // 3, 4)))
    return [
        word.replace(word.strip(MARKS) or word, "{name}") if index in chosen else word
        for index, word in enumerate(words)
    ]


def _unfinished(words: list[str], rng: random.Random) -> list[str]:
    """Like a chat message: in small letters, and with no full stop."""
    return [" ".join(words).lower().rstrip(MARKS)]
