"""Text ⇄ token ids."""

from collections.abc import Iterable, Sequence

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

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """The range of characters of each token of `encode(text)`."""
        return list(self._pieces.encode_as_offset_mapping(text)["offsets"])

    def pieces(self, tokens: Iterable[int] | None = None) -> list[str]:
        """The spelling of some tokens, or of all. ▁ stands for a space."""
        tokens = range(len(self._pieces)) if tokens is None else tokens
        return [UNKNOWN_MARK if token == self.unknown else self._pieces.id_to_piece(token) for token in tokens]

    def likelihood(self, text: str) -> float:
        """How usual a spelling is, by the vocabulary's own scores."""
        return float(sum(map(self._pieces.get_score, self.encode(text))))

    def decode(self, tokens: Sequence[int]) -> str:
        """Text with UNKNOWN_MARK, unspaced, for each unknown token."""
        return str(self._pieces.decode_pieces(self.pieces(tokens)))

    def unwritable(self, vocab_size: int) -> list[int]:
        """Ids that no translation may hold: control tokens but the end, and rows with no piece."""
        size = len(self._pieces)
        return [
            token
            for token in range(vocab_size)
            if token >= size or (self._pieces.is_control(token) and token != self.special.end)
        ]
