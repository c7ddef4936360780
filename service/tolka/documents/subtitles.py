"""SRT, WebVTT and ASS. Only the text of cues is rewritten."""

import html
import re
from collections.abc import Iterator
from functools import partial

from tolka.documents.cues import Cue, Dialect, read_cue, seconds, translate_cues
from tolka.documents.document import Document, Original
from tolka.documents.edits import Edits
from tolka.errors import InputError
from tolka.pipeline.passage import Kind

_TIME = r"((?:\d{1,4}:)?\d\d?:\d\d?(?:[.,]\d{1,9})?)"
_TIMING = re.compile(rf"[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}")
_BAD_TIMING = re.compile(r"\s*\d+:[\d\s:,.]++[-–—=]*[>→]")
_OVERRIDE = r"\{[^{}\n]{0,2000}\}"
_ASS_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"


def _classify(tag: str) -> tuple[Kind, str]:
    if match := re.match(r"<(/?)([A-Za-z]+)", tag):
        return Kind.CLOSE if match[1] else Kind.OPEN, match[2].lower()
    if match := re.fullmatch(r"\{\\([ibus])([01])\}", tag):
        return Kind.OPEN if match[2] == "1" else Kind.CLOSE, match[1]
    return Kind.MARK, ""


_TAG = re.compile(r"</?[A-Za-z\d][^<>\n]{0,200}>|\{\\[^{}\n]{0,200}\}")
# SRT and ASS have no escapes, so an invisible word joiner or another bracket keeps text from reading as a tag.
SRT = Dialect(_TAG, _classify, "\n", str, partial(re.sub, r"<(?=[/\w])|\{(?=\\)|--(?=>)", "\\g<0>\u2060"))
VTT = Dialect(_TAG, _classify, "\n", html.unescape, partial(html.escape, quote=False))
ASS = Dialect(
    re.compile(_OVERRIDE),
    _classify,
    "\\N",
    lambda text: text.replace("\\N", "\n").replace("\\n", " ").replace("\\h", "\xa0"),
    lambda text: text.translate(str.maketrans({"{": "(", "}": ")", "\\": "\\\u2060", "\xa0": "\\h"})),
)


def read_srt(original: Original) -> Document:
    edits = _edits(original)
    if not (cues := list(_timed(edits.text, SRT))) and edits.text.strip() and not _TIMING.search(edits.text):
        raise InputError("it has no cue")
    translate_cues(edits, cues, SRT)
    return edits.document()


def read_vtt(original: Original) -> Document:
    edits = _edits(original)
    if not edits.text.lstrip().startswith("WEBVTT"):
        raise InputError("it does not begin with WEBVTT")
    if language := re.match(r"WEBVTT.*\n(?:.+\n){0,8}?Language: *([\w-]+)", edits.text):
        edits.replace(*language.span(1), original.target)
    translate_cues(edits, list(_timed(edits.text, VTT)), VTT)
    return edits.document()


def read_ass(original: Original) -> Document:
    edits = _edits(original)
    if not (events := re.search(r"(?im)^\[Events\]", edits.text)):
        raise InputError("it has no [Events] section")
    names, cues = _ASS_FIELDS.split(", "), []
    for line in re.compile(r"(?m)^(Format|Dialogue): *(.*)").finditer(edits.text, events.end()):
        if line[1] == "Format":
            names = [name.strip() for name in line[2].split(",")]
            continue
        fields = dict(zip(names, line[2].split(",", len(names) - 1), strict=False))
        times = [fields.get(name, "").strip().lstrip("-") for name in ("Start", "End")]
        if "Text" not in fields or names[-1] != "Text" or not all(re.fullmatch(_TIME, time) for time in times):
            raise InputError(f"line {edits.line(line.start())} is not a valid dialogue")
        if not re.search(r"\{[^{}]*\\p[1-9]", fields["Text"][:2000]):  # A drawing.
            start, voice = line.end() - len(fields["Text"]), fields.get("Style", "") + fields.get("Name", "")
            cues.append(read_cue(edits.text, start, line.end(), (seconds(times[0]), seconds(times[1])), voice, ASS))
    translate_cues(edits, cues, ASS)
    return edits.document()


def _edits(original: Original) -> Edits:
    original.check_marks(b"<{\n")
    return Edits(original.decoded())


def _timed(text: str, dialect: Dialect) -> Iterator[Cue]:
    """A cue's text runs from its timing to the next cue's number or name; in WebVTT, to an empty line."""
    rows = list(re.finditer(r"(?m)^.*$", text))
    timings = {index: match for index, row in enumerate(rows) if (match := _TIMING.match(row[0]))}
    for index, row in enumerate(rows):
        if index not in timings and _BAD_TIMING.match(row[0]):
            raise InputError(f"line {index + 1} is not a valid timing")
    for (index, timing), following in zip(timings.items(), [*list(timings)[1:], len(rows)], strict=False):
        own = rows[index + 1 : following]
        if dialect is VTT:
            own = own[: next((at for at, row in enumerate(own) if not row[0] or (at and row[0].isspace())), len(own))]
        elif following < len(rows) and own and own[-1][0].strip().isdecimal():
            own.pop()
        if own := [row for row in own if row[0].strip()]:
            yield read_cue(text, own[0].start(), own[-1].end(), (seconds(timing[1]), seconds(timing[2])), "", dialect)
