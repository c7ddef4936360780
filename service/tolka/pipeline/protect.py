"""Find what the model must not translate, or cannot write."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator

import regex

from tolka.languages.scripts import UNSPACED
from tolka.pipeline.alphabet import Alphabet
from tolka.pipeline.glossary import Glossary, comparable
from tolka.pipeline.masked import BREAK_MASK, DECORATION_MASK, WORD_MASK, Mask, Masked, Span
from tolka.pipeline.patterns import AMOUNT, STAND_IN, UNNUMBERED, blanked, protected

MAX_ALIAS = 40  # Characters.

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


def protect(masked: Masked, alphabet: Alphabet, glossary: Glossary | None, language: str) -> Masked:
    """Mask patterns first, then glossary terms between them, then whatever else the model cannot write."""
    text = masked.text
    spans = [(at, at + 1, Mask(alias=mask.alias)) for at, mask in masked.masks.items() if mask.character == WORD_MASK]
    found = [
        (start, end, _for_pattern(text[start:end], kind, alphabet, glossary))
        for start, end, kind in protected(text, language)
    ]
    spans = _added(found, spans) if found else spans
    if glossary:
        terms = [(start, end, _for_term(term, text[start:end], alphabet)) for start, end, term in glossary.find(text)]
        spans = _added(spans, [term for term in terms if _on_one_line(text[term[0] : term[1]])])
    if not all(character.isspace() or alphabet.reading(character) for character in set(text)):
        spans = _added(spans, list(_unwritable(blanked(text, [span[:2] for span in spans]), alphabet)))
    return masked.with_masks(_merged(spans, masked))


def _for_pattern(text: str, kind: str, alphabet: Alphabet, glossary: Glossary | None) -> Mask:
    for start, end, term in glossary.find(text) if glossary else ():
        if end - start == len(text):
            return _for_term(term, text, alphabet)
    return Mask(
        alias=_alias(text, alphabet) if kind == "name" else "",
        is_amount=bool(AMOUNT.fullmatch(text)),
        in_order=bool(UNNUMBERED.fullmatch(text)),
    )


def _for_term(term: str, written: str, alphabet: Alphabet) -> Mask:
    """A term that maps to itself keeps its case."""
    return Mask((term,), _alias(term, alphabet), term=written, takes_case=comparable(term) != comparable(written))


def _alias(text: str, alphabet: Alphabet) -> str:
    readable = 2 < len(text) <= MAX_ALIAS and all(character == " " or alphabet.copies(character) for character in text)
    return text if readable and not STAND_IN.search(text) else ""


def _on_one_line(text: str) -> bool:
    return not regex.search(r"[\n\r\t\x1c]", text)


def _unwritable(text: str, alphabet: Alphabet) -> Iterator[Span]:
    """Symbols and whole words. The model reads a word without its accents if it can, and may translate a common one."""
    for match in _UNIT.finditer(text):
        unit = match[0]
        letters = unicodedata.normalize("NFC", unit.translate(_NO_JOINERS) if match["word"] else unit)
        if unit != BREAK_MASK and not all(map(alphabet.reading, letters)):
            bare = regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", unit)) if unit.isalpha() else ""
            character = DECORATION_MASK if _DECORATION.fullmatch(unit) or unit[-1] in "\ufe0f\u20e3" else WORD_MASK
            alias = _alias(bare, alphabet) if len(bare) > 3 else ""
            yield *match.span(), Mask(alias=alias, optional=bool(alias) and unit.islower(), character=character)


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
        if merged and not any(each.alias or each.term for each in (mask, merged[-1][2])):
            first, last, previous = merged[-1]
            untagged = bisect_left(tags, last) == bisect_left(tags, start + 1)
            alike = mask.character == previous.character
            if last == start or (untagged and alike and not masked.text[last:start].strip(" ")):
                character = mask.character if alike else WORD_MASK
                merged[-1] = (first, end, Mask(in_order=mask.in_order or previous.in_order, character=character))
                continue
        merged.append((start, end, mask))
    return merged
