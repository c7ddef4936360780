"""M2M100 and NLLB checkpoints: one architecture, with two kinds of vocabulary."""

import re

from tolka_models.bundle import Model
from tolka_models.description import Description, Languages, SearchDefaults
from tolka_models.importers.bart import read_spec, read_tensors
from tolka_models.importers.checkpoint import Checkpoint, wanted
from tolka_models.importers.vocabulary import read_pieces, text_ids
from tolka_models.languages import by_standard_code
from tolka_models.tokenizer import IDS, PIECES

SEARCH = SearchDefaults(max_source_tokens=128, max_target_tokens=200)
TAG = re.compile(r"__(\w+)__|([a-z]{3}_[A-Z][a-z]{3})")
# M2M100's language tokens follow its vocabulary in a fixed order, which no file of a checkpoint need state.
ORDERS = {
    "m2m100": "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr "
    "ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps "
    "pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu",
    "wmt21": "en ha is ja cs ru zh de",
}


def import_m2m(checkpoint: Checkpoint) -> Model:
    config = {"activation_function": "relu", "scale_embedding": True} | checkpoint.config
    options = checkpoint.optional_settings("tokenizer_config.json")
    if options.get("legacy_behaviour"):
        raise ValueError("its tokenizer puts the language last (legacy_behaviour), which Tolka does not")
    if (checkpoint.folder / "vocab.json").exists():
        ids = checkpoint.settings("vocab.json")
        codes = ORDERS[options.get("language_codes", "m2m100")].split()
        tags = {code: len(ids) + place for place, code in enumerate(codes)}
    else:
        tokenizer = checkpoint.settings("tokenizer.json")
        ids = tokenizer["model"]["vocab"]
        added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        tags = {match[1] or match[2]: token for piece, token in added.items() if (match := TAG.fullmatch(piece))}

    tensors = read_tensors(checkpoint)
    spec = read_spec(
        config, tensors, position_offset=checkpoint.config.get("pad_token_id", 1) + 1, sinusoids_inclusive=True
    )
    languages = by_standard_code({code: (token,) for code, token in tags.items()})
    description = Description(
        name=checkpoint.name,
        languages=Languages(sources=languages, targets=languages, forced=True),
        spec=spec,
        special_tokens=checkpoint.special_tokens(start=2, end=2),
        search=checkpoint.search(SEARCH),
    )
    vocabulary = {
        PIECES: read_pieces(checkpoint.folder / "sentencepiece.bpe.model"),
        IDS: text_ids({"source": ids}, TAG),
    }
    return Model(description, wanted(tensors, spec), vocabulary)
