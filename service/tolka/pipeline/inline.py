"""Markup within a line of text, and tags and invisible characters within a word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import regex

from tolka.languages.scripts import ATTACHED
from tolka.pipeline.atoms import CLOSE, OPEN, Atoms, Edit, Spelled, Undo, spelled
from tolka.pipeline.passage import Item, Kind, Passage, Tag

Result = tuple[Sequence[Item], Undo | None] | None

_INVISIBLE = regex.compile(r"(?<=[\p{L}\p{M}][\x02-\x04]{0,8})[\xad\u200b\u2060]++(?=[\x02-\x04]{0,8}\p{L})")
_TEXT = r"[^\n\x1c]"
# An opener, and where it has one its closer. The rest of each is `inner`, which is searched too.
_PAIRS = [
    regex.compile(pattern)
    for pattern in (
        rf"(?P<open>\[(?P<n>\w{{1,12}})(?:[= ][^\[\]\n]{{1,400}})?\])(?={_TEXT}{{0,1000}}?(?P<close>\[/(?P=n)\]))",
        rf"(?P<open><(?P<n>[\w:-]{{1,40}})(?: [^<>\n]{{1,400}})?>)(?={_TEXT}{{1,1000}}?(?P<close></(?P=n)>))",
        rf"(?P<open>\{{\\(?P<n>[ibus])1\}})(?={_TEXT}{{1,1000}}?(?P<close>\{{\\(?P=n)0\}}))",
        r"(?P<open>\\(?:text(?:bf|it|sc|sl)|emph|underline|(?:sub){0,2}section|chapter|caption|title|footnote)\*?\{)"
        r"(?=[^{}\n\x1c]{1,1000}(?P<close>\}))",
    )
]
_MARKS = [
    regex.compile(pattern)
    for pattern in (
        r"(?<![\p{Latin}\d*_~])(?!__[a-z]+__)(?P<open>\*{1,3}+|_{1,2}+|~~|==|\^\^)(?=[\p{L}\"“\x02])[^*_~=^\n\x1c]{1,400}(?<=\S)"
        r"(?P<close>(?P=open))(?![\p{Latin}\d*_~])",
        r"(?P<open>\[)(?!/)(?=[^\[\]]{0,400}?\p{L})[^\[\]\n\x1c]{1,400}(?P<close>\](?:\([^()\s]{1,2000}\))?)",
    )
]
_CODE = ("code", "tt", "kbd", "pre")
_SPACED = rf"(?:(?!{ATTACHED.pattern})[\p{{L}}\p{{N}}\p{{M}}])"
_WORD = regex.compile(rf"(?:{_SPACED}|\x02[-−+]?|\x03|(?<=\d)[.,](?=\d))++")
_NOTE = regex.compile(r"(?<=\p{L}|\D[.,;:!?)\"”\x03])(\x02{1,4})[^\p{L}\x02-\x05\x1c\ufffc]{1,24}(\x03{1,4})")
_ONE_PAIR = regex.compile(r"([^\x02\x03]*)(\x02+)([^\x02\x03]+)(\x03+)([^\x02\x03]*)")


@dataclass(frozen=True, slots=True)
class Part(Spelled):
    """Opens a pair around a word, of which the source's tags held only `held`, with so many letters on either side."""

    held: str
    before: int
    after: int


