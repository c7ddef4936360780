"""Passages with the translations that they already have: in a bilingual file, or in a second file."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from tolka.documents.document import Unit
from tolka.documents.files import WholeFile, read_file, read_original
from tolka.documents.formats import LOCALES, format_of
from tolka.documents.locales.entries import counterpart
from tolka.documents.locales.reader import parse
from tolka.documents.options import FileOptions
from tolka.errors import InputError, naming
from tolka.pipeline.passage import Passage


def read_units(path: Path, other: Path | None, options: FileOptions, source: str, target: str) -> Iterator[Unit]:
    format = options.format or format_of(str(path), options)
    if not other:
        with path.open("rb") as file:
            read = read_file(file, str(path), options, source, target)
        if not (isinstance(read, WholeFile) and read.document.units):
            raise InputError(f"{path} is not PO or XLIFF, so its translation must be in a second file")
        yield from read.document.units()
    elif format in LOCALES:
        ours, theirs = (_by_key(*each, replace(options, format=format)) for each in ((path, source), (other, target)))
        for key, passage in (dict.fromkeys(ours, Passage([])) | theirs).items():
            if own := counterpart(ours, key, target):
                yield Unit(own, replace(passage, place="key " + ".".join(key)), True)
    elif format in ("po", "xliff"):
        raise InputError(f"{path} holds its own translations: give it alone")
    else:
        yield from _in_order(path, other, replace(options, format=format or "text"), source, target)


def _by_key(path: Path, language: str, options: FileOptions) -> dict[tuple[str, ...], Passage]:
    with path.open("rb") as file, naming(path):
        strings = parse(options.format or "", read_original(file, options, language, language))
    return {key: entry.passage for key, entry in strings.root.leaves() if entry.passage}


def _in_order(path: Path, other: Path, options: FileOptions, source: str, target: str) -> Iterator[Unit]:
    with path.open("rb") as one, other.open("rb") as two:
        ours = read_file(one, str(path), options, source, target).passages()
        theirs = read_file(two, str(other), options, target, target).passages()
        for own, translation in zip_longest(ours, theirs):
            if own is None or translation is None:
                longer, place = (path, own.place) if own else (other, translation.place)
                raise InputError(f"The files are not aligned: from {place} on, {longer} has no counterpart")
            yield Unit(own, translation, True)
