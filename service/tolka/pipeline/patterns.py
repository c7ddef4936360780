"""What addresses, placeholders and code look like."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from tolka.languages.numbers import percent_comes_first
from tolka.languages.scripts import ATTACHED
from tolka.pipeline.masked import WORD_MASK

# A model may write its X in the alphabet around it.
STAND_IN = regex.compile(r"(?<![\p{Latin}\d])X\d+(?!\d)|(?<![^\W_])[ХΧ]\d+(?!\d)")
PRINTF = (
    r"(?<!\d)%(?:\d+\$|\([^()\s]{1,64}\))?[-+#0']{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh?|ll?|[zjtL])?"
    r"(?:[sdiufFeEgGxXocpr@m]|[aA]\b|<PRI\w{2,12}>)"
)
AMOUNT = regex.compile(
    r"%[^%]*[diuf]|%n|[$%#]?\{+ ?(?:n|(?:\w+_)?(?:count|num|number|total|amount)(?:_\w+)?)(?:, ?number)? ?\}+|:count"
)
UNNUMBERED = regex.compile(rf"(?!%\d+\$|%\(|%m){PRINTF}|\{{(?:[:!][^{{}}]*)?\}}")  # Filled in by their order.

_LETTER = "\x01"  # Patterns see this for each letter of a script that sets no space between itself and them.
_LINE = r"\n\r\t\x1c"
_BRACED = rf"[^{{}}{_LINE}]"
_URL_PART = (
    rf"[^\s\x1c<>\"()\[\]{WORD_MASK}{_LETTER}\p{{Extended_Pictographic}}“”«»،؛؟"
    r"\p{InCJKSymbolsAndPunctuation}\p{InHalfwidthAndFullwidthForms}]"
)
_URL_START = r"(?:\b[a-zA-Z][a-zA-Z0-9+.-]{1,15}://|\b(?:www\.|mailto:)|(?<![\w.-])(?:[\w-]{1,63}\.){1,6}[a-z]{2,10}/)"
# Every repetition is bounded or cannot fail, so a search takes linear time.
_PATTERNS = {
    # One that stands apart from such letters may have them in its path.
    "url": rf"(?:(?<={_LETTER})(?P<within>))?+{_URL_START}(?:{_URL_PART}|\({_URL_PART}{{0,200}}\)|"
    rf"\[{_URL_PART}{{0,200}}\]|(?(within)(?!)|(?<=[/=#_-]){_LETTER}++))*(?<![.,;:!?'’*])",
    "address": r"(?<![\w.+-])@?[\w.+%'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
    "printf": rf"{PRINTF}|%%|%[A-Z_]{{2,64}}%|(?<!\d)%[-_]?[a-zA-Z]\b|%#@\w{{1,64}}@",
    "argument": r"(?<![\w%])%L?\d\d?\b(?![.,]\d)",
    "latex": rf"(?<![\w$\\])\$\$?(?![\s$])(?!\d[\d.,]*[kKmMbB]?n? )[^${_LINE}]{{1,200}}(?<![\s(/–-])\$\$?(?![\w{{])|"
    rf"\\\([^{_LINE}]{{1,200}}?\\\)|\\\[[^{_LINE}]{{1,200}}?\\\]|"
    rf"\\(?![nrt](?:\p{{Lu}}|\b))[a-zA-Z]{{2,32}}\*?(?:\[[^\]{_LINE}]{{0,80}}\]|\{{{_BRACED}{{0,200}}\}}){{1,4}}|\\[%&#$_]",
    "braces": rf"[$%#]?\{{(?:{_BRACED}|\{{(?:{_BRACED}|\{{{_BRACED}{{0,80}}+\}}){{0,200}}+\}}){{0,200}}+\}}",
    "brackets": r"\[X\d+X\]|\[\^[\w-]{1,32}\]|\[\[[\w.-]{1,64}\]\]",
    "tag": r"</?[A-Za-z0-9|][\w:|-]{0,40}"
    r"""(?: +[\w:-]{1,40}=(?:"[^"\n\x1c]{0,400}"|'[^'\n\x1c]{0,400}'|\w{1,40})){0,20} ?/?>""",
    "code": rf"(?::[a-z:]{{2,24}}:)?(?P<ticks>``?)"
    r"(?![^`'\n]{0,200}[^\s`'(=\[,]'(?![a-zA-Z]))"  # Not a quotation such as `this'.
    rf"[^`{_LINE}]{{1,200}}(?P=ticks)|"
    r"&#?\w{2,10};|(?<![\w:]):[a-z][a-z0-9_+-]{1,40}:(?![\w:])|"
    r"@(?:\.[a-z]+)?:[\w.]*\w|(?<![^\s(\[\"'“„«\x01])[:!][a-zA-Z_][a-zA-Z0-9_]{1,40}|"
    r"(?<![\w-])-[a-zA-Z](?=, --)|(?<![\w-])--[a-z][\w-]{0,63}(?:=[\w/,:-]{1,64})?|"
    r"(?<![\w+/=])(?=[\w+/]{0,64}\d)(?=[\w+/]{0,64}[a-zA-Z])[A-Za-z0-9+/]{32,}+={0,2}",  # A hash, a key or Base64.
    "variable": rf"\$t\([^(){_LINE}]{{1,200}}\)|(?<!\w)\$[A-Za-z_]\w+\$?|"
    r"(?<!\w)\$\d(?![.,]?\d|\w|[ -]?(?:[mbt]r?illion|thousand|hundred))",
    "path": r"(?<![\w/.])(?:~|\.\.?)?(?:/[\w.-]+){2,}/?(?<!\.)|\b[A-Z]:\\[\w.\\-]*(?<!\.)|\\[nrt]|\\[a-zA-Z]{2,32}",
    "colour": r"\x1b\[[\d;]{0,32}[A-Za-z]",
    "stand_in": STAND_IN.pattern,
    # These read well as they are, so the model sees them, and is checked for copying them.
    "name": r"(?<![\w@#&])[@#]\p{L}\w*|\b(?=\w{0,64}_)\w*\p{L}\w*|\b(?:about|chrome|data|file|tel|urn):[a-z][\w-]+|"
    r"(?<![\w.-])[\w-]{2,63}(?:(?:\.[a-z][a-z0-9]{1,3}){1,3}|(?:\.[a-zA-Z][\w-]{1,31}){2,8})\b",
}
_PROTECTED = regex.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))
_FIRST = regex.compile(r"%1\b(?![.,]\d)")
_SUSPECT = regex.compile(r"[%{<`&$\\@#_/\[]|[XХΧ]\d|[.:!][a-zA-Z]|--|\w{32}")  # Without one, no pattern matches.


class Found(NamedTuple):
    start: int
    end: int
    kind: str


def protected(text: str, language: str = "en") -> Iterator[Found]:
    if not _SUSPECT.search(text):
        return
    for match in _PROTECTED.finditer(text if text.isascii() else ATTACHED.sub(_LETTER, text)):
        # Where %50 is a percentage, only %1 and what comes with it are arguments.
        if match.lastgroup != "argument" or not percent_comes_first(language) or _FIRST.search(text, endpos=2000):
            yield Found(*match.span(), match.lastgroup or "")


def unprotected(text: str) -> str:
    """With spaces in place of each address, placeholder and the like."""
    return blanked(text, [found[:2] for found in protected(text)])


def blanked(text: str, ranges: list[tuple[int, int]], filler: str = " ") -> str:
    parts, position = [], 0
    for start, end in ranges:
        parts += [text[position:start], filler * (end - start)]
        position = end
    return "".join([*parts, text[position:]])
