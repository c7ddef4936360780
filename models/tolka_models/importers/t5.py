"""T5 checkpoints."""

import re
from typing import Any

import numpy as np

from tolka_models.bundle import Model
from tolka_models.description import Description, Invention, SearchDefaults
from tolka_models.importers.checkpoint import ACTIVATIONS, Checkpoint, wanted
from tolka_models.importers.vocabulary import read_pieces
from tolka_models.spec import Spec
from tolka_models.tokenizer import PIECES, Pair

# Whatever its max_length says, T5 ends every translation by its 113th token. It drops content from sources of
# over 80 tokens, and a wider margin gains it next to nothing.
SEARCH = SearchDefaults(margin=1.0, max_source_tokens=80, max_target_tokens=112)

# Applied in order, to turn a checkpoint's name into ours.
RENAMES = [
    (r"^shared", "embedding"),
    (r"^lm_head", "output"),
    (r"block\.0\.layer\.0\.SelfAttention\.relative_attention_bias\.weight", "position_bias"),
    (r"final_layer_norm", "norm"),
    (r"(^encoder.*)layer\.1|(^decoder.*)layer\.2", r"\1\2feed_forward"),
    (r"layer\.0", "attention"),
    (r"layer\.1", "source_attention"),
    (r"\.(SelfAttention|EncDecAttention|DenseReluDense)", ""),
    (r"\.block\.", ".layers."),
    (r"\.layer_norm\.", ".norm."),
    (r"\.q\.", ".query."),
    (r"\.k\.", ".key."),
    (r"\.v\.", ".value."),
    (r"\.o\.", ".output."),
    (r"\.wi(_0)?\.", ".up."),
    (r"\.wi_1\.", ".multiplier."),
    (r"\.wo\.", ".down."),
]


def import_t5(checkpoint: Checkpoint) -> Model:
    tasks = {
        Pair(source=match[1], target=match[2], prefix=task.get("prefix", "")): task
        for key, task in (checkpoint.config.get("task_specific_params") or {}).items()
        if (match := re.fullmatch(r"translation_(\w+)_to_(\w+)", key))
    }
    if not tasks:
        raise ValueError("config.json names no language pair (task_specific_params.translation_xx_to_yy)")
    tensors = checkpoint.tensors(RENAMES)
    head = tensors.get("output.weight")
    spec = _spec(checkpoint.config, tied=head is None or np.array_equal(head, tensors["embedding.weight"]))
    description = Description(
        name=checkpoint.name,
        pairs=tuple(tasks),
        spec=spec,
        special_tokens=checkpoint.special_tokens(start=0, end=1),
        search=checkpoint.search(SEARCH, {**next(iter(tasks.values())), "max_length": None}),
        invention=Invention(),
    )
    return Model(description, wanted(tensors, spec), {PIECES: read_pieces(checkpoint.folder / "spiece.model")})


def _spec(config: dict[str, Any], tied: bool) -> Spec:
    feed_forward = config.get("feed_forward_proj", "relu")
    activation = feed_forward.removeprefix("gated-")
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    return Spec(
        vocab_size=config["vocab_size"],
        width=config["d_model"],
        heads=config["num_heads"],
        head_width=config["d_kv"],
        feed_forward_width=config["d_ff"],
        encoder_layers=config["num_layers"],
        decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
        norm="rms",
        norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
        activation="gelu_tanh" if feed_forward == "gated-gelu" else ACTIVATIONS.get(activation, activation),
        gated_feed_forward=feed_forward.startswith("gated-"),
        biases=False,
        positions="relative",
        relative_buckets=config.get("relative_attention_num_buckets", 32),
        relative_distance=config.get("relative_attention_max_distance", 128),
        output_scale=config["d_model"] ** -0.5 if scaled else 1.0,
        tied_output=tied,
    )
