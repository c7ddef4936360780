"""Marian checkpoints, such as OPUS-MT's."""

import re
from typing import Any

import numpy as np

from tolka_models.bundle import Model
from tolka_models.description import GUIDED_ALIGNMENT, Alignment, Description, Languages, SearchDefaults
from tolka_models.importers.bart import read_spec, read_tensors
from tolka_models.importers.checkpoint import Checkpoint, wanted
from tolka_models.importers.vocabulary import join_tables, read_pieces, text_ids
from tolka_models.languages import by_standard_code, closest, is_language
from tolka_models.tokenizer import IDS, PIECES, TARGET_PIECES

TAG = re.compile(r">>(.+)<<")
SEARCH = SearchDefaults(max_source_tokens=128, max_target_tokens=512)


def import_marian(checkpoint: Checkpoint) -> Model:
    config: dict[str, Any] = {"activation_function": "gelu", "scale_embedding": False} | checkpoint.config
    options = checkpoint.settings("tokenizer_config.json")
    ids = {"source": checkpoint.settings("vocab.json")}
    if options.get("separate_vocabs"):
        ids["target"] = checkpoint.settings("target_vocab.json")
    special = checkpoint.special_tokens(start=config["pad_token_id"], end=0)

    tensors = read_tensors(checkpoint)
    size = len(tensors["embedding.weight"])
    tensors["output_bias"] = tensors.get("final_logits_bias", np.zeros(size, np.float32)).ravel()
    if not config.get("share_encoder_decoder_embeddings", True):
        source_end = join_tables(tensors, tensors["encoder.embed_tokens.weight"]) + ids["source"]["</s>"]
        special = special.model_copy(update={"source_end": source_end})
        ids = {"target": ids["source"]} | ids | {"source": {key: size + token for key, token in ids["source"].items()}}

    spec = read_spec(config, tensors, norm_place="post", output_bias=True)
    tags = {match[1]: token for piece, token in ids["source"].items() if (match := TAG.fullmatch(piece))}
    description = Description(
        name=checkpoint.name,
        languages=_languages(checkpoint, options.get("source_lang"), options.get("target_lang"), tags),
        spec=spec,
        special_tokens=special,
        search=checkpoint.search(SEARCH),
        alignment=GUIDED_ALIGNMENT if "transformer-align" in checkpoint.readme else Alignment(),
    )
    vocabulary = {
        PIECES: read_pieces(checkpoint.folder / "source.spm"),
        TARGET_PIECES: read_pieces(checkpoint.folder / "target.spm"),
        IDS: text_ids(ids, TAG),
    }
    return Model(description, wanted(tensors, spec), vocabulary)


def _languages(checkpoint: Checkpoint, source: str | None, target: str | None, tags: dict[str, int]) -> Languages:
    """A side may be a group, such as `roa`. Tags name a target group's members, and the model card a source's."""
    if not source or not (target or tags):
        raise ValueError("tokenizer_config.json names no source_lang and target_lang")
    targets: dict[str, tuple[int, ...]] = by_standard_code({code: (token,) for code, token in tags.items()})
    if target and (not tags or (is_language(target) and not closest(target, targets))):
        targets |= by_standard_code({target: ()})
    sources = source.split("+")
    if not all(map(is_language, sources)):
        listed = [code for code in checkpoint.listed("language") if is_language(code)]
        sources = [code for code in listed if len(targets) > 1 or not closest(code, targets)] or sources
    return Languages(sources=by_standard_code(dict.fromkeys(sources, ())), targets=targets)
