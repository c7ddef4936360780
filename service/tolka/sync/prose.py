"""Documents in a text format: a three-way merge of the source, what was last written, and the file as it is.

A record stands for a chunk of the source, and its output is a hash for each of the lines that render it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from tolka.documents.document import Decoded
from tolka.pipeline.request import Translation
from tolka.sync.chunks import Chunk, Chunked
from tolka.sync.records import NOTHING, Plan, Record, hashed, judged, untranslated

PASSAGE = "+"  # Begins the hash of a source that has a passage.


@dataclass
class Part:
    """Of the translated file. With no `record`, it is to be written from the chunk `number`."""

    record: Record | None
    text: str = ""
    number: int = -1


def plan(source: Chunked, current: Decoded | None, parts: list[Part], accept: bool) -> Plan:
    merged = list(_merged(source.chunks, parts, accept))
    wanted = sorted(at for part in merged if not part.record for at in source.chunks[part.number].numbers)

    def finish(translations: Sequence[Translation]) -> tuple[bytes, list[Record]]:
        own, texts = dict(zip(wanted, translations, strict=True)), []
        if not all(part.record for part in merged):
            texts = source.write([own.get(at) or untranslated(each) for at, each in enumerate(source.passages)])
        final, records = [], []
        for part in merged:
            final.append(part if part.record else replace(part, text=texts[part.number]))
            records.append(part.record or Record(_source(source.chunks[part.number]), _output(final[-1].text)))
        decoded = current or source.decoded
        return decoded.encode(_joined(final, current), "xmlcharrefreplace"), records

    return Plan([source.passages[at] for at in wanted], finish, list(_stale(merged)))


def known_parts(records: Sequence[Record], text: str) -> list[Part]:
    """The file's lines, shared among the records. Lines that a person has put between two get a record of their own."""
    lines = _lines(text)
    owners = [index for index, record in enumerate(records) for _ in _hashes(record)]
    before = [own for record in records for own in _hashes(record)]
    texts, added = [""] * len(records), defaultdict[int, str](str)  # Those by the record that they follow.
    for _, first, last, start, end in SequenceMatcher(None, before, [*map(_line_hash, lines)]).get_opcodes():
        if last - first == end - start:
            for at, line in enumerate(lines[start:end], first):
                texts[owners[at]] += line
        elif first < last or (0 < first < len(owners) and owners[first - 1] == owners[first]):
            passages = (at for at in range(first, last) if records[owners[at]].source.startswith(PASSAGE))
            texts[owners[next(passages, first) if first < last else first]] += "".join(lines[start:end])
        else:
            added[owners[first - 1] if first else -1] += "".join(lines[start:end])
    parts = [Part(Record(NOTHING, NOTHING, "person"), added[-1])] if -1 in added else []
    for index, (record, own) in enumerate(zip(records, texts, strict=True)):
        parts += [
            Part(record, own),
            *([Part(Record(NOTHING, NOTHING, "person"), added[index])] if index in added else ()),
        ]
    return parts


def is_ours(records: Sequence[Record], text: str) -> bool:
    return all(part.record and part.record.is_ours(_output(part.text)) for part in known_parts(records, text))


def adopted_parts(source: Chunked, found: Chunked) -> list[Part]:
    """For a translation that was there before the first run. Its chunks match the source's by their shapes."""
    ours, theirs = ([chunk.shape for chunk in each.chunks] for each in (source, found))
    parts = []
    opcodes = (
        [("", 0, len(ours), 0, len(ours))]
        if len(ours) == len(theirs)
        else SequenceMatcher(None, ours, theirs).get_opcodes()
    )
    for _, first, last, start, end in opcodes:
        texts = found.texts[start:end]
        for at, chunk in enumerate(source.chunks[first:last]):
            parts.append(Part(Record(_source(chunk), NOTHING, "person"), "".join(texts[at : at + 1])))
        parts += [Part(Record(NOTHING, NOTHING, "person"), text) for text in texts[last - first :]]
    return parts


