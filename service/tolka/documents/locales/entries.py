"""What all locale files share: a tree of keys, whose leaves are texts."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tolka.documents.document import Original, is_same_language
from tolka.documents.edits import Draft, Edits, Range
from tolka.languages.plurals import CATEGORIES, plural_examples, plural_rule
from tolka.pipeline.passage import Item, Kind, Passage, Tag, plain, with_tags
from tolka.pipeline.patterns import AMOUNT

Key = tuple[str, ...]

_PLURAL = re.compile(rf"(|.*[_.])({'|'.join(CATEGORIES)})")
_LANGUAGE_KEY = re.compile(r"(?i)(?:@@)?(?:locale|lang|language)(?:_?code)?")


@dataclass(slots=True)
class Entry:
    """A key with its value, from `start` to `end`. If that is a text, its `passage` replaces the range `value`."""

    key: str
    start: int
    end: int
    value: Range = (0, 0)
    passage: Passage | None = None
    comma: str = ""  # Between its children.
    children: list[Entry] = field(default_factory=list)

    def leaves(self, path: Key = ()) -> Iterator[tuple[Key, Entry]]:
        for child in self.children:
            yield from [((*path, child.key), child)] if not child.children else child.leaves((*path, child.key))


@dataclass(frozen=True)
class Strings:
    """`verify` is as Edits takes it."""

    edits: Edits
    root: Entry
    verify: Callable[[str], object]
    errors: str = "strict"
    is_flat: bool = False  # Whether its entries simply follow each other, to the end of the file.


def text_passage(text: str, spell: Callable[[str], str], positional: bool = False) -> Passage:
    """A bar parts the plural forms of Vue, Laravel and Symfony."""
    parts = re.split(r"( ?\| ?(?:\{\d+\} |[\[\]]\d+, ?\S{1,4}[\[\]] )?)", text) if "|" in text else [text]
    items: list[Item] = [Tag(Kind.BREAK, part) if index % 2 else part for index, part in enumerate(parts)]
    if any(part.count("{") != part.count("}") or part.count("[") != part.count("]") for part in parts[::2]):
        items = [text]
    return Passage(items, write=partial(_spelled, spell), wrapped=True, positional=positional)


def _spelled(spell: Callable[[str], str], items: Sequence[Item]) -> str:
    return spell(with_tags(items))


def translate_entries(strings: Strings, original: Original, parent: Entry | None = None, path: Key = ()) -> None:
    parent, edits = parent or strings.root, strings.edits
    plurals = _plurals(parent)
    for entry in parent.children:
        if not entry.passage:
            translate_entries(strings, original, entry, (*path, entry.key))
        elif _names_language(entry, original):
            edits.replace(*entry.value, entry.passage.write([original.target]))
        else:
            match = _PLURAL.fullmatch(entry.key)
            forms = plurals.get(match[1], {}) if match else {}
            passage = _form(forms, match[2], original) if match and forms else entry.passage
            for category in plural_examples(original.target) if match and forms and match[2] == "other" else ():
                if match and category not in forms:
                    added = _keyed(_form(forms, category, original), (*path, match[1] + category))
                    _add_before(edits, parent.comma, entry, category, edits.ask(added, entry.start))
            number = edits.ask(_keyed(passage, (*path, entry.key)), entry.start)
            edits.replace(*entry.value, partial(_value, number, passage.items is not entry.passage.items))


def _keyed(passage: Passage, key: Key) -> Passage:
    return replace(passage, key=key, place="key " + ".".join(key))


def _value(number: int, is_another: bool, draft: Draft) -> str | None:
    return draft.translations[number].text if is_another or draft.differs(number) else None


def _names_language(entry: Entry, original: Original) -> bool:
    value = plain(entry.passage.items) if entry.passage and _LANGUAGE_KEY.fullmatch(entry.key) else ""
    return bool(re.fullmatch(r"[a-z]{2,3}(?:[-_]\w+)*", value)) and (
        entry.key.startswith("@") or is_same_language(value, original.source)
    )


def _plurals(parent: Entry) -> dict[str, dict[str, Passage]]:
    """Keys such as item_one and item_other, or plain one and other, by what they begin with."""
    found: dict[str, dict[str, Passage]] = {}
    for entry in parent.children:
        if entry.passage and (match := _PLURAL.fullmatch(entry.key)):
            found.setdefault(match[1], {})[match[2]] = entry.passage
    return {
        stem: forms
        for stem, forms in found.items()
        if "other" in forms and ("one" in forms or AMOUNT.search(plain(forms["other"].items)))
        if stem or len(forms) == len(parent.children)
    }


def _form(forms: dict[str, Passage], category: str, original: Original) -> Passage:
    """Where `one` is also for 21, "a file" will not do for it."""
    count, other = plural_examples(original.target).get(category), forms["other"]
    own = (
        forms.get(category) or (forms.get(plural_rule(original.source)(count)) if count is not None else None) or other
    )
    if count and plural_rule(original.target)(21) == category and not AMOUNT.search(plain(own.items)):
        own, count = (other, 21) if AMOUNT.search(plain(other.items)) else (own, count)
    return replace(own, count=count, write=forms.get(category, other).write)


def _add_before(edits: Edits, comma: str, other: Entry, category: str, number: int) -> None:
    """A category that the target has and the source lacks, laid out as `other` is."""
    text = edits.text
    key = category.join(text[other.start : other.value[0]].rsplit("other", 1))
    tail = text[other.value[1] : other.end] + comma + gap_before(text, other.start, comma)
    edits.replace(other.start, other.start, lambda draft: key + draft.translations[number].text + tail)


def counterpart(passages: Mapping[Key, Passage], key: Key, target: str) -> Passage | None:
    """The source's text for a key of the target's, which may be a plural category that the source lacks.

    None also for a category that the target has no use for.
    """
    match = _PLURAL.fullmatch(key[-1])
    other = passages.get((*key[:-1], match[1] + "other")) if match else None
    if match and other and match[2] not in plural_examples(target):
        return None
    return passages.get(key) or other


def gap_before(text: str, start: int, comma: str) -> str:
    """The white space that parts the entry at `start` from one beside it."""
    before = text[text.rfind("\n", max(start - 400, 0), start) + 1 : start][-400:]
    if not before.strip():
        return "\n" + before
    return " " if comma or before.strip("- ") else "\n" + " " * len(before)  # After the dash of YAML's lists.
