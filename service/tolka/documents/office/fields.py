"""Word's fields. Word computes their text, so each moves as one untouched word, but for links and contents."""

from collections.abc import Iterable, Iterator

from tolka.documents.office.runs import Piece
from tolka.pipeline.passage import Kind

_WITH_PROSE = ("HYPERLINK", "TOC")


class Fields:
    """For the paragraphs of one part, in order, since a bibliography runs over many."""

    def __init__(self) -> None:
        self._open: list[bool] = []  # Whether each field that has begun is untouched.
        self._instruction = ""

    def joined(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        held: list[Piece] = []
        for piece in pieces:
            if piece.field == "begin":
                self._instruction = self._instruction if any(self._open) else ""
                self._open.append(True)
            if not any(self._open):
                if piece.field == "end" and self._open:
                    self._open.pop()
                yield Piece(piece.parts, kind=Kind.CLOSE, name="field") if piece.field == "end" else piece
                continue
            held.append(piece)
            self._instruction += piece.text if piece.field == "instruction" else ""
            if piece.field == "end":
                self._open.pop()
            elif piece.field == "separate" and sum(self._open) == 1:
                self._open[-1] = self._instruction.strip().partition(" ")[0] not in _WITH_PROSE
            if not any(self._open):
                shows = any(each.field == "separate" for each in held) or self._instruction.split()[:1] != ["XE"]
                yield _as_one(held, Kind.OPEN if piece.field == "separate" else Kind.WORD if shows else Kind.MARK)
                held = []
        yield from [_as_one(held, Kind.BREAK)] if held else []


def _as_one(pieces: list[Piece], kind: Kind) -> Piece:
    """One that opens or closes an element without the other must stay in its place."""
    depth = sum({Kind.OPEN: 1, Kind.CLOSE: -1}.get(piece.kind or Kind.MARK, 0) for piece in pieces)
    parts = tuple(part for piece in pieces for part in piece.parts)
    return Piece(parts, kind=Kind.BREAK if depth else kind, name="field")
