"""A checkpoint's SentencePiece models and token ids."""

import base64
import json
import re
from collections.abc import Mapping
from pathlib import Path

from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from tolka_models.tokenizer import UNKNOWN_PIECE

CONTROLS = ("<s>", "</s>", "<pad>", "<mask>")


def read_pieces(path: Path) -> bytes:
    """That SentencePiece model, or the same rebuilt from tokenizer.json, which is all that Transformers 5 may save."""
    whole = path.with_name("tokenizer.json")
    pieces = _rebuild(whole) if whole.exists() and not path.exists() else path.read_bytes()
    try:
        SentencePieceProcessor().load_from_serialized_proto(pieces)
    except RuntimeError as error:
        raise ValueError(f"{path.name} is no SentencePiece model ({error})") from error
    return pieces


def text_ids(sides: Mapping[str, Mapping[str, int]], tag: re.Pattern[str]) -> bytes:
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
