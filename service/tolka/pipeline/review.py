"""The checks, for a translation that anyone or anything has made."""

from collections import Counter

import regex

from tolka.errors import InputError
from tolka.pipeline.checks import Fault, FaultKind, faults
from tolka.pipeline.icu import HEAD
from tolka.pipeline.passage import Kind, Passage, with_signs
from tolka.pipeline.patterns import AMOUNT, UNNUMBERED, blanked, protected
from tolka_models.languages import closest, is_language, standard_code

MAX_TEXT = 20_000  # Characters.

_SIGNS = {Kind.OPEN: "<tag>", Kind.CLOSE: "</tag>", Kind.WORD: "<placeholder/>", Kind.BREAK: "\n", Kind.WRAP: " "}
_WIDTH = regex.compile(r"(?<=^%(?:\d+\$)?)[-+#']*\d*+(?:\.\d+)?(?=[a-zA-Z]+$)")
_SELECTOR = regex.compile(r"(?<=[\s}])(?:=\d+|\w+)\s*\{(?!\s*[\w.]+\s*[,}])|#")


def check(text: str, translation: str, source: str, target: str) -> list[Fault]:
    """The faults of `translation`, which is `text` in the language `target`. It needs no model."""
    for each in (text, translation):
        if not isinstance(each, str) or len(each) > MAX_TEXT:
            raise InputError(f"A text to check must be a string of at most {MAX_TEXT} characters")
    for code in (source, target):
        if not is_language(code):
            raise InputError(f"{code!r} is not the code of a language")
    languages = standard_code(source), standard_code(target)
    (ours, spans), (theirs, others) = _apart(text, languages[0]), _apart(translation, languages[1])
    found = [Fault(FaultKind.SPAN, span) for span in _changed(spans, others, translation, bool(HEAD.search(text)))]
    if any(map(str.isalnum, ours)):
        skipped = {FaultKind.UNTRANSLATED} if closest(languages[0], languages[1:]) else set()
        if HEAD.search(text):  # Languages differ in their number of branches.
            skipped |= {FaultKind.LOOP, FaultKind.INVENTED, FaultKind.DROPPED, FaultKind.NUMBER}
        found += [fault for fault in faults(ours, theirs, languages) if fault.kind not in skipped]
    return found[:1] if not translation.strip() and not spans else found


def check_passage(passage: Passage, translation: Passage, source: str, target: str) -> list[Fault]:
    """Its tags are compared too, by their kind. A form for one thing may leave out its count."""
    found = check(with_signs(passage.items, _SIGNS), with_signs(translation.items, _SIGNS), source, target)
    is_single = passage.count in (0, 1, 2) or translation.place.endswith(("zero", "one", "two"))
    return [fault for fault in found if not (is_single and AMOUNT.fullmatch(regex.sub(r"\d+\$", "", fault.detail)))]


def _apart(text: str, language: str) -> tuple[str, list[tuple[str, str]]]:
    """Its prose, and each protected span with its kind. Of an ICU choice only the head is one."""
    heads = [(f"{{{match[1]}, {match[2]}", "choice") for match in HEAD.finditer(text)]
    text = _SELECTOR.sub(" ", HEAD.sub(" ", text)) if heads else text
    # With no end tag in the text, <file> is a command's argument, which is translated.
    skipped = ("stand_in",) if regex.search(r"</|/>|<br>|<\d", text) else ("stand_in", "tag")
    found = [each for each in protected(text, language) if each.kind not in skipped]
    prose = blanked(text, [each[:2] for each in found if each.kind != "name"])
    return " ".join(prose.split()), heads + [(text[start:end], kind) for start, end, kind in found]


def _changed(ours: list[tuple[str, str]], theirs: list[tuple[str, str]], text: str, branched: bool) -> list[str]:
    """Those that are lost or added. Arguments without numbers must keep their order, or get the right numbers."""
    wanted, given = (Counter(_numbered([span for span, kind in each if kind != "name"])) for each in (ours, theirs))
    changed = wanted.keys() ^ given.keys() if branched else (wanted - given) + (given - wanted)
    names = [span for span, kind in ours if kind == "name" and span not in text and not span.startswith("#")]
    return sorted({*changed, *names})


def _numbered(spans: list[str]) -> list[str]:
    """Without their widths, which a translation may change."""
    numbers, spans = iter(range(1, len(spans) + 1)), [_WIDTH.sub("", span) for span in spans]
    return [f"%{next(numbers)}${span[1:]}" if span[0] == "%" and UNNUMBERED.fullmatch(span) else span for span in spans]
