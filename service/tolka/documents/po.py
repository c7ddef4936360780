"""gettext catalogues. Messages without a translation get one, marked fuzzy; the others stay."""

import gettext
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tolka.documents.document import Decoded, Document, Original, Unit
from tolka.documents.edits import Draft, Edits
from tolka.documents.locales.entries import Entry, Strings
from tolka.documents.po_syntax import Message, parse, quoted
from tolka.errors import InputError
from tolka.languages.cldr import locale_of
from tolka.languages.plurals import COUNTS, typical
from tolka.pipeline.memory import form_key
from tolka.pipeline.passage import Passage, plain
from tolka.pipeline.patterns import AMOUNT
from tolka.pipeline.request import Translation

_CHARSET = re.compile(rb"Content-Type:[^\"\n]*charset=(?!CHARSET)([\w.-]+)")
_RULE = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_POSITIONAL = {f"{name}-format" for name in ("c", "objc", "php", "perl", "awk", "java-printf", "tcl")}
_CREDITS = ("translator-credits", "translator_credits", "Your names", "Your emails")  # Not texts, but requests.

Forms = list[list[int]]  # The counts that each plural form is for.


class Catalogue:
    def __init__(self, original: Original) -> None:
        original.check_marks(b"\n")
        decoded = original.decoded(_CHARSET)
        self.edits = Edits(Decoded(decoded.text) if decoded.mark else decoded)  # gettext reads no byte-order mark.
        self.messages = self.parse(self.edits.text)
        self.head = next((each for each in self.messages if not each.key), None)
        self.header = dict(re.findall(r"(?m)^([\w-]+):[ \t]*(.*)$", self.head.translations[0] if self.head else ""))
        self.messages = [each for each in self.messages if each is not self.head]

    def parse(self, text: str) -> list[Message]:
        return list(parse(text, self.edits.decoded.encoding))

    def units(self, forms: Forms) -> Iterator[Unit]:
        for message in self.messages:
            if any(texts := message.translations) and message.key not in _CREDITS:
                for source, text in zip(self.passages(message, forms, False), texts, strict=False):
                    yield Unit(source, Passage([text], place=source.place), "fuzzy" not in message.flags)

    def passages(self, message: Message, forms: Forms, is_copy: bool) -> Iterator[Passage]:
        """One for each form. The singular serves a form that is also for 21 only if it shows its count."""
        texts = [message.get("singular"), message.get("plural")]
        if is_copy and all(own := message.translations):
            texts = [own[0], own[-1]]
        place, positional = f"line {self.edits.line(message.match.end('comments'))}", _POSITIONAL & {*message.flags}
        passage = Passage(texts[:1], place=place, key=(message.key,), wrapped=True, positional=bool(positional))
        if not message.match["plural"]:
            yield passage
            return
        shows_count = len(AMOUNT.findall(texts[0])) >= len(AMOUNT.findall(texts[1])) > 0
        for counts in forms:
            is_singular = 1 in counts and 2 not in counts and (shows_count or max(counts) == 1)
            count = 1 if is_singular else min((each for each in counts if each != 1), key=typical, default=7)
            yield replace(passage, items=[texts[not is_singular]], count=count)


def read(original: Original) -> Document:
    catalogue = Catalogue(original)
    edits, head, header = catalogue.edits, catalogue.head, catalogue.header
    stated = header.get("Language", "")
    # A catalogue in the source language has the source's texts as its translations.
    is_copy = bool(stated) and not original.is_target(stated) and original.is_source(stated)
    wanted = {"Language": original.language_to_state("" if is_copy else stated).replace("-", "_")}
    if _RULE.search(original.options.plural_forms):
        wanted["Plural-Forms"] = original.options.plural_forms
    elif is_copy or not _RULE.search(header.get("Plural-Forms", "")):
        wanted["Plural-Forms"] = _usual_rule(original.target)
    if not _CHARSET.search(f"Content-Type: {header.get('Content-Type')}".encode()):
        wanted["Content-Type"] = f"text/plain; charset={edits.decoded.encoding.upper()}"
    forms = _forms((header | wanted)["Plural-Forms"])
    edits.replace(*(head.match.span("targets") if head else (0, 0)), lambda _: _header(head, header, wanted))
    for message in catalogue.messages:
        if (is_copy or not any(message.translations)) and message.get("singular") not in _CREDITS:
            _fill(edits, message, list(catalogue.passages(message, forms, is_copy)))

    def write(translations: Sequence[Translation]) -> bytes:
        """In UTF-8, if its own character set lacks a letter."""
        try:
            return edits.document(catalogue.parse).write(translations)
        except UnicodeEncodeError:
            wanted["Content-Type"] = "text/plain; charset=UTF-8"
            return edits.written(translations).encode()

    return Document(edits.passages, write, lambda: () if is_copy else catalogue.units(forms))


