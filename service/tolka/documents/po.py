"""gettext catalogues. Messages without a translation get one, marked fuzzy; the others stay."""

import gettext
import re
from collections.abc import Sequence

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from tolka.documents.document import Document, Lines, Original, language_to_state
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation

_STRING = re.compile(r'\s*(?:msg\w+(?:\[\d+\])?\s+)?"(?:[^"\\]|\\.)*"\s*')
# polib parts lines as str.splitlines does, so these hide from it, as characters that Unicode keeps for such use.
_SEPARATORS, _HIDDEN = "\v\f\x1c\x1d\x1e\x85\u2028\u2029", "".join(map(chr, range(0xFDD0, 0xFDD8)))
_HIDE, _SHOW = str.maketrans(_SEPARATORS, _HIDDEN), str.maketrans(_HIDDEN, _SEPARATORS)


def read(original: Original) -> Document:
    lines = Lines(original)
    catalogue = _parse(lines.text)
    header = catalogue.metadata
    singular, forms = _plurals(header, original.target)
    header["Language"] = language_to_state(header.get("Language", ""), original)
    header["Content-Type"] = "text/plain; charset=UTF-8"
    entries = [
        entry for entry in catalogue if not (entry.obsolete or entry.msgstr or any(entry.msgstr_plural.values()))
    ]

    def write(translations: Sequence[Translation]) -> bytes:
        texts = (translation.text.translate(_HIDE) for translation in translations)
        for entry in entries:
            if entry.msgid_plural:
                one, many = next(texts), next(texts)
                entry.msgstr_plural = {form: one if form == singular else many for form in range(forms)}
            else:
                entry.msgstr = next(texts)
            entry.flags = list(dict.fromkeys(["fuzzy", *entry.flags]))
        return lines.encoded(str(catalogue).translate(_SHOW))

    texts = (text for entry in entries for text in [entry.msgid, entry.msgid_plural][: 1 + bool(entry.msgid_plural)])
    return Document([Passage([text.translate(_SHOW)]) for text in texts], write)


def _parse(text: str) -> polib.POFile:
    for number, line in enumerate(text.split("\n"), 1):  # polib takes a string that was cut short.
        if line.strip() and not line.lstrip().startswith("#") and not _STRING.fullmatch(line):
            raise InputError(f"line {number} is not valid in a PO file")
    try:
        return polib.pofile(text.translate(_HIDE) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(str(error)) from None


def _plurals(header: dict[str, str], language: str) -> tuple[int | None, int]:
    """The form for one thing, and the number of forms: by the header's rule, or else by the language's."""
    pattern = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
    try:
        if not (rule := pattern.search(header.get("Plural-Forms", ""))):
            header["Plural-Forms"] = str(get_plural(language.replace("-", "_")))
            rule = pattern.search(header["Plural-Forms"])
        assert rule
        return gettext.c2py(rule[2])(1) if rule[1] != "1" else None, int(rule[1])
    except (ValueError, ArithmeticError, UnknownLocaleError) as error:
        raise InputError(f"it needs a valid Plural-Forms header: {error}") from None