def without_invisibles(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """Soft hyphens and the like say where the source's words may break, and nothing about the translation's."""
    return atoms.edited((*match.span(), ()) for match in _INVISIBLE.finditer(atoms.text)), None


def with_markup(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """BBCode, LaTeX's text commands, subtitle styles, tags, emphasis and brackets, as pairs of tags."""
    edits: list[Edit] = []
    taken: set[int] = set()
    prose = atoms.prose(but=("name", "tag", "latex", "braces", "url"))
    for patterns, text in ((_PAIRS, prose), (_MARKS, atoms.prose(but=("name",)))):
        for match in (match for pattern in patterns for match in pattern.finditer(text)):
            (first, start), (end, last) = match.span("open"), match.span("close")
            if taken.isdisjoint((first, end)):
                taken |= {first, end}
                if match.groupdict().get("n") in _CODE:
                    edits.append((first, last, [spelled(Kind.WORD, *atoms.items[first:last])]))
                    continue
                name = "spelled " + match["open"]
                edits.append((first, start, [spelled(Kind.OPEN, *atoms.items[first:start], name=name)]))
                edits.append((end, last, [spelled(Kind.CLOSE, *atoms.items[end:last], name=name)]))
    return (atoms.edited(edits), None) if edits else None


def whole_words(atoms: Atoms, passage: Passage, languages: tuple[str, str]) -> Result:
    """A formula is kept with its tags, and so is a note's mark. Any other word is translated whole."""
    edits = [edit for match in _WORD.finditer(atoms.prose()) for edit in _for_word(atoms, *match.span())]
    for match in _NOTE.finditer(atoms.text):
        if len(match[1]) == len(match[2]):
            edits.append((*match.span(), [spelled(Kind.MARK, *atoms.items[match.start() : match.end()])]))
    return (atoms.edited(edits), partial(_narrowed, atoms.text[:1] == OPEN)) if edits else None


def _for_word(atoms: Atoms, start: int, end: int) -> Iterator[Edit]:
    text = atoms.text[start:end]
    if not regex.search(f"[{OPEN}{CLOSE}]", text.strip(OPEN + CLOSE)):
        return
    # Tags at its edges whose partners are in other words are no part of it.
    surplus = text.count(OPEN) - text.count(CLOSE)
    start, end = start + max(surplus, 0), end + min(surplus, 0)
    text, items = atoms.text[start:end], atoms.items[start:end]
    if not regex.fullmatch(r"((?:[^\x02\x03]++|\x02(?1)\x03)*+)", text[:200]):
        return
    pair, letters = _ONE_PAIR.fullmatch(text), regex.sub(f"[{OPEN}{CLOSE}]", "", text)
    opens, closes = (items[slice(*pair.span(group))] for group in (2, 4)) if pair else ([], [])
    if pair and regex.fullmatch(r"\d+\p{Ll}{2,3}", letters) and pair[1].isdecimal() and not pair[5]:
        yield start, end, [letters, spelled(Kind.MARK, *opens, *closes)]  # An ordinal's ending has no translation.
    elif not regex.search(r"\p{L}\p{Ll}{2}|\p{L}{4}|\p{Lo}{3}", letters):
        yield start, end, [spelled(Kind.WORD, *items)]
    elif pair and any(map(str.isalpha, pair[3])):
        opener = Tag(Kind.OPEN, Part(opens, pair[3], len(pair[1]), len(pair[5])), "part")
        yield start, end, [opener, letters, spelled(Kind.CLOSE, *closes, name="part")]


def _narrowed(opens_passage: bool, atoms: Atoms) -> list[Item]:
    """Onto the same letters, or else as many at the same place. An initial stays at the start of its passage."""
    edits: list[Edit] = []
    for match in regex.finditer(r"\x02([^\x02-\x05]+)\x03", atoms.text):
        opener, closer, word = atoms.items[match.start()], atoms.items[match.end() - 1], match[1]
        if not isinstance(opener, Tag) or not isinstance(part := opener.data, Part):
            continue
        size = min(len(part.held), len(word))
        at = word.lower().find(part.held.lower()) if part.before else 0
        at = at if at >= 0 else min(part.before if part.after else len(word), len(word) - size)
        at += match.start(1)
        if opens_passage and not edits and not part.before and size == 1 and atoms.text[0].isalpha():
            at = 0
        edits += [(match.start(), match.start(1), ()), (match.end(1), match.end(), ())]
        edits += [(at, at, [opener]), (at + size, at + size, [closer])]
    return atoms.edited(edits)
