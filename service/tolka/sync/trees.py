"""Carry entries from one locale file into another of the same format, and take entries out. All else stays."""

import re
from collections.abc import Collection

from tolka.documents.edits import Edits
from tolka.documents.locales.entries import Entry, Key, Strings, gap_before


def carried(new: Strings, old: Strings, keys: Collection[Key]) -> bytes:
    """`old`, with the entries of `keys` as `new` has them. One that it lacks goes after its neighbour in `new`."""
    edits, touched = Edits(old.edits.decoded), {key[:length] for key in keys for length in range(len(key) + 1)}

    def laid_out(entry: Entry, at: int, comma: str) -> str:
        ours, theirs = gap_before(new.edits.text, entry.start, comma), gap_before(edits.text, at, comma)
        text = new.edits.text[entry.start : entry.end]
        return text.replace(ours, theirs) if ours[0] == theirs[0] == "\n" and not new.is_flat else text

    def merge(ours: Entry, theirs: Entry, path: Key) -> None:
        present, before = {child.key: child for child in theirs.children}, None
        for child in ours.children:
            other = present.get(child.key)
            if (key := (*path, child.key)) in touched:
                if other and other.children and child.children:
                    merge(child, other, key)
                elif other:
                    edits.replace(other.start, other.end, laid_out(child, other.start, theirs.comma))
                else:
                    insert(child, theirs, before)
            before = other or before

    def insert(entry: Entry, parent: Entry, before: Entry | None) -> None:
        start = (before or parent.children[0]).start
        text, gap = laid_out(entry, start, parent.comma), gap_before(edits.text, start, parent.comma)
        gap = parent.comma + "\n" * (new.is_flat and new.edits.text.endswith("\n\n", 0, entry.start)) + gap
        if before:
            end = before.end if parent.comma else _with_comment(edits.text, before.end)
            edits.replace(end, end, gap + text)
        else:
            edits.replace(start, start, text + gap)

    if old.root.children:
        merge(new.root, old.root, ())
    elif keys:  # It has no entry whose layout could be followed, but may have comments or a header.
        if new.is_flat and edits.text.strip():
            edits.replace(len(edits.text), len(edits.text), "\n" + new.edits.text[new.root.children[0].start :])
        else:
            edits.replace(0, len(edits.text), new.edits.text)
    return _encoded(edits, old)


def without(old: Strings, keys: Collection[Key]) -> bytes:
    """A parent that is left with no entry goes too."""
    edits, text = Edits(old.edits.decoded), old.edits.text

    def is_gone(entry: Entry, key: Key) -> bool:
        return all(is_gone(each, (*key, each.key)) for each in entry.children) if entry.children else key in keys

    def remove(parent: Entry, path: Key) -> None:
        last, is_after_one = None, False
        for child in parent.children:
            if is_gone(child, key := (*path, child.key)):
                start = child.start
                while start > (last.end if last else 0) and text[start - 1].isspace():
                    start -= 1
                edits.replace(start, child.end, "")
                neighbour = last if is_after_one and last else child
                if parent.comma and (comma := _COMMA.match(text, neighbour.end)):
                    edits.replace(comma.end() - 1, comma.end(), "")
            else:
                remove(child, key)
                is_after_one = True
            last = child

    remove(old.root, ())
    return _encoded(edits, old)


_COMMA = re.compile(r"(?:\s|/\*.*?\*/|//[^\n]*+)*+,", re.DOTALL)


def _with_comment(text: str, end: int) -> int:
    """Past any comment on the rest of the line."""
    match = re.compile(r"[ \t]*(?:(?:#|//).*|/\*.*\*/|<!--.*-->)?[ \t]*(?=\n|\Z)").match(text, end)
    return match.end() if match else end


def _encoded(edits: Edits, old: Strings) -> bytes:
    return edits.document(errors=old.errors).write([])
