"""Approved translations, which are used before the model is asked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeGuard

from tolka.languages.numbers import digits_of, formatted, readings
from tolka.languages.plurals import plural_examples, plural_rule
from tolka.pipeline.atoms import expanded
from tolka.pipeline.passage import Item, Kind, Tag, merged
from tolka.pipeline.patterns import protected
from tolka.pipeline.wrapping import rewrapped

FIRST_TAG = 0xF0000  # In an entry, the n-th tag of the source is a private character: this, plus 8 n, plus its kind.
MAX_TAGS = 8000

TAG = re.compile("[\U000f0000-\U000fffff]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_BRACED, _ASCII = re.compile(r"\{[^{}]*\}"), re.compile(r"[\0-\x7f\d]+")
_WRITTEN = re.compile(r"\d{1,3}(?:[ \xa0\u202f]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,'’]\d+)*")


class Variable(NamedTuple):
    start: int
    end: int
    is_number: bool


def sign(index: int, kind: Kind) -> str:
    return chr(FIRST_TAG + 8 * min(index, MAX_TAGS) + kind.value)


def is_carried(item: Item) -> TypeGuard[Tag]:
    return isinstance(item, Tag) and isinstance(item.data, Recalled)


def unpacked(items: Iterable[Item]) -> list[Item]:
    return [each for item in items for each in (item.data.items if is_carried(item) else [item])]


def form_key(text: str, count: int | None, language: str) -> str:
    """A plural form's source, which several forms may share, with the category that tells them apart."""
    return text if count is None else f"{text}\0{plural_rule(language)(count)}"


class MemoryLookup(Protocol):
    """The memories of all language pairs."""

    def has(self, source: str, target: str) -> bool: ...

    def of(self, source: str, target: str) -> Memory: ...


@dataclass(frozen=True, slots=True)
class Recalled:
    """The data of a tag that carries a finished sentence past the second of two models."""

    items: Sequence[Item]


class Memory:
    """For one language pair. Of two entries for one source, the later holds."""

    def __init__(self, entries: Iterable[tuple[str, str]], languages: tuple[str, str]) -> None:
        self._languages = languages
        self.entries: Mapping[str, str] = {" ".join(source.split()): target.strip() for source, target in entries}
        self._alike: dict[int, list[str]] = {}  # Shapes take long to find, so only those that are asked for are found.
        self._shapes: dict[int, dict[str, str]] = {}
        for source in self.entries:
            self._alike.setdefault(_fingerprint(source), []).append(source)

    def recall(self, items: Sequence[Item], count: int | None = None) -> list[Item] | None:
        """The translation of a passage or a sentence, with its own tags, and the white space and breaks around it."""
        front, core, back = _trimmed(items)
        tags = [item for item in core if isinstance(item, Tag) and item.kind is not Kind.WRAP]
        if not core or len(tags) > MAX_TAGS or any(isinstance(item, str) and TAG.search(item) for item in core):
            return None
        signs = {sign(index, tag.kind): tag for index, tag in enumerate(tags)}
        own = iter(signs)
        parts = [item if isinstance(item, str) else " " if item.kind is Kind.WRAP else next(own) for item in core]
        text = " ".join("".join(parts).split())
        keys = [form_key(text, count, self._languages[1])]
        keys += [text] * (count is not None and len(plural_examples(self._languages[1])) <= 2)
        target = next(filter(None, map(self._target, keys)), None)
        if target is None or sorted(TAG.findall(target)) != sorted(signs):
            return None
        found = merged(signs.get(part, part) for part in re.split(f"({TAG.pattern})", target))
        wraps = [(len("".join(parts[:at])) / len(text), item) for at, item in enumerate(core) if _is_wrap(item)]
        return [*front, *(_wrapped(found, wraps) if wraps else found), *back]

    def carry(self, items: Sequence[Item]) -> list[Item] | None:
        """Like `recall`, but as one tag, which the next model leaves alone."""
        return [Tag(Kind.BREAK, Recalled(found))] if (found := self.recall(items)) else None

    def _target(self, text: str) -> str | None:
        if (target := self.entries.get(text)) is not None:
            return target
        if (source := self._same_shape(text)) is None:
            return None
        target, swaps = self.entries[source], dict[str, str]()
        for old, new in zip(_variables(source), _variables(text), strict=True):
            before, after = source[old.start : old.end], text[new.start : new.end]
            if before != after:
                key = digits_of(before) if old.is_number else before
                after = self._number(before, after) if old.is_number else after
                if not after or swaps.setdefault(key, after) != after:
                    return None
        return _swapped(source, target, swaps, [text[each.start : each.end] for each in _variables(text)])

    def _same_shape(self, text: str) -> str | None:
        """The last source that differs from `text` only in its variables."""
        if (key := _fingerprint(text)) not in self._alike:
            return None
        if key not in self._shapes:
            self._shapes[key] = {_shape(source): source for source in self._alike[key]}
        return self._shapes[key].get(_shape(text))

    def _number(self, old: str, new: str) -> str:
        """In the target's format. Nothing if the words around it might have to change."""
        (source, target), grouped = self._languages, bool(re.search(r"\d{0,3}[.,]\d{3}(?!\d)", new))
        found = [readings(number[:40], source)[:1] for number in (old, new)]
        if not all(found) or max(len(old), len(new)) > 30:
            return "" if any(found) else new
        values = [float(".".join(each[0])) if each[0][1] else int(each[0][0]) for each in found]
        return formatted(*found[1][0], target, grouped) if len({*map(plural_rule(target), values)}) == 1 else ""


