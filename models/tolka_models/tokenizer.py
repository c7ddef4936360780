"""Text ⇄ token ids."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

from pydantic import NonNegativeInt
from sentencepiece import SentencePieceProcessor

from tolka_models.spec import Record

UNKNOWN_MARK = "⁇"

# A vocabulary's files. Only the first is needed.
PIECES = "vocabulary.spm"
TARGET_PIECES = "target.spm"  # If the target side is split differently.
IDS = "ids.json"  # If the ids are not SentencePiece's: {"source": {piece: id}, "target": …}, without control tokens.
UNKNOWN_PIECE = "<unk>"

Vocabulary = Mapping[str, bytes]
TextSide = Literal["source", "target"]


class Pair(Record):
    """A direction that a model translates, and what selects it."""

    source: str
    target: str
    prefix: str = ""  # Text before the source.
    tags: tuple[NonNegativeInt, ...] = ()  # Tokens before the source.
    forced: NonNegativeInt | None = None  # The token that a translation begins with.

    @property
    def languages(self) -> tuple[str, str]:
        return self.source, self.target


class SpecialTokens(Record):
    start: NonNegativeInt
    end: NonNegativeInt
    source_end: NonNegativeInt | None = None  # If the encoder's is not `end`.
    banned: tuple[NonNegativeInt, ...] = ()


class Tokenizer:
    """SentencePiece models. Text that spells a control token stays ordinary text."""

    def __init__(self, vocabulary: Vocabulary, special: SpecialTokens) -> None:
        source = SentencePieceProcessor(model_proto=vocabulary[PIECES])
        target = (
            SentencePieceProcessor(model_proto=vocabulary[TARGET_PIECES]) if TARGET_PIECES in vocabulary else source
        )
        self._splitters = {"source": source, "target": target}
        ids = json.loads(vocabulary[IDS]) if IDS in vocabulary else {}
        self._ids: dict[str, dict[str, int]] = {"target": ids["source"]} | ids if ids else {}
        self.special = special

    def encode(self, text: str, side: TextSide = "source") -> list[int]:
        if not self._ids:
            return list(self._splitters[side].encode(text))
        ids = self._ids[side]
        return [ids.get(piece, ids[UNKNOWN_PIECE]) for piece in self._splitters[side].encode(text, out_type=str)]

    def unknown(self, side: TextSide = "source") -> int:
        return self._ids[side][UNKNOWN_PIECE] if self._ids else int(self._splitters[side].unk_id())

    def source(self, tokens: Sequence[int], pair: Pair) -> list[int]:
        """What the encoder reads to translate `tokens`."""
        end = self.special.end if self.special.source_end is None else self.special.source_end
        return [*pair.tags, *self.encode(pair.prefix), *tokens, end]

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """The range of characters of each token of `encode(text)`."""
        return list(self._splitters["source"].encode_as_offset_mapping(text)["offsets"])

    def normalised(self, text: str, side: TextSide) -> str | None:
        """The text as that side sees it, or None if it lacks a token for some part."""
        splitter = self._splitters[side]
        return None if self.unknown(side) in self.encode(text, side) else str(splitter.decode(splitter.encode(text)))

    def inventory(self, side: TextSide) -> list[str]:
        """The pieces that a side's text is split into."""
        splitter = self._splitters[side]
        return list(splitter.id_to_piece(list(range(len(splitter)))))

    def likelihood(self, text: str) -> float:
        """How usual a spelling is in the source, by the vocabulary's own scores."""
        splitter = self._splitters["source"]
        return float(sum(map(splitter.get_score, splitter.encode(text))))

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        """The spelling of a translation's tokens. ▁ stands for a space."""
        spellings = self._spellings
        return [spellings.get(token, "") for token in tokens]

    def decode(self, tokens: Sequence[int]) -> str:
        """A translation's text, with UNKNOWN_MARK, unspaced, for each unknown token."""
        return str(self._splitters["target"].decode_pieces(self.pieces(tokens))).replace("▁", " ").lstrip(" ")

    def unwritable(self, vocab_size: int) -> list[int]:
        """Ids that no translation may hold: control tokens but the end, banned ones, and rows with no piece."""
        writable = (self._spellings.keys() | {self.special.end}) - set(self.special.banned)
        return [token for token in range(vocab_size) if token not in writable]

    @cached_property
    def _spellings(self) -> dict[int, str]:
        if self._ids:
            spellings = {token: piece for piece, token in self._ids["target"].items()}
        else:
            control = self._splitters["target"].is_control
            spellings = {token: piece for token, piece in enumerate(self.inventory("target")) if not control(token)}
        return spellings | {self.unknown("target"): UNKNOWN_MARK}
