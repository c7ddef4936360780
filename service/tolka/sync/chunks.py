"""A document in chunks: the least runs of whole lines that part no passage."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from tolka.documents.delimited import Delimited
from tolka.documents.document import Decoded
from tolka.documents.edits import Draft, Edits
from tolka.documents.files import SourceFile, WholeFile
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka.sync.records import hashed, untranslated


@dataclass(frozen=True)
class Chunk:
    """`numbers` are those of its passages. Its `source` is a hash."""

    source: str
    numbers: Sequence[int]

    @property
    def shape(self) -> str:
        """What it has in common with its translation."""
        return "text" if self.numbers else self.source


@dataclass(frozen=True)
class Chunked:
    """`write` takes a translation for each passage, and gives each chunk's text."""

    passages: Sequence[Passage]
    chunks: list[Chunk]
    write: Callable[[Sequence[Translation]], list[str]]
    decoded: Decoded
    texts: list[str]  # Of the chunks as they are.


def chunked(file: SourceFile) -> Chunked:
    if isinstance(file, WholeFile):
        assert file.document.edits, "archives and bilingual files are not synced in chunks"
        return _of_edits(file.document.edits, file.document.write)
    passages = list(file.passages())

    def write(translations: Sequence[Translation]) -> list[str]:
        if isinstance(file, Delimited):  # Writing uses up what reading has queued.
            file.text.file.seek(0)
            list(file.passages())
        return [data.decode() for data in file.write(iter(translations))]

    texts = write([replace(untranslated(each), text=each.written()) for each in passages])
    by_place = groupby(range(len(passages)), lambda at: passages[at].place.partition(",")[0])
    numbers = {int(place.split()[1]) - 1: list(own) for place, own in by_place}
    rows = [numbers.get(row, []) if isinstance(file, Delimited) else [row] for row in range(len(texts))]
    chunks = [_chunk(text, own * bool(text.strip()), passages) for text, own in zip(texts, rows, strict=True)]
    return Chunked(passages, chunks, write, Decoded("".join(texts)), texts)


def _of_edits(edits: Edits, verify: Callable[[Sequence[Translation]], object]) -> Chunked:
    ranges = list(_ranges(edits))

    def write(translations: Sequence[Translation]) -> list[str]:
        verify(translations)
        draft = Draft(edits, translations)
        return [draft.copy(start, end, whole=True) for start, end, _ in ranges]

    chunks = [_chunk(edits.text[start:end], numbers, edits.passages) for start, end, numbers in ranges]
    return Chunked(
        edits.passages, chunks, write, edits.decoded, [edits.original(start, end) for start, end, _ in ranges]
    )


def _ranges(edits: Edits) -> Iterator[tuple[int, int, list[int]]]:
    """Lines with no passage go together, as far as a blank one."""
    starts, text = [*edits.line_starts, len(edits.text)], edits.text
    firsts: dict[int, list[tuple[int, int]]] = {}  # By line, the passages that start there, each with its last line.
    for number, (start, end) in enumerate(edits.ranges):
        firsts.setdefault(edits.line(start) - 1, []).append((number, edits.line(max(end - 1, start)) - 1))
    line = 0
    while starts[line] < len(text):
        first, last, numbers = line, line, []
        while line <= last:
            numbers += [number for number, _ in firsts.get(line, ())]
            last = max([last, *(end for _, end in firsts.get(line, ()))])
            line += 1
            if not numbers and line not in firsts and starts[line] < len(text):
                last += bool(
                    text[starts[line - 1] : starts[line]].strip() and text[starts[line] : starts[line + 1]].strip()
                )
        yield starts[first], starts[line], numbers


def _chunk(text: str, numbers: Sequence[int], passages: Sequence[Passage]) -> Chunk:
    keys = "".join(key for number in numbers for key in passages[number].key)
    return Chunk(hashed("\n".join(text.lstrip("\ufeff").splitlines()).rstrip() + keys), numbers)
