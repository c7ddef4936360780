"""A checkpoint's SentencePiece models and token ids."""

import base64
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import numpy as np
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from tolka_models.bundle import Model
from tolka_models.spec import Array
from tolka_models.tokenizer import UNKNOWN_PIECE, TextSide

MIN_COVERAGE = 0.9  # OPUS-MT's vocabularies leave out only some of the rarest pieces.
UNLIKELY = -100.0  # The output bias of a row that only the encoder reads.
CONTROLS = ("<s>", "</s>", "<pad>", "<mask>")


def read_pieces(path: Path) -> bytes:
    """That SentencePiece model, or the same rebuilt from tokenizer.json, which is all that Transformers 5 may save."""
    whole = path.with_name("tokenizer.json")
    pieces = _rebuild(whole) if whole.exists() and not path.exists() else path.read_bytes()
    open_pieces(pieces, path.name)
    return pieces


def open_pieces(pieces: bytes, name: str) -> SentencePieceProcessor:
    try:
        (splitter := SentencePieceProcessor()).load_from_serialized_proto(pieces)
    except RuntimeError as error:
        raise ValueError(f"{name} is no SentencePiece model ({error})") from error
    return splitter


def check_coverage(model: Model) -> None:
    """A model whose ids were made for other pieces than its SentencePiece model's reads and writes nonsense."""
    tokenizer = model.tokenizer()
    for side in get_args(TextSide):
        if (share := tokenizer.coverage(side, model.description.spec.vocab_size)) < MIN_COVERAGE:
            raise ValueError(
                f"its vocabulary has only {share:.0%} of the commoner pieces of its {side} SentencePiece model"
            )


def join_tables(tensors: dict[str, Array], source: Array) -> int:
    """Put the encoder's table below the decoder's, since the spec has one. Returns the offset of its ids."""
    offset = len(tensors["embedding.weight"])
    for name in tensors.keys() & {"embedding.weight", "output.weight"}:
        tensors[name] = np.concatenate([tensors[name], source])
    tensors["output_bias"] = np.pad(tensors["output_bias"], (0, len(source)), constant_values=UNLIKELY)
    return offset


def text_ids(sides: Mapping[str, Mapping[str, int]], tag: re.Pattern[str] = re.compile("(?!)")) -> bytes:
    """The ids of each side's pieces of text, without control tokens and language tags."""
    if not all(UNKNOWN_PIECE in ids for ids in sides.values()):
        raise ValueError(f"its vocabulary has no {UNKNOWN_PIECE}")
    kept = {
        side: {piece: token for piece, token in ids.items() if piece not in CONTROLS and not tag.fullmatch(piece)}
        for side, ids in sides.items()
    }
    return json.dumps(kept, ensure_ascii=False).encode()


def _rebuild(path: Path) -> bytes:
    tokenizer = json.loads(path.read_bytes())
    model, proto = tokenizer["model"], ModelProto()
    if model["type"] == "Unigram":
        pieces, unknown = model["vocab"], model["vocab"][model["unk_id"]][0]
    elif model["type"] == "BPE":  # SentencePiece merges in the order of its ids.
        pieces, unknown = [(piece, -token) for piece, token in model["vocab"].items()], model["unk_token"]
        proto.trainer_spec.model_type = TrainerSpec.BPE
    else:
        raise ValueError(f"{path.name} holds a {model['type']} tokenizer, not a SentencePiece one")
    kind = ModelProto.SentencePiece
    kinds = {token["content"]: kind.CONTROL for token in tokenizer["added_tokens"] if token["special"]}
    kinds[unknown] = kind.UNKNOWN
    for piece, score in pieces:
        proto.pieces.add(piece=piece, score=score, type=kinds.get(piece, kind.NORMAL))
    normalizer = tokenizer["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("type") == "Precompiled":
            proto.normalizer_spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    return bytes(proto.SerializeToString())