def approved(original: Original) -> tuple[str, str, list[tuple[str, str]]]:
    """Its languages, and its translations that are not fuzzy."""
    catalogue, pairs = Catalogue(original), []
    language, rule = catalogue.header.get("Language", ""), catalogue.header.get("Plural-Forms", "")
    forms = _forms(rule) if _RULE.search(rule) else [[1], [7]]
    for message in catalogue.messages:
        if "fuzzy" in message.match["comments"] and "fuzzy" in message.flags:
            continue
        if not message.match["plural"]:
            pairs.append((message.get("singular"), message.translations[0]))
            continue
        for own, text in zip(catalogue.passages(message, forms, False), message.translations, strict=False):
            pairs += [(form_key(plain(own.items), count, language), text) for count in (own.count, None)]
    return catalogue.header.get("X-Source-Language", ""), language, [pair for pair in pairs if pair[1].strip()]


def strings(original: Original) -> Strings:
    """Its messages by key. A translator's comments are no part of one, and its being fuzzy is."""
    catalogue = Catalogue(original)
    root = Entry("", 0, len(catalogue.edits.text))
    for message in catalogue.messages:
        texts = message.translations
        state = Passage(["\0".join([*texts, str("fuzzy" in message.flags)]) * any(texts)])
        root.children.append(Entry(message.key, message.after(" "), message.match.end(), passage=state))
    return Strings(catalogue.edits, root, catalogue.parse, is_flat=True)


def _fill(edits: Edits, message: Message, passages: Sequence[Passage]) -> None:
    numbers = [edits.ask(passage, 0) for passage in passages]
    names = [f"msgstr[{form}]" for form in range(len(numbers))] if message.match["plural"] else ["msgstr"]

    def write(draft: Draft) -> str:
        texts = (draft.translations[number].text for number in numbers)
        return "\n".join(f"{name} {quoted(text)}" for name, text in zip(names, texts, strict=True))

    edits.replace(at := message.after(" ."), at, lambda draft: f"#. {draft.note(numbers)}\n")
    edits.replace(*message.match.span("targets"), write)
    if "fuzzy" not in message.flags:
        at = edits.text.find("#,", message.after(" .:"), message.match.end("comments")) + 2 if message.flags else 1
        at, flag = (at, " fuzzy,") if at > 1 else (message.after(" .:"), "#, fuzzy\n")
        edits.replace(at, at, flag)


def _header(head: Message | None, header: dict[str, str], wanted: dict[str, str]) -> str | None:
    if all(header.get(name) == value for name, value in wanted.items()):
        return None
    text = head.translations[0] if head else ""
    text += "\n" * bool(text and not text.endswith("\n"))
    for name, value in wanted.items():
        line = f"{name}: {value}\n"
        text = re.sub(rf"(?m)^{name}:.*\n", line.replace("\\", r"\\"), text) if name in header else text + line
    return f"msgstr {quoted(text)}" if head else f'msgid ""\nmsgstr {quoted(text)}\n\n'


def _usual_rule(language: str) -> str:
    from babel.messages.plurals import get_plural

    if not (locale := locale_of(language)):
        raise InputError(f"it needs a Plural-Forms header, since none is known for {language}")
    return str(get_plural(locale))


def _forms(rule: str) -> Forms:
    match = _RULE.search(rule)
    assert match
    try:
        form_of = gettext.c2py(match[2])
        chosen = [(form_of(count), count) for count in COUNTS]
    except (ValueError, ArithmeticError) as error:
        raise InputError(f"it needs a valid Plural-Forms header: {error}") from None
    return [[count for own, count in chosen if own == form] for form in range(int(match[1]))]
