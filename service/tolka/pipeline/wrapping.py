"""Hard-wrapped prose: which line breaks only end a full line, and where they go in a translation."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from tolka.languages.frequencies import is_word
from tolka.languages.punctuation import ENDS_SENTENCE
from tolka.languages.scripts import UNSPACED, columns
from tolka.pipeline.atoms import Atoms, Edit, spelled
from tolka.pipeline.inline import Result
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag, merged

NARROWEST, WIDEST = 40, 132  # Columns. Only in text as wide as this does a full line show a wrap.
SHORTEST = 12  # A line that is shorter was not full.

_PARAGRAPH = regex.compile(r"(?:[^\S\n]*\S[^\n]*(?:\n|\Z))+")
_ITEM = regex.compile(r"\s*(?:[-–—*+•#>|]|\(?\w{1,2}[.)])\s|\s*\p{So}")
_BREAK = regex.compile(r"[^\S\n]*\n[^\S\n]*")
_BROKEN_WORD = regex.compile(r"(?r)(\p{L}{2,})-")
_TIGHT = rf"(?<=(?:{UNSPACED.pattern}|[，、。])\x03{{0,8}})"
_OPPORTUNITY = regex.compile(rf"(?<=\S) +(?![\s!?:;»%])|{_TIGHT}(?=\x02{{0,8}}[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}])")
_SPACE = regex.compile(rf"(?<!\s)(?!{_TIGHT}\x05\x02{{0,8}}{UNSPACED.pattern})(?=\x05)")
_LAST_RESORT = regex.compile(rf"(?<={UNSPACED.pattern}\p{{M}}*)(?<!\p{{Logical_Order_Exception}})(?=\p{{L}})")


def unwrapped(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    if not passage.wrapped or Ends.LINES not in passage.ends:
        return None
    edits: list[Edit] = []
    for paragraph in _PARAGRAPH.finditer(atoms.text):
        lines = list(regex.finditer(r"[^\n]+", atoms.text, pos=paragraph.start(), endpos=paragraph.end()))
        for index in wraps([line[0] for line in lines]):
            edits += _joined(atoms, lines[index].start() + len(lines[index][0].rstrip()), languages[0])
    return (atoms.edited(edits), None) if edits else None


def wraps(lines: Sequence[str]) -> Iterator[int]:
    """Which of a paragraph's lines go on in the next. Only a sentence that comes to an end is taken to be wrapped."""
    lines, run = [line.rstrip() for line in lines], list[int]()
    width = max(map(columns, lines), default=0)
    for index, (line, following) in enumerate(pairwise([*lines, ""])):
        if ENDS_SENTENCE.match(line) or line.endswith(":"):
            yield from run
            run = []
        elif _goes_on(line, following, width):
            run.append(index)
        else:
            run = []


def _goes_on(line: str, following: str, width: int) -> bool:
    if not following or _ITEM.match(following) or "\t" in line.strip():
        return False
    if columns(line) < max(SHORTEST, width / (2 if line.endswith(",") else 4)):  # As a letter's greeting is.
        return False
    word = following.split()[0]
    needed = 2 if UNSPACED.match(word) else 1 + columns(word)
    return word[0].islower() or (NARROWEST <= width <= WIDEST and columns(line) + needed > 0.9 * width)


def _joined(atoms: Atoms, end: int, language: str) -> list[Edit]:
    """For the line whose last character is before `end`. A hyphen goes if it only broke a word."""
    gap = _BREAK.match(atoms.text, end)
    assert gap
    wrap = spelled(Kind.WRAP, gap[0])
    broken, rest = (
        _BROKEN_WORD.match(atoms.text, max(end - 40, 0), end),
        regex.match(r"\p{Ll}+", atoms.text, pos=gap.end()),
    )
    space = atoms.text.rfind(" ", max(end - 40, 0), end)
    if not (broken and rest and space > 0 and atoms.text[space - 1].isalnum()):
        return [(end, gap.end(), [wrap])]
    is_compound = is_word(broken[1], language) and is_word(rest[0], language)
    keeps_hyphen = is_compound and not is_word(broken[1] + rest[0], language)
    return [(space, space + 1, [wrap]), (end - (not keeps_hyphen), gap.end(), ())]


def spaced(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """For the model each wrap is a space, except within a script that has none."""
    return atoms.edited((*match.span(), [" "]) for match in _SPACE.finditer(atoms.text)), _unspaced


def _unspaced(atoms: Atoms) -> list[Item]:
    return atoms.edited((*match.span(), ()) for match in regex.finditer(r"(?<! ) +(?=\x05)", atoms.text))


def rewrapped(items: Sequence[Item], wraps: Sequence[tuple[float, Tag]]) -> list[Item]:
    """With each tag between the two words that are nearest to its share of the way, or better after a comma."""
    atoms = Atoms(items)
    text = atoms.prose()
    places = [match.end() for match in _OPPORTUNITY.finditer(text)]
    if len(places) < len(wraps):
        places = sorted({*places, *(match.end() for match in _LAST_RESORT.finditer(text))})
    edits: list[Edit] = []
    first = 0
    for number, (share, tag) in enumerate(wraps):
        last, goal = max(len(places) - (len(wraps) - number - 1), first + 1), share * len(text)
        near = bisect_left(places, goal, min(first, len(places)), min(last, len(places)))
        choices = range(max(near - 4, first), min(near + 4, last, len(places)))
        costs = {each: abs(places[each] - goal) - 4 * _after_pause(text, places[each]) for each in choices}
        first = min(costs, key=costs.__getitem__, default=len(places)) + 1
        at = places[first - 1] if costs else len(text)
        edits.append((at, at, [tag]))
    return merged(atoms.edited(edits))


def _after_pause(text: str, place: int) -> bool:
    return bool(regex.search(r"\p{Terminal_Punctuation}", text[max(place - 2, 0) : place]))
