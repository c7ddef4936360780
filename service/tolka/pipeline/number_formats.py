"""Writing a source's quantities in the target language's way."""

from collections.abc import Sequence

import regex

from tolka.languages.numbers import digits_of, formatted, readings, separators
from tolka.pipeline.masked import Mask, Span
from tolka.pipeline.quantities import NUMERAL, quantities

_SEPARATED = regex.compile(r"\d[.,]\d")


def quantity_spans(text: str, changed: Sequence[str], languages: tuple[str, str]) -> list[Span]:
    """Masks that write the `changed` quantities, or if those are not in `text` all numbers, in the target's way."""
    found, spans = quantities(text, languages[0]), list[Span]()
    own = [each for each in found if text[each.start : each.end] in changed]
    for each in own or found:
        end, written = each.rendered(*languages, bool(own)) or (each.bare_end or each.end, "")
        if not spans or spans[-1][1] <= each.start:
            spans.append((each.start, end, Mask((written,) if written else ())))
    return spans


def own_formats(source: str, languages: tuple[str, str]) -> dict[str, str]:
    """The target's spelling of each number that is surely one, and no version or section, by its digits."""
    formats, plain = dict[str, str](), set[str]()
    for each in quantities(source, languages[0]) if _SEPARATED.search(source) else ():
        digits, found = digits_of(each.numeral), readings(each.numeral, languages[0])
        grouped = bool(found) and len(digits) + bool(found[0][1]) < len(each.numeral)
        if found and not each.half and digits != each.numeral and (grouped or each.units or each.power):
            written = formatted(*found[0], languages[1], grouped)
            plain |= {digits} if formats.setdefault(digits, written) != written else set()
        else:
            plain.add(digits)
    return {digits: written for digits, written in formats.items() if digits not in plain}


def reformatted(text: str, formats: dict[str, str], language: str) -> str:
    """A number stays if the language reads it rightly, as it does one in groups that spaces part."""

    def own(match: regex.Match[str]) -> str:
        written, decimal = formats.get(digits_of(match[0]), match[0]), separators(language)[1]
        alike = match[0].partition(decimal)[2] == written.partition(decimal)[2]
        return match[0] if alike and not regex.search(rf"[[.,]--[{decimal}]]", match[0], regex.V1) else written

    return NUMERAL.sub(own, text) if formats else text
