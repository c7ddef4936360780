"""Find what the model must not translate, or cannot write."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator

import regex

from tolka.languages.scripts import UNSPACED
from tolka.pipeline.alphabet import Alphabet
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.masked import BREAK_MASK, DECORATION_MASK, WORD_MASK, Mask, Masked

Span = tuple[int, int, Mask]

MAX_ALIAS = 40  # Characters.
STAND_IN = regex.compile(r"(?<![^\W_])X\d+(?!\d)")

_LINE = r"\n\r\t\x1c"
_BRACED = rf"[^{{}}{_LINE}]"
_URL_PART = rf"[^\s\x1c<>\"()\[\]{WORD_MASK}\p{{Extended_Pictographic}}“”«»，。]"
# Every repetition is bounded or cannot fail, so a search takes linear time.
_PATTERNS = {
    "url": rf"(?:\b[a-zA-Z][a-zA-Z0-9+.-]{{1,15}}://|\b(?:www\.|mailto:)|"
    r"(?<![\w.-])(?:[\w-]{1,63}\.){1,6}[a-z]{2,10}/)"
    rf"(?:{_URL_PART}|\({_URL_PART}{{0,200}}\)|\[{_URL_PART}{{0,200}}\])*(?<![.,;:!?'’*])",
    "address": r"(?<![\w.+-])@?[\w.+%'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
    "printf": r"(?<!\d)%(?:\d+\$|\([\w.]{1,64}\))?[-+#0']{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh?|ll?|[zjtL])?"
    r"[sdiufFeEgGxXocpr@]|%%|%[A-Z_]{2,64}%|(?<![\w%])%\d\d?\b",
    "braces": rf"[$%#]?\{{(?:{_BRACED}|\{{(?:{_BRACED}|\{{{_BRACED}{{0,80}}+\}}){{0,200}}+\}}){{0,200}}+\}}",
    "brackets": r"\[X\d+X\]|\[\^[\w-]{1,32}\]",
    "tag": r"</?[A-Za-z0-9|][\w:|-]{0,40}"
    r"""(?: +[\w:-]{1,40}=(?:"[^"\n\x1c]{0,400}"|'[^'\n\x1c]{0,400}'|\w{1,40})){0,20} ?/?>""",
    "code": rf"`[^`{_LINE}]{{1,200}}`|&#?\w{{2,10}};|(?<![\w:]):[a-z][a-z0-9_+-]{{1,40}}:(?![\w:])|\$[A-Z_][A-Z0-9_]+",
    "path": r"(?<![\w/.])(?:~|\.\.?)?(?:/[\w.-]+){2,}/?(?<!\.)|\b[A-Z]:\\[\w.\\-]*(?<!\.)|\\[nrt]",
    "colour": r"\x1b\[[\d;]{0,32}[A-Za-z]",
    "stand_in": STAND_IN.pattern,
    # These read well as they are, so the model sees them, and is checked for copying them.
    "name": r"(?<![\w@#&])[@#]\p{L}\w*|\b(?=\w{0,64}_)\w*\p{L}\w*|"
    r"(?<![\w.-])[\w-]{2,63}(?:\.[a-z][a-z0-9]{1,3}){1,3}\b",
}
_PROTECTED = regex.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))
_AMOUNT = regex.compile(r"%[^%]*[diuf]|[$%#]?\{+ ?(?:n|(?:\w+_)?(?:count|num|number|total|amount)(?:_\w+)?) ?\}+")
_SUSPECT = regex.compile(r"[%{<`&$\\@#_/\[]|X\d|[.:][a-z]")  # Without one of these, no pattern matches.
_NO_JOINERS = str.maketrans("", "", "\u200c\u200d")  # Part of the spelling of Persian, which vocabularies leave out.
# A word or a symbol. In a script without spaces, each character.
_UNIT = regex.compile(
    rf"(?P<word>{UNSPACED.pattern}\p{{M}}*+|(?:(?!{UNSPACED.pattern})"
    r"[\p{L}\p{N}]\p{M}*+[\u200c\u200d]?)+)(?![\ufe0f\u20e3])"
    r"|\p{Regional_Indicator}{1,2}[\p{M}\u200d]*+|(?!\s)\X"  # At each flag, \X would count all flags before it.
)
_DECORATION = regex.compile(  # Not signs such as ™ and ℃, which belong to a word.
    r"(?![\p{InLetterlikeSymbols}\p{InCJKCompatibility}©®°])"
    r"[\p{So}\p{Cf}\p{M}\p{Emoji_Modifier}\p{Extended_Pictographic}\p{Regional_Indicator}•·→←⇒]+"
)


