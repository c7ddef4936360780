"""Subtitles of any format: a sentence that spans cues is translated whole, and shared among them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import regex

from tolka.documents.edits import Draft, Edits
from tolka.languages.punctuation import ENDS_SENTENCE
from tolka.pipeline.passage import Item, Kind, Passage, Tag, merged, plain

MAX_CUES = 6  # Of one sentence.
MAX_PAUSE = 2.0  # Seconds within one.

_NEXT_CUE = Tag(Kind.WRAP, None)
_SPEAKER = regex.compile(r"\s*(?:[-–—♪♫#(\[]|>>|\p{Lu}[\p{Lu}\d .']{1,24}:)")
_LABEL = regex.compile(r"\p{Lu}[\p{Lu}\d .']{1,24}: +")


@dataclass(frozen=True)
class Dialect:
    tag: re.Pattern[str]
    classify: Callable[[str], tuple[Kind, str]]  # A tag's kind and name.
    line_break: str
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


@dataclass
class Cue:
    """`items` lack the tags that stand before or around the whole cue. Only cues of one `voice` share a sentence."""

    start: int
    end: int
    times: tuple[float, float]
    voice: str
    items: list[Item]


def seconds(time: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(time.replace(",", ".").split(":")[::-1]))


def read_cue(text: str, start: int, end: int, times: tuple[float, float], voice: str, dialect: Dialect) -> Cue:
    raws = [part for part in re.split(f"({dialect.tag.pattern})", text[start:end]) if part]
    items: list[Item] = [_item(raw, dialect) for raw in raws]
    first, last = 0, len(items)
    while first < last and isinstance(tag := items[first], Tag):
        closers = (at for at in range(first, last) if _closes(items[at], tag.name))
        closer = next(closers, None) if tag.kind is Kind.OPEN and first < 8 else None
        if closer not in (None, last - 1):
            break
        voice, first, last = voice + tag.data * (tag.name == "v"), first + 1, last - (closer is not None)
    start, end = start + len("".join(raws[:first])), end - len("".join(raws[last:]))
    return Cue(start, end, times, voice, list(_with_lines(items[first:last], dialect.line_break)))


def _item(raw: str, dialect: Dialect) -> Item:
    if not dialect.tag.fullmatch(raw):
        return dialect.unescape(raw)
    kind, name = dialect.classify(raw)
    return Tag(kind, raw, name)


def _closes(item: Item, name: str) -> bool:
    return isinstance(item, Tag) and (item.kind, item.name) == (Kind.CLOSE, name)


def _with_lines(items: Sequence[Item], line_break: str) -> Iterator[Item]:
    """Its lines are one text, unless they are different speakers', or one tells of a sound."""
    lines, number = plain(items).split("\n"), 0
    has_voices = any(isinstance(item, Tag) and item.name == "v" for item in items)
    for index, item in enumerate(items):
        parts: Sequence[Item] = item.split("\n") if isinstance(item, str) else [item]
        for own, part in enumerate(parts):
            if own:
                number += 1
                is_apart = has_voices or not _goes_on(lines[number - 1], lines[number])
                yield Tag(Kind.BREAK if is_apart else Kind.WRAP, line_break)
            if isinstance(part, str) and (own or not index) and (label := _LABEL.match(part)):
                yield from (Tag(Kind.BREAK, label[0]), part[label.end() :])
            else:
                yield part


def _goes_on(text: str, following: str) -> bool:
    return not _SPEAKER.match(following) and not text.rstrip().endswith(("]", ")", "♪", "♫"))


def translate_cues(edits: Edits, cues: Sequence[Cue], dialect: Dialect) -> None:
    numbers = {cue.start: number for number, cue in enumerate(cues, 1)}
    for group in _sentences([cue for cue in cues if plain(cue.items).strip()]):
        items = [item for cue in group for item in (_NEXT_CUE, *cue.items)][1:]
        number = edits.ask(
            Passage(merged(items), place=f"cue {numbers[group[0].start]}"), group[0].start, group[-1].end
        )
        for index, cue in enumerate(group):
            edits.replace(cue.start, cue.end, partial(_share, number, index, items, dialect))


def _sentences(cues: Sequence[Cue]) -> Iterator[list[Cue]]:
    """Only a sentence that comes to an end is joined: captions without punctuation stay in their cues."""
    group: list[Cue] = []
    for cue, following in zip(cues, [*cues[1:], None], strict=False):
        group.append(cue)
        text = plain(cue.items)
        if ENDS_SENTENCE.match(text):
            yield group
        elif following and len(group) < MAX_CUES and _follows(cue, following):
            continue
        else:
            yield from ([each] for each in group)
        group = []


def _follows(cue: Cue, following: Cue) -> bool:
    has_label = isinstance(first := following.items[0], Tag) and first.kind is Kind.BREAK
    is_near = -0.5 <= following.times[0] - cue.times[1] <= MAX_PAUSE and following.voice == cue.voice
    return is_near and not has_label and _goes_on(plain(cue.items), plain(following.items))


def _share(number: int, index: int, source: Sequence[Item], dialect: Dialect, draft: Draft) -> str | None:
    """A cue for which no word is left shows the one before it again."""
    if not draft.differs(number):
        return None
    shares = [share for share in _shares(draft.translations[number].items, source)[: index + 1] if plain(share).strip()]
    parts = [dialect.escape(item) if isinstance(item, str) else item.data for item in (shares[-1] if shares else ())]
    rows = "".join(parts).split(dialect.line_break)
    return dialect.line_break.join(row for row in rows if row.strip()) or None


def _shares(items: Sequence[Item], source: Sequence[Item]) -> list[list[Item]]:
    """Styles are closed at a cue's end and opened again. Marks, which may be times, keep their order."""
    marks = (item for item in source if isinstance(item, Tag) and item.kind is Kind.MARK)
    closers = {item.name: item for item in source if isinstance(item, Tag) and item.kind is Kind.CLOSE}
    shares, opened = [list[Item]()], list[Tag]()
    for item in items:
        if item == _NEXT_CUE:
            shares[-1] += [closers[tag.name] for tag in reversed(opened)]
            shares.append([*opened])
            continue
        shares[-1].append(next(marks, item) if isinstance(item, Tag) and item.kind is Kind.MARK else item)
        if isinstance(item, Tag) and item.name in closers:
            opened = [*opened[-8:], item] if item.kind is Kind.OPEN else opened[:-1]
    return shares
