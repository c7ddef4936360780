"""Office files and books. A program that saves one rewrites all of it, so a person's changes cannot be told apart.

One that is as it was written is made again, with the passages that it has. In any other, only passages that are still
ours and have no tags are replaced, and every further change of the source is reported as stale.
"""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from tolka.documents.document import Document, Original
from tolka.documents.files import read_document
from tolka.pipeline.passage import Passage, Tag
from tolka.pipeline.request import Translation
from tolka.sync.records import NOTHING, Plan, Record, content_of, hashed, judged, untranslated


def plan(original: Original, current: bytes | None, records: list[Record], accept: bool) -> Plan:
    """The first record is the whole file's, and the others are its passages'."""

    def read(data: bytes) -> Document:
        return read_document(replace(original, data=data, source=original.target))

    whole = judged(records[0] if records else None, hashed(original.data), hashed(current), accept) if current else None
    if current and whole and whole.state != "stale":
        rest = records[1:] if records and records[0].source == whole.source else []
        return Plan([], lambda _: (current, [whole, *rest]))
    document, old = read_document(original), read(current) if current else None
    sources, known = [*map(_hash, document.passages)], records[1:]
    found = old.passages if old and len(old.passages) == len(known) else []
    if old and current and whole:
        return _in_place(document, old, current, whole, known if found else [], hashed(original.data))
    reusable = {record.source: each for record, each in zip(known, found, strict=False) if _is_plain(each)}
    wanted = [at for at, source in enumerate(sources) if source not in reusable or not _is_plain(document.passages[at])]

    def finish(translations: Sequence[Translation]) -> tuple[bytes, list[Record]]:
        own = dict(zip(wanted, translations, strict=True))
        data = document.write(
            [own.get(at) or _into(each, reusable[sources[at]]) for at, each in enumerate(document.passages)]
        )
        outputs = [*map(_hash, read(data).passages)]
        passages = map(
            Record, sources, outputs if len(outputs) == len(sources) else [NOTHING] * len(sources), strict=True
        )
        return data, [Record(hashed(original.data), hashed(data)), *passages]

    return Plan([document.passages[at] for at in wanted], finish)


def _in_place(
    document: Document, old: Document, current: bytes, whole: Record, known: list[Record], source: str
) -> Plan:
    sources, changed, stale = [*map(_hash, document.passages)], dict[int, int](), []
    for kind, first, last, start, end in SequenceMatcher(None, [each.source for each in known], sources).get_opcodes():
        pairs = dict(zip(range(first, last), range(start, end), strict=False)) if kind == "replace" else {}
        can = [
            known[at].is_ours(_hash(old.passages[at])) and _is_plain(old.passages[at], document.passages[to])
            for at, to in pairs.items()
        ]
        if pairs and all(can) and last - first == end - start:
            changed |= pairs
        elif kind != "equal":
            stale.append((document.passages[start] if start < end else old.passages[first]).place)
    is_done = bool(changed) and not stale

    def finish(translations: Sequence[Translation]) -> tuple[bytes, list[Record]]:
        own, records = dict(zip(changed, translations, strict=True)), list(known)
        for at, translation in own.items():
            records[at] = Record(sources[changed[at]], _hash(Passage(translation.items)))
        passages = [_into(each, own[at]) if at in own else untranslated(each) for at, each in enumerate(old.passages)]
        data = old.write(passages) if own else current
        return data, [
            Record(source, hashed(data), "person") if is_done else whole._replace(output=hashed(data)),
            *records,
        ]

    return Plan([document.passages[to] for to in changed.values()], finish, [] if is_done else stale or ["its layout"])


def _hash(passage: Passage) -> str:
    return hashed(content_of([passage]))


def _is_plain(*passages: Passage) -> bool:
    return not any(isinstance(item, Tag) for passage in passages for item in passage.items)


def _into(passage: Passage, text: Passage | Translation) -> Translation:
    return Translation(passage.write(text.items), items=text.items)
