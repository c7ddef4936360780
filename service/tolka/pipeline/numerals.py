"""Whether a translation has its source's numbers, in any format or as words."""

from collections import Counter
from collections.abc import Iterator

import regex

from tolka.languages.numbers import reformatted, spellings
from tolka.pipeline.masked import Mask
from tolka.pipeline.protect import STAND_IN, Span

_NUMBER = regex.compile(r"\d+(?:[.,:'’]\d+)*")
_ROMAN = regex.compile(r"\b[IVX]+(?=\p{Ll}{0,3}\b)")
# Digits in groups of three are one number, whatever parts them. Any other separator parts two.
_GROUPED = r"[1-9]\d{{0,2}}(?:[{}]\d{{3}}(?!\d))+|\d+"
_READINGS = [regex.compile(_GROUPED.format(separators)) for separators in (".,'’", r".,'’\s")]


def changed_numbers(source: str, target: str, languages: tuple[str, str]) -> list[str]:
    """The numbers that `target` lacks, then those that it adds."""
    written, source, target = target, STAND_IN.sub("", source).casefold(), STAND_IN.sub("", target).casefold()
    if sorted(_NUMBER.findall(source)) == sorted(_NUMBER.findall(target)):
        return []
    # A space may group digits or part two numbers; any reading that agrees will do.
    readings = [(_numbers(source, ours), _numbers(target, theirs)) for ours in _READINGS for theirs in _READINGS]
    ours, theirs = min(readings, key=lambda pair: (pair[0] - pair[1]).total() + (pair[1] - pair[0]).total())
    lost, added = ours - theirs, theirs - ours
    for number in list(lost.elements()):
        if form := next((form for form in _other_forms(number, source, target, languages[1]) if added[form]), None):
            lost[number] -= 1
            added[form] -= 1
        elif _roman(number) in _ROMAN.findall(written) or _spelled(number, target, languages[1]):
            lost[number] -= 1
    new = [
        n
        for n in added.elements()
        if (n in ours or len(n) > 2) and not _spelled(n, source, languages[0], any_word=True)
    ]
    return [*lost.elements(), *new]


def number_spans(text: str, languages: tuple[str, str]) -> list[Span]:
    """Each number, masked in the target language's format if it is a well-formed decimal in the source's."""
    found = ((match.span(), reformatted(match[0], *languages)) for match in _NUMBER.finditer(text))
    return [(*span, Mask((number,) if number else ())) for span, number in found]


def _numbers(text: str, reading: regex.Pattern[str]) -> Counter[str]:
    """Without idle zeros: those of 07, 2.50 and 5:00, but not that of 0.05."""
    numbers: Counter[str] = Counter()
    for match in reading.finditer(text):
        digits = "".join(str(int(digit)) for digit in match[0] if digit.isdecimal())
        before, after = text[max(match.start() - 24, 0) : match.start()], text[match.end() : match.end() + 2]
        if regex.search(r"\d[.,:h]$", before) and not regex.match(r"[.,]\d", after):
            in_date = regex.search(r"\d[.,]\d\d?[.,]$", before)
            digits = digits if in_date else digits.rstrip("0")
            if digits:
                numbers[digits if regex.search(r"(?<!\d)0[.,]$", before) else digits.lstrip("0") or "0"] += 1
        else:
            numbers[digits.lstrip("0") or "0"] += 1
    return numbers


def _roman(number: str) -> str:
    ones = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
    return "X" * (int(number) // 10) + ones[int(number) % 10] if len(number) <= 2 else ""


def _other_forms(number: str, source: str, target: str, language: str) -> Iterator[str]:
    if len(number) <= 2 and regex.search(r"\d\s?(?:[ap]\.?m\b|o.clock)|noon|evening|night", source + " " + target):
        yield from (str(int(number) + 12), str(int(number) - 12))
    if number.endswith("0") and regex.search(rf"{number}['’]?s", source):  # A decade.
        yield from (number[2:], "19" + number, "20" + number)
    for zeros in ("000", "000000", "000000000"):
        if number.endswith(zeros) and _spelled("2" + zeros, target, language, last_word=True):
            yield number.removesuffix(zeros)


def _spelled(number: str, text: str, language: str, last_word: bool = False, any_word: bool = False) -> bool:
    """Whether `text` has the number in words, whatever their ending."""
    for spelling in spellings(number, language) if len(number) <= 12 else ():
        words = regex.findall(r"\p{L}+", spelling)
        for phrase in ([word] for word in words) if any_word else [words[-1:] if last_word else words]:
            stem = r"\W?".join(phrase)
            if phrase and regex.search(rf"\b{stem[:-1] if len(phrase[-1]) > 4 else stem}", text):
                return True
    return False
