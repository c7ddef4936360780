"""SRT and WebVTT. Only the text of cues is rewritten."""

import html
import re
from collections.abc import Sequence
from functools import partial

from tolka.documents.document import Document, Lines, Original
from tolka.errors import InputError
from tolka.pipeline.passage import Ends, Item, Kind, Passage, Tag, plain

_TIME = r"(?:\d+:)?\d\d?:\d\d?(?:[.,]\d+)?"
_TIMING = re.compile(rf"[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}")
_TAG = re.compile(r"<(/?)([A-Za-z]+|\d)[^<>\n]{0,200}>|\{\\[^{}\n]{0,200}\}")
_SPEAKER = re.compile(r"\n(?:<[^<>\n]*>)*(?:[-–—♪]|<v[ .])")


def read_srt(original: Original) -> Document:
    return _read(Lines(original, b"<{"), web=False)


def read_vtt(original: Original) -> Document:
    lines = Lines(original, b"<{")
    if not lines.text.lstrip().startswith("WEBVTT"):
        raise InputError("it does not begin with WEBVTT")
    return _read(lines, web=True)


def _read(lines: Lines, web: bool) -> Document:
    """A cue's text runs from its timing to the next cue's number or name; in WebVTT, to an empty line."""
    rows = list(re.finditer(r"(?m)^.*$", lines.text))
    timings = [index for index, row in enumerate(rows) if _TIMING.match(row[0])]
    for number, row in enumerate(rows, 1):
        if re.match(r"[\d\s:,.]+-+>", row[0]) and not _TIMING.match(row[0]):
            raise InputError(f"line {number} is not a valid timing")
    if not timings and not web and lines.text.strip():
        raise InputError("it has no cue")
    places = []
    for timing, following in zip(timings, [*timings[1:], len(rows)], strict=False):
        own = rows[timing + 1 : following]
        if web:
            own = own[: next((index for index, row in enumerate(own) if not row[0].strip()), len(own))]
        elif following < len(rows) and own and own[-1][0].strip().isdecimal():
            own.pop()
        if own := [row for row in own if row[0].strip()]:
            start, end = own[0].start(), own[-1].end()
            places.append((start, end, _cue(lines.text[start:end], web)))
    return lines.spliced(places)


def _cue(text: str, web: bool) -> Passage:
    """Its lines are one text, unless they are different speakers'."""
    items: list[Item] = []
    position = 0
    for match in _TAG.finditer(text):
        kind = Kind.MARK if not (match[2] or "").isalpha() else Kind.CLOSE if match[1] else Kind.OPEN
        items += [text[position : match.start()], Tag(kind, match[0], (match[2] or "").lower())]
        position = match.end()
    items = [html.unescape(item) if web and isinstance(item, str) else item for item in (*items, text[position:])]
    return Passage(
        items,
        Ends.STOPS | Ends.LINES if _SPEAKER.search(text) else Ends.STOPS,
        write=partial(_write, text.count("\n"), web),
    )


def _write(breaks: int, web: bool, items: Sequence[Item]) -> str:
    """With as many lines as the cue had, of about equal length."""
    text = plain(items)
    if text.count("\n") != breaks:
        text = text.replace("\n", " ")
        for line in range(1, min(breaks, 8) + 1):
            if spaces := [match.start() for match in re.finditer(r"(?<=\S) (?=\S)", text)]:
                cut = min(spaces, key=lambda space: abs(space - len(text) * line / (breaks + 1)))
                text = f"{text[:cut]}\n{text[cut + 1 :]}"
    parts, position = [], 0
    for item in items:
        if isinstance(item, str):
            part = text[position : (position := position + len(item))]
            # SRT has no escapes, so an invisible word joiner keeps text from reading as a tag or a timing.
            parts.append(
                html.escape(part, quote=False) if web else re.sub(r"<(?=[/\w])|\{(?=\\)|--(?=>)", "\\g<0>\u2060", part)
            )
        else:
            parts.append(item.data)
    return "".join(parts)
