"""What Marian and M2M100 share: both have the layers and names of BART."""

from typing import Any

import numpy as np

from tolka_models.importers.checkpoint import ACTIVATIONS, Checkpoint
from tolka_models.spec import Array, Spec

# Applied in order, to turn a checkpoint's name into ours.
RENAMES = [
    (r"^model\.", ""),
    (r"^lm_head", "output"),
    (r"^(encoder|decoder)\.layer_norm", r"\1.norm"),
    (r"final_layer_norm", "feed_forward.norm"),
    (r"_layer_norm", ".norm"),
    (r"self_attn", "attention"),
    (r"encoder_attn", "source_attention"),
    (r"q_proj", "query"),
    (r"k_proj", "key"),
    (r"v_proj", "value"),
    (r"out_proj", "output"),
    (r"fc1", "feed_forward.up"),
    (r"fc2", "feed_forward.down"),
]


def read_tensors(checkpoint: Checkpoint) -> dict[str, Array]:
    """A tied table is stored under any one of its names. Here the decoder's is `embedding`."""
    tensors = checkpoint.tensors(RENAMES)
    names = ("decoder.embed_tokens.weight", "shared.weight", "output.weight", "encoder.embed_tokens.weight")
    table = tensors[next((name for name in names if name in tensors), "model.shared.weight")]
    # Some tied checkpoints also store an output layer that was never trained.
    if checkpoint.config.get("tie_word_embeddings", True) or np.array_equal(tensors.get("output.weight", ()), table):
        tensors.pop("output.weight", None)
    return tensors | {"embedding.weight": table}


def read_spec(config: dict[str, Any], tensors: dict[str, Array], **options: Any) -> Spec:
    for size in ("attention_heads", "ffn_dim"):
        if config[f"encoder_{size}"] != config[f"decoder_{size}"]:
            raise ValueError(f"its encoder_{size} and decoder_{size} differ")
    width, heads = config["d_model"], config["decoder_attention_heads"]
    return Spec(
        vocab_size=len(tensors["embedding.weight"]),
        width=width,
        heads=heads,
        head_width=width // heads,
        feed_forward_width=config["decoder_ffn_dim"],
        encoder_layers=config["encoder_layers"],
        decoder_layers=config["decoder_layers"],
        activation=ACTIVATIONS.get(config["activation_function"], config["activation_function"]),
        embedding_scale=width**0.5 if config["scale_embedding"] else 1.0,
        attention_scale=(width // heads) ** -0.5,
        tied_output="output.weight" not in tensors,
        **options,
    )
