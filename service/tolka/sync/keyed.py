"""Locale files, PO and XLIFF, by key. The translated file is edited in place, so it keeps its order and comments."""

from collections.abc import Sequence
from dataclasses import replace

from tolka.documents import po
from tolka.documents.document import Original
from tolka.documents.files import read_document
from tolka.documents.locales.entries import Entry, Key, Strings
from tolka.documents.locales.reader import parse
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka.sync import trees
from tolka.sync.records import NOTHING, Plan, Record, content_of, hashed, judged, untranslated


def plan(original: Original, current: bytes | None, records: dict[str, Record], accept: bool) -> Plan:
    format, options = original.options.format or "", original.options

    def read(data: bytes) -> Strings:
        return parse(format, Original(data, original.target, original.target, replace(options, encoding=None)))

    old = read(current) if current and current.strip() else None
    if old and current and format == "po":
        rule = po.Catalogue(replace(original, data=current)).header.get("Plural-Forms", "")
        original = replace(original, options=replace(options, plural_forms=rule))
    document, by_key = read_document(original), dict[Key, list[Passage]]()
    for passage in document.passages:
        by_key.setdefault(passage.key, []).append(passage)
    # A value that is no text is copied, and is looked after as a translation is.
    sources = _hashes(read(document.write([*map(untranslated, document.passages)])))
    sources |= {key: hashed(content_of(own)) for key, own in by_key.items()}
    if old and format == "android":  # Which wants no copies.
        sources = {key: source for key, source in sources.items() if key in by_key or len(key) > 1}
    found, kept, wanted = _hashes(old) if old else {}, dict[Key, Record](), set[Key]()
    for key, source in sources.items():
        is_missing = key not in found or (
            found[key] == NOTHING and source != NOTHING and _has_text(by_key.get(key, ()))
        )
        if not is_missing and (record := judged(records.get(_name(key)), source, found[key], accept)):
            kept[key] = record
        else:
            wanted.add(key)
    others = [key for key in found if key not in sources and not (format == "android" and _name(key) not in records)]
    removed = {key for key in others if (record := records.get(_name(key))) and record.is_ours(found[key])}

    def finish(translations: Sequence[Translation]) -> tuple[bytes, dict[str, Record]]:
        own, data = iter(translations), current or b""
        if wanted or not old:
            data = document.write(
                [next(own) if each.key in wanted else untranslated(each) for each in document.passages]
            )
        written = _hashes(new := read(data)) if wanted or removed else found
        if old and wanted:
            data = trees.carried(new, old, wanted)
        if removed:
            data = trees.without(read(data), removed)
        filled = {key[:length] for key in wanted for length in range(len(key)) if found.get(key[:length]) == NOTHING}
        expected = {key: found[key] for key in found.keys() - removed - filled}
        expected |= {key: written[key] for key in wanted}
        if (wanted or removed) and not expected.items() <= _hashes(read(data)).items():
            raise InputError("it is left as it is, because its entries could not be changed without harm to others")
        news = {key: Record(sources[key], written[key]) for key in wanted}
        return data, {_name(key): record for key, record in (kept | news).items()}

    stale = [_place(key) for key, record in kept.items() if record.state == "stale"]
    left_over = [_place(key) for key in others if key not in removed and _name(key) in records]
    return Plan([each for each in document.passages if each.key in wanted], finish, stale, left_over)


def is_ours(original: Original, records: dict[str, Record]) -> bool:
    found = _hashes(parse(original.options.format or "", original))
    return all(_name(key) in records and records[_name(key)].is_ours(own) for key, own in found.items())


def _hashes(strings: Strings) -> dict[Key, str]:
    return {key: _hash(entry, strings.edits.text) for key, entry in strings.root.leaves()}


def _hash(entry: Entry, text: str) -> str:
    content = content_of([entry.passage])[:-1] if entry.passage else "".join(text[slice(*entry.value)].split())
    return hashed(content) if content.strip() and content not in ("null", "~", '""', "''", "{}", "[]") else NOTHING


def _has_text(passages: Sequence[Passage]) -> bool:
    return bool(content_of(passages).replace("\0", "").strip())


def _name(key: Key) -> str:
    return "/".join(part.replace("~", "~0").replace("/", "~1") for part in key)  # As in a JSON Pointer.


def _place(key: Key) -> str:
    return "key " + ".".join(filter(None, key))
