"""Text ⇄ token ids."""

from collections.abc import Sequence

from pydantic import NonNegativeInt
from sentencepiece import SentencePieceProcessor

from tolka_models.spec import Record

UNKNOWN_MARK = "⁇"


class Pair(Record):
    """A direction that a model translates, and the text that selects it."""

    source: str
    target: str
    prefix: str = ""


class SpecialTokens(Record):
    start: NonNegativeInt
    end: NonNegativeInt


class Tokenizer:
    """A SentencePiece model. Text that spells a control token stays ordinary text."""

    def __init__(self, vocabulary: bytes, special: SpecialTokens) -> None:
        self._pieces = SentencePieceProcessor(model_proto=vocabulary)
        self.special = special
        self.unknown: int = self._pieces.unk_id()

    def encode(self, text: str) -> list[int]:
        return list(self._pieces.encode(text))

    def source(self, tokens: Sequence[int], pair: Pair) -> list[int]:
        """What the encoder reads to translate `tokens`."""
        return [*self.encode(pair.prefix), *tokens, self.special.end]

    def unknown_runs(self, text: str) -> list[str]:
        """The stretches of `text` that the vocabulary cannot spell, in order."""
        pieces = self._pieces.encode(text, out_type=str)
        return [piece for piece in pieces if self._pieces.piece_to_id(piece) == self.unknown]

    def decode(self, tokens: Sequence[int]) -> str:
        """Text with UNKNOWN_MARK, unspaced, for each unknown token."""
        pieces = [UNKNOWN_MARK if token == self.unknown else self._pieces.id_to_piece(token) for token in tokens]
        return str(self._pieces.decode_pieces(pieces))

    def unwritable(self, vocab_size: int) -> list[int]:
        """Ids that no translation may hold: control tokens but the end, and rows with no piece."""
        size = len(self._pieces)
        return [
            token
            for token in range(vocab_size)
            if token >= size or (self._pieces.is_control(token) and token != self.special.end)
        ]
