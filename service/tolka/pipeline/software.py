"""What programs' strings have: escaped quotes, counts, printf arguments and menu accelerators."""

from functools import partial

import regex

from tolka.languages.frequencies import is_listed, is_word
from tolka.languages.scripts import ATTACHED
from tolka.pipeline.atoms import Atoms, expanded, spelled
from tolka.pipeline.inline import Result
from tolka.pipeline.passage import Item, Kind, Passage
from tolka.pipeline.patterns import AMOUNT, UNNUMBERED, protected

MAX_LABEL = 100  # Characters of a string that may have an accelerator.

_ACCELERATOR = regex.compile(r"(?<![\w&])(?P<before>\p{L}*)(?P<sign>[&_])(?P<after>\p{L}+)(?![\w&;=])")
_APPENDED = regex.compile(r" ?\((?P<sign>[&_])(?P<after>[A-Z0-9])\)")  # As Chinese, Japanese and Korean menus have it.


def unescaped(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """If every ' or every " has a backslash, as in Android's and PHP's strings, so has each in the translation."""
    quotes = "".join(q for q in "'\"" if 0 < atoms.text.count("\\" + q) == atoms.text.count(q))
    if not quotes:
        return None
    edits = ((*match.span(), ()) for match in regex.finditer(rf"\\(?=[{quotes}])", atoms.text))
    return atoms.edited(edits), lambda result: ["\\" + item if item in [*quotes] else item for item in result.items]


def with_count(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """The model reads a plural form's count as a number of that form."""
    for start, end, _ in protected(atoms.text) if passage.count is not None else ():
        if AMOUNT.fullmatch(atoms.text, start, end):
            count = spelled(Kind.WORD, *atoms.items[start:end], reads=str(passage.count))
            return atoms.edited([(start, end, [count])]), lambda result: expanded(result.items)
    return None


def numbered(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """Where the program allows it, arguments get numbers, so that they may change places."""
    starts = _unnumbered(atoms) if passage.positional else []
    if len(starts) < 2 or regex.search(r"%\d+\$|%[^a-z ]*\*", atoms.text):
        return None
    return atoms.edited((at + 1, at + 1, [f"{n}$"]) for n, at in enumerate(starts, 1)), _unless_in_order


def _unnumbered(atoms: Atoms) -> list[int]:
    found = protected(atoms.text)
    return [start for start, end, kind in found if kind == "printf" and UNNUMBERED.fullmatch(atoms.text, start, end)]


def _unless_in_order(atoms: Atoms) -> list[Item]:
    numbers = list(regex.finditer(r"(?<=%)(\d+)\$", atoms.text))
    in_order = [int(match[1]) for match in numbers] == list(range(1, len(numbers) + 1))
    return atoms.edited((*match.span(), ()) for match in numbers if in_order)


def without_accelerator(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """The one & or _ of a label that marks a letter of a word: not that of AT&T or my_file."""
    text = atoms.prose(but=("name",)) if len(atoms.text) <= MAX_LABEL else ""
    appended, found = _APPENDED.search(text), list(_ACCELERATOR.finditer(text))
    if not appended and not (len(found) == 1 and _is_accelerator(found[0], languages[0])):
        return None
    match = appended or found[0]
    start, end = match.span(0 if appended else "sign")
    return atoms.edited([(start, end, ())]), partial(_with_accelerator, match["sign"], match["after"][0])


def _is_accelerator(match: regex.Match[str], language: str) -> bool:
    before, after, label = match["before"], match["after"], match.string.strip()
    known = is_word(before + after, language) or not is_listed(language)
    if match["sign"] == "&":
        return not before or (known and not after[0].isupper())
    if label.lstrip("_")[:1].islower() or label.count("_") > 1 or regex.search(r"(?<!\.)\.$", label):
        return False
    is_compound = all(len(part) > 2 and is_word(part, language) for part in (before, after))
    return (not before and after.istitle()) or (known and len(before + after) > 2 and not is_compound)


def _with_accelerator(sign: str, letter: str, atoms: Atoms) -> list[Item]:
    """On the same letter, best at a word's start, or else on the first. In Chinese and the like, in brackets."""
    text = atoms.prose()
    if not ATTACHED.search(text):
        for pattern in (rf"(?i)\b{letter}", f"(?i){letter}", r"\b[A-Za-z]", r"\p{L}"):
            if match := regex.search(pattern, text):
                return atoms.edited([(match.start(), match.start(), [sign])])
    end = len(text.rstrip(".…:： \r\n"))
    return atoms.edited([(end, end, [f"({sign}{letter.upper()})"])])