def _swapped(source: str, target: str, swaps: dict[str, str], values: list[str]) -> str | None:
    """Each variable that changes must stand in the target as often as in its source, and change wherever it stands."""

    def keyed(text: str, numbers: re.Pattern[str]) -> list[tuple[Variable, str]]:
        found = [(each, text[each.start : each.end]) for each in _variables(text, numbers)]
        return [(each, digits_of(own) if each.is_number else own) for each, own in found]

    ours, theirs = keyed(source, _NUMBER), keyed(target, _WRITTEN)
    changing = [key for (each, key), value in zip(ours, values, strict=True) if source[each.start : each.end] != value]
    if (
        not sorted(changing)
        == sorted(key for _, key in ours if key in swaps)
        == sorted(key for _, key in theirs if key in swaps)
    ):
        return None
    for each, key in reversed(theirs):
        target = target[: each.start] + swaps[key] + target[each.end :] if key in swaps else target
    return target


def _variables(text: str, numbers: re.Pattern[str] = _NUMBER) -> list[Variable]:
    """Placeholders, addresses and numbers, in order. An ICU choice has words of its own, so it is none."""
    found, position = [], 0
    for start, end, _ in [*protected(text), (len(text), len(text), "")]:
        found += [Variable(*match.span(), True) for match in numbers.finditer(text, position, start)]
        found += [Variable(start, end, False)] * (end > start and not re.search(r"\{.*\{.* ", text[start:end]))
        position = end
    return found


def _fingerprint(text: str) -> int:
    """Of its plain words, and its letters beyond ASCII. Texts of one shape share it."""
    text = _BRACED.sub("_", text) if "{" in text else text
    return hash((*filter(str.isalpha, text.split()), "" if text.isascii() else _ASCII.sub("", text)))


def _shape(text: str) -> str:
    for each in reversed(_variables(text)):
        text = text[: each.start] + "\2\1"[each.is_number] + text[each.end :]
    return text


def _is_wrap(item: Item) -> bool:
    return isinstance(item, Tag) and item.kind is Kind.WRAP


def _wrapped(items: list[Item], wraps: Sequence[tuple[float, Item]]) -> list[Item]:
    items = rewrapped(items, [(share, tag) for share, tag in wraps if isinstance(tag, Tag)])
    following = [*items[1:], ""]
    return [a.rstrip(" ") if isinstance(a, str) and _is_wrap(b) else a for a, b in zip(items, following, strict=True)]


def _trimmed(items: Sequence[Item]) -> tuple[list[Item], list[Item], list[Item]]:
    """What stands before its text, its text, and what stands after."""
    core = merged(expanded(items))
    edges: tuple[list[Item], list[Item]] = [], []
    for edge, at, strip in ((edges[0], 0, str.lstrip), (edges[1], -1, str.rstrip)):
        while core and (item.kind is Kind.BREAK if isinstance(item := core[at], Tag) else item.isspace()):
            edge.append(core.pop(at))
        if core and isinstance(item := core[at], str):
            core[at] = kept = strip(item)
            edge.append(item[len(kept) :] if at else item[: len(item) - len(kept)])
    return merged(edges[0]), core, merged(edges[1][::-1])
