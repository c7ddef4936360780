"""Firefox's models: a Marian Transformer whose decoder has an SSRU in place of self-attention."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from sentencepiece import SentencePieceProcessor

from tolka_models.bundle import Model
from tolka_models.description import GUIDED_ALIGNMENT, Description, SearchDefaults
from tolka_models.importers.marian_binary import read_items
from tolka_models.importers.vocabulary import join_tables, open_pieces, text_ids
from tolka_models.spec import Array, Spec
from tolka_models.tokenizer import IDS, PIECES, TARGET_PIECES, Pair, SpecialTokens

LICENCE = "MPL-2.0"
SETTINGS = "special:model.yml"
SCALE = "_QuantMultA"  # After a matrix's name: 127 / the peak of its input.
# As Firefox searches. It cuts a translation off at twice its source's length; Tolka allows a little more, then repairs.
SEARCH = SearchDefaults(beam=1, length_ratio=2.0, max_source_tokens=128, max_target_tokens=512)
# What the spec below takes for granted. Older files lack some of these keys.
ASSUMED: dict[str, object] = {
    "type": "transformer",
    "dec-cell": "ssru",
    "right-left": False,
    "transformer-decoder-autoreg": "rnn",
    "transformer-ffn-depth": 2,
    "transformer-no-projection": False,
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
    "transformer-postprocess-top": "",
    "transformer-preprocess": "",
    "transformer-rnn-projection": False,
    "transformer-train-position-embeddings": False,
}

PARTS = {"q": "query", "k": "key", "v": "value", "o": "output", "1": "up", "2": "down", "f": "forget", "": "candidate"}
# Applied in order, to turn an item's name into ours.
RENAMES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"^(decoder_)?Wemb$", "embedding.weight"),
    (r"^decoder_ff_logit_out_b$", "output_bias"),
    (r"^(encoder|decoder)_l(\d+)_", lambda match: f"{match[1]}.layers.{int(match[2]) - 1}."),
    (r"\.self_", ".attention."),
    (r"\.context_", ".source_attention."),
    (r"\.rnn_", ".ssru."),
    (r"\.ffn_(?!ln)", ".feed_forward."),
    (r"(Wo|ffn)_ln_scale$", "norm.weight"),
    (r"(Wo|ffn)_ln_bias$", "norm.bias"),
    (r"\.([Wb])([qkvo12f]?)$", lambda match: f".{PARTS[match[2]]}.{'weight' if match[1] == 'W' else 'bias'}"),
]


def import_firefox(name: str, pair: Pair, model_file: bytes, source_pieces: bytes, target_pieces: bytes) -> Model:
    items = read_items(model_file)
    settings = _settings(items.pop(SETTINGS))
    scales = {name.removesuffix(SCALE): items.pop(name) for name in [*items] if name.endswith(SCALE)}
    tensors = dict(_renamed(*item) for item in items.items())
    splitters = {
        "source": open_pieces(source_pieces, "its vocabulary"),
        "target": open_pieces(target_pieces, "its vocabulary"),
    }
    source, target = splitters.values()
    _check_size(source, tensors.get("encoder_Wemb", tensors["embedding.weight"]))
    _check_size(target, tensors["embedding.weight"])
    tensors.setdefault("output_bias", np.zeros(len(target), np.float32))
    vocabulary = {PIECES: source_pieces} | ({TARGET_PIECES: target_pieces} if target_pieces != source_pieces else {})
    offset = 0
    if "encoder_Wemb" in tensors:
        offset = join_tables(tensors, tensors.pop("encoder_Wemb"))
        vocabulary[IDS] = text_ids({"source": _ids(source, offset), "target": _ids(target, 0)})
    end = target.eos_id()
    description = Description(
        name=name,
        licence=LICENCE,
        pairs=(pair,),
        spec=_spec(settings, len(tensors["embedding.weight"])),
        special_tokens=SpecialTokens(
            start=end, end=end, source_end=offset + source.eos_id(), banned=(target.unk_id(),)
        ),
        search=SEARCH,
        alignment=GUIDED_ALIGNMENT,
        activation_peaks=_peaks(scales),
    )
    return Model(description, tensors, vocabulary)  # A weight that the spec lacks is an architecture that we lack.


def _settings(item: Array) -> dict[str, Any]:
    import yaml

    try:
        settings = dict(yaml.safe_load(item.tobytes().rstrip(b"\0")))
    except yaml.YAMLError, TypeError, ValueError:
        raise ValueError("the model file is damaged: its settings are not valid YAML") from None
    for key, assumed in ASSUMED.items():
        if (settings.get(key, assumed) or None) != (assumed or None):
            raise ValueError(f"its setting {key} is {settings[key]!r}, and Tolka runs only {assumed!r}")
    return settings


def _renamed(name: str, array: Array) -> tuple[str, Array]:
    """Ours are [outputs, inputs], and flat where Marian's are [1, n]."""
    if "Wemb" not in name:
        array = array.ravel() if len(array) == 1 else array.T
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name, array


def _peaks(scales: dict[str, Array]) -> dict[str, float]:
    """Firefox runs the model with these. Matrices that read the same values get the largest of theirs."""
    peaks: dict[str, float] = {}
    for name, scale in (_renamed(*item) for item in scales.items()):
        if match := re.fullmatch(r"(.+\.(\w+))\.(\w+)\.weight", name):
            block, kind, part = match.groups()
            place = f"{block}.{'inner' if part in ('output', 'down') else 'input'}"
            place = "encoder.output" if kind == "source_attention" and part in ("key", "value") else place
            if scale.item() <= 0:
                raise ValueError(f"the model file is damaged: the activation scale of {name} is {scale.item()}")
            peaks[place] = max(peaks.get(place, 0), 127 / scale.item())
    return peaks


def _spec(settings: dict[str, Any], vocab_size: int) -> Spec:
    width, heads = settings["dim-emb"], settings["transformer-heads"]
    return Spec(
        vocab_size=vocab_size,
        width=width,
        heads=heads,
        head_width=width // heads,
        feed_forward_width=settings["transformer-dim-ffn"],
        encoder_layers=settings["enc-depth"],
        decoder_layers=settings["dec-depth"],
        decoder="ssru",
        norm_place="post",
        norm_epsilon=1e-6,
        activation=settings.get("transformer-ffn-activation", "relu"),
        sinusoids_inclusive=True,
        embedding_scale=width**0.5,
        zero_start=True,
        attention_scale=(width // heads) ** -0.5,
        output_bias=True,
    )


def _check_size(splitter: SentencePieceProcessor, table: Array) -> None:
    if len(splitter) != len(table):
        raise ValueError(f"its vocabulary has {len(splitter)} pieces, and is not that of a table of {len(table)}")


def _ids(splitter: SentencePieceProcessor, offset: int) -> dict[str, int]:
    tokens = (token for token in range(len(splitter)) if not splitter.is_control(token))
    return {splitter.id_to_piece(token): offset + token for token in tokens}
