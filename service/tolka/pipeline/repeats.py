"""How much of a text repeats what stands just before it."""

import numpy as np
import regex
from numba import njit

from tolka_models.spec import Array

LONGEST = 81  # Characters of a phrase.

# A phrase twice, unless it is as short as "nous nous" or is hyphenated as "orang-orang" is; or anything three times.
_REPEAT = regex.compile(rf"\b(\p{{L}}.{{4,{LONGEST - 1}}}?)(?:(?!-\w)\W+\1\b)+|(\p{{L}}.{{1,20}}?)(?:\W*\2){{2,}}")
_BETWEEN_WORDS = regex.compile(r"\W+")


def repeated(text: str) -> int:
    """In characters. The pattern is slow, so a text whose letters repeat nothing is spared it."""
    letters = _BETWEEN_WORDS.sub("", text := text.casefold())
    if not _repeats(np.frombuffer(letters.encode("utf-32-le"), np.uint32)):
        return 0
    return sum(len(match[0]) - len(match[1] or match[2]) for match in _REPEAT.finditer(text))


@njit(cache=True)
def _repeats(letters: Array) -> bool:
    """Whether three or more stand twice in a row, or fewer three times."""
    for period in range(1, LONGEST + 1):
        run = 0
        for at in range(period, len(letters)):
            run = run + 1 if letters[at] == letters[at - period] else 0
            if run >= (period if period > 2 else 2 * period):
                return True
    return False
