"""Text ⇄ token ids."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt
from sentencepiece import SentencePieceProcessor

from tolka_models.spec import Array, Record

UNKNOWN_MARK = "⁇"

# A vocabulary's files. Only the first is needed.
PIECES = "vocabulary.spm"
TARGET_PIECES = "target.spm"  # If the target side is split differently.
IDS = "ids.json"  # If the ids are not SentencePiece's: {"source": {piece: id}, "target": …}, without control tokens.
UNKNOWN_PIECE = "<unk>"
LEAST_LOG_PROBABILITY = -50  # A piece's score that is lower is a rank.

_BYTE = re.compile(r"<0x[0-9A-F]{2}>")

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

    @property
    def opening(self) -> tuple[int, ...]:
        return () if self.forced is None else (self.forced,)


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
        self._prefixes: dict[str, list[int]] = {}
        self.special = special

    def encode(self, text: str, side: TextSide = "source") -> list[int]:
        if not self._ids:
            return list(self._splitters[side].encode(text))
        return self.ids(self._splitters[side].encode(text, out_type=str), side)

    def ids(self, pieces: Sequence[str], side: TextSide = "source") -> list[int]:
        if not self._ids:
            return list(self._splitters[side].piece_to_id([*pieces]))
        ids = self._ids[side]
        return [ids.get(piece, ids[UNKNOWN_PIECE]) for piece in pieces]

    def unknown(self, side: TextSide = "source") -> int:
        return self._ids[side][UNKNOWN_PIECE] if self._ids else int(self._splitters[side].unk_id())

    def source(self, tokens: Sequence[int], pair: Pair) -> list[int]:
        """What the encoder reads to translate `tokens`."""
        end = self.special.end if self.special.source_end is None else self.special.source_end
        if pair.prefix not in self._prefixes:
            self._prefixes[pair.prefix] = self.encode(pair.prefix)
        return [*pair.tags, *self._prefixes[pair.prefix], *tokens, end]

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """The range of characters of each token of `encode(text)`."""
        return list(self._splitters["source"].encode_as_offset_mapping(text)["offsets"])

    def normalised(self, text: str, side: TextSide) -> str | None:
        """The text as that side sees it, or None if it lacks a token for some part."""
        splitter = self._splitters[side]
        return None if self.unknown(side) in self.encode(text, side) else str(splitter.decode(splitter.encode(text)))

    def needs_bytes(self, text: str, side: TextSide) -> bool:
        """Whether a vocabulary with byte fallback has no piece for some part."""
        splitter = self._splitters[side]
        return any(map(splitter.is_byte, splitter.encode(text)))

    def coverage(self, side: TextSide, vocab_size: int) -> float:
        """The share of the commoner half of a side's pieces that have a row in the model's table."""
        pieces = self._by_score(side)
        common, ids = pieces[: len(pieces) // 2 + 1], self._ids.get(side)
        tokens = (
            ids.get(piece, vocab_size) if ids else self._splitters[side].piece_to_id(piece) for piece, _ in common
        )
        return sum(token < vocab_size for token in tokens) / len(common)

    def piece_chances(self) -> tuple[list[str], Array]:
        """The source's pieces of text, and how likely each is. BPE's scores are only ranks, so Zipf's law gives its."""
        pieces, scores = zip(*self._by_score("source"), strict=True)
        chances = np.exp(scores) if scores[-1] > LEAST_LOG_PROBABILITY else 1 / (np.arange(len(scores)) + 10)
        return list(pieces), chances / chances.sum()

    def inventory(self, side: TextSide) -> list[str]:
        """The pieces that a side's text is split into."""
        splitter = self._splitters[side]
        return list(splitter.id_to_piece(list(range(len(splitter)))))

    def likelihood(self, text: str, side: TextSide = "source") -> float:
        """How usual a spelling is, by the vocabulary's own scores."""
        splitter = self._splitters[side]
        return float(sum(map(splitter.get_score, splitter.encode(text))))

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        """The spelling of a translation's tokens. ▁ stands for a space."""
        spellings = self._spellings
        return [spellings.get(token, "") for token in tokens]

    def visible_lengths(self, tokens: Sequence[int]) -> list[int]:
        """How many characters of a translation each token begins, without spaces."""
        return [
            (int(piece[3:5], 16) & 0xC0 != 0x80) if _BYTE.fullmatch(piece) else len(piece.replace("▁", ""))
            for piece in self.pieces(tokens)
        ]

    def decode(self, tokens: Sequence[int]) -> str:
        """A translation's text, with UNKNOWN_MARK, unspaced, for each unknown token or byte that spells nothing."""
        text = str(self._splitters["target"].decode_pieces(self.pieces(tokens)))
        return text.replace("▁", " ").replace("\ufffd", UNKNOWN_MARK).lstrip(" ")

    def unwritable(self, vocab_size: int) -> list[int]:
        """Ids that no translation may hold: control tokens but the end, banned ones, and rows with no piece."""
        writable = (self._spellings.keys() | {self.special.end}) - set(self.special.banned)
        return [token for token in range(vocab_size) if token not in writable]

    def _by_score(self, side: TextSide) -> list[tuple[str, float]]:
        """Pieces that were learned from text, the likeliest first. Control tokens, bytes and the like score 0."""
        scored = zip(
            self.inventory(side), self._splitters[side].get_score(list(range(len(self._splitters[side])))), strict=True
        )
        return sorted((each for each in scored if each[1] < 0), key=lambda each: -each[1])

    @cached_property
    def _spellings(self) -> dict[int, str]:
        if self._ids:
            spellings = {token: piece for piece, token in self._ids["target"].items()}
        else:
            control = self._splitters["target"].is_control
            spellings = {token: piece for token, piece in enumerate(self.inventory("target")) if not control(token)}
        return spellings | {self.unknown("target"): UNKNOWN_MARK}
