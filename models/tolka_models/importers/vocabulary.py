"""A checkpoint's SentencePiece model."""

import base64
import json
from pathlib import Path

from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto


def read_vocabulary(folder: Path) -> bytes:
    """spiece.model, or the same model rebuilt from tokenizer.json, which is all that Transformers 5 saves."""
    path = folder / "spiece.model"
    vocabulary = path.read_bytes() if path.exists() else _rebuild(folder / "tokenizer.json")
    try:
        SentencePieceProcessor(model_proto=vocabulary)
    except RuntimeError as error:
        raise ValueError(f"its vocabulary is no SentencePiece model ({error})") from error
    return vocabulary


def _rebuild(path: Path) -> bytes:
    tokenizer = json.loads(path.read_bytes())
    if tokenizer["model"]["type"] != "Unigram":
        raise ValueError(f"{path.name} holds a {tokenizer['model']['type']} tokenizer, not a Unigram one")
    proto = ModelProto()
    kinds = {token["id"]: ModelProto.SentencePiece.CONTROL for token in tokenizer["added_tokens"] if token["special"]}
    kinds[tokenizer["model"]["unk_id"]] = ModelProto.SentencePiece.UNKNOWN
    for token, (piece, score) in enumerate(tokenizer["model"]["vocab"]):
        proto.pieces.add(piece=piece, score=score, type=kinds.get(token, ModelProto.SentencePiece.NORMAL))
    normalizer = tokenizer["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("type") == "Precompiled":
            proto.normalizer_spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    return bytes(proto.SerializeToString())