def protect(masked: Masked, alphabet: Alphabet, glossary: Glossary | None) -> Masked:
    """Mask patterns first, then glossary terms between them, then whatever else the model cannot write."""
    text = masked.text
    spans = [(at, at + 1, Mask()) for at, mask in masked.masks.items() if mask.character == WORD_MASK]
    if _SUSPECT.search(text):
        found = [(*match.span(), _for_match(match, alphabet, glossary)) for match in _PROTECTED.finditer(text)]
        spans = _added(found, spans)
    if glossary:
        terms = [(start, end, _for_term(term, alphabet)) for start, end, term in glossary.find(text)]
        spans = _added(spans, [term for term in terms if _on_one_line(text[term[0] : term[1]])])
    if not all(character.isspace() or alphabet.translates(character) for character in set(text)):
        spans = _added(spans, list(_unwritable(_blanked(text, spans), alphabet)))
    return masked.with_masks(_merged(spans, masked))


def unprotected(text: str) -> str:
    """With a space for each address, placeholder and the like."""
    return _PROTECTED.sub(" ", text)


def _for_match(match: regex.Match[str], alphabet: Alphabet, glossary: Glossary | None) -> Mask:
    for start, end, term in glossary.find(match[0]) if glossary else ():
        if end - start == len(match[0]):
            return _for_term(term, alphabet)
    return Mask(
        alias=_alias(match[0], alphabet) if match.lastgroup == "name" else "",
        is_amount=bool(_AMOUNT.fullmatch(match[0])),
    )


def _for_term(term: str, alphabet: Alphabet) -> Mask:
    return Mask((term,), _alias(term, alphabet), is_term=True)


def _alias(text: str, alphabet: Alphabet) -> str:
    readable = 2 < len(text) <= MAX_ALIAS and all(character == " " or alphabet.copies(character) for character in text)
    return text if readable and not STAND_IN.search(text) else ""


def _on_one_line(text: str) -> bool:
    return not regex.search(f"[{_LINE}]", text)


def _unwritable(text: str, alphabet: Alphabet) -> Iterator[Span]:
    """Symbols and whole words. The model reads a word without its accents if it can, and may translate a common one."""
    for match in _UNIT.finditer(text):
        unit = match[0]
        letters = unicodedata.normalize("NFC", unit.translate(_NO_JOINERS) if match["word"] else unit)
        if unit != BREAK_MASK and not all(map(alphabet.translates, letters)):
            bare = regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", unit)) if unit.isalpha() else ""
            character = DECORATION_MASK if _DECORATION.fullmatch(unit) or unit[-1] in "\ufe0f\u20e3" else WORD_MASK
            alias = _alias(bare, alphabet) if len(bare) > 3 else ""
            yield *match.span(), Mask(alias=alias, optional=bool(alias) and unit.islower(), character=character)


def _blanked(text: str, spans: list[Span]) -> str:
    parts, position = [], 0
    for start, end, _ in spans:
        parts += [text[position:start], " " * (end - start)]
        position = end
    return "".join([*parts, text[position:]])


def _added(spans: list[Span], others: list[Span]) -> list[Span]:
    """`spans`, and those of `others` that overlap none of them."""
    starts = [start for start, _, _ in spans]
    free = [
        other for other in others if not (before := bisect_left(starts, other[1])) or spans[before - 1][1] <= other[0]
    ]
    return sorted(spans + free, key=lambda span: span[0])


def _merged(spans: list[Span], masked: Masked) -> list[Span]:
    """Join stand-ins that touch, or have only spaces between them: the model loses count of a long row."""
    tags, merged = [placed.at for placed in masked.tags], list[Span]()
    for start, end, mask in spans:
        if merged and not any(each.alias or each.is_term for each in (mask, merged[-1][2])):
            first, last, previous = merged[-1]
            untagged = bisect_left(tags, last) == bisect_left(tags, start + 1)
            alike = mask.character == previous.character
            if last == start or (untagged and alike and not masked.text[last:start].strip(" ")):
                merged[-1] = (first, end, Mask(character=mask.character if alike else WORD_MASK))
                continue
        merged.append((start, end, mask))
    return merged