def _merged(chunks: Sequence[Chunk], parts: Sequence[Part], accept: bool) -> Iterator[Part]:
    """In the new source's order. What has no chunk there goes if it is ours, and else stays after its predecessor."""
    matches = _matches(chunks, parts)
    following: defaultdict[int, list[Part]] = defaultdict(list)
    number, is_kept = -1, False
    for index, part in enumerate(parts):
        if index in matches:
            number, is_kept = matches[index], False
            continue
        assert part.record
        found, after = _output(part.text), parts[index + 1 : index + 2]
        is_own = bool(part.text.strip()) and not part.record.is_ours(found)
        if is_own:
            following[number].append(Part(judged(part.record, NOTHING, found, accept), part.text))
        elif part.text.isspace() and (
            is_kept or part.record.source == NOTHING or any(_is_left(index + 1, each, matches) for each in after)
        ):
            following[number].append(Part(Record(NOTHING, found, "person"), part.text))  # It parts what is kept.
        is_kept = is_own
    yield from following[-1]
    by_chunk = {number: parts[index] for index, number in matches.items()}
    for number, chunk in enumerate(chunks):
        own = by_chunk.get(number)
        record = judged(own.record, _source(chunk), _output(own.text), accept) if own else None
        yield Part(record, own.text) if own and record else Part(None, number=number)
        yield from following[number]


def _is_left(index: int, part: Part, matches: dict[int, int]) -> bool:
    return (
        index not in matches
        and bool(part.text.strip())
        and not (part.record and part.record.is_ours(_output(part.text)))
    )


def _matches(chunks: Sequence[Chunk], parts: Sequence[Part]) -> dict[int, int]:
    """Each part's chunk: one with the same source, in place or moved; or else one of its kind that took its place."""
    indices = [index for index, part in enumerate(parts) if part.record and part.record.source != NOTHING]
    ours, theirs = [_source_of(parts[index]) for index in indices], [*map(_source, chunks)]
    opcodes, matches = SequenceMatcher(None, ours, theirs).get_opcodes(), dict[int, int]()
    for kind, first, last, start, end in opcodes:
        matches |= zip(range(first, last), range(start, end), strict=True) if kind == "equal" else ()

    taken = {*matches.values()}

    def match(olds: range, news: range, key: Callable[[str], object]) -> None:
        free = defaultdict[object, list[int]](list)
        for number in reversed(news):
            free[key(theirs[number])] += [number] * (number not in taken)
        for at in olds:
            if at not in matches and (own := free[key(ours[at])]) and key(ours[at]):
                matches[at] = own.pop()
                taken.add(matches[at])

    blank = hashed("")
    match(range(len(ours)), range(len(theirs)), lambda source: source if source.startswith(PASSAGE) else None)
    for kind, first, last, start, end in opcodes:
        if kind == "replace":
            match(
                range(first, last),
                range(start, end),
                lambda source: 1 if source == blank else 2 + source.startswith(PASSAGE),
            )
    return {indices[at]: number for at, number in matches.items()}


def _stale(parts: Sequence[Part]) -> Iterator[str]:
    """Lines count without those that are still to be written."""
    line = 1
    for part in parts:
        if part.record and part.record.state == "stale":
            yield f"near line {line}"
        line += len(_lines(part.text)) if part.record else 1


def _joined(parts: Sequence[Part], current: Decoded | None) -> str:
    """New lines end as the file's do, and a last line that is no longer last gets its end."""
    if not current:
        return "".join(part.text for part in parts)
    ending = match[0] if (match := re.search(r"\r\n?|\n", current.text)) else "\n"
    texts = [part.text if part.number < 0 else re.sub(r"\r\n?|\n", ending, part.text) for part in parts if part.text]
    return "".join(text if text.endswith(("\n", "\r")) else text + ending for text in texts[:-1]) + "".join(texts[-1:])


def _source(chunk: Chunk) -> str:
    return PASSAGE * bool(chunk.numbers) + chunk.source


def _source_of(part: Part) -> str:
    return part.record.source if part.record else NOTHING


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def _line_hash(line: str) -> str:
    return hashed(line.rstrip("\r\n").lstrip("\ufeff"))[:8] if line.strip("\r\n") else "0"


def _output(text: str) -> str:
    return ",".join(map(_line_hash, _lines(text))) or NOTHING


def _hashes(record: Record) -> list[str]:
    return record.output.split(",") if record.output != NOTHING else []
