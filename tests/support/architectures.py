"""Every kind of architecture, and tokens to run them on."""

import numpy as np

from tolka_models.spec import CompactPVQ, RescoredPVQ, ResidualPVQ

RNG = np.random.default_rng(0)
SOURCES = [RNG.integers(3, 80, size).tolist() for size in (1, 7, 33, 16)]
TARGETS = [RNG.integers(3, 80, size).tolist() for size in (3, 20, 1, 9)]
STREAMS = [RNG.integers(3, 80, size).tolist() for size in (3, 3, 20, 6, 1, 12, 9, 8)]
TOLERANCES = {"float32": 1e-4, "float16": 0.02, "int8": 0.15}
RESCORED = RescoredPVQ(clusters=3, exclusive_dims=8, candidates=20)
RESIDUAL = {"pvq": ResidualPVQ(clusters=3, exclusive_dims=16, blocks=8, common=20, candidates=80), "output_bias": True}
OPTIONS = {
    "plain": {},
    "t5": {"norm": "rms", "biases": False, "positions": "relative", "relative_buckets": 8, "relative_distance": 12},
    "gated": {"gated_feed_forward": True, "activation": "gelu_tanh", "tied_output": False, "output_scale": 0.5},
    "marian": {"norm_place": "post", "activation": "swish", "output_bias": True, "embedding_scale": 32**0.5},
    "m2m100": {"position_offset": 2, "activation": "gelu", "encoder_layers": 3, "decoder_layers": 1},
    "compact": {"pvq": CompactPVQ(clusters=3, exclusive_dims=8), "embedding_scale": 3.0, "output_scale": 0.5},
    "blocks": {"pvq": CompactPVQ(clusters=5, exclusive_dims=8, blocks=3), "output_bias": True, "output_scale": 0.4},
    "many blocks": {"pvq": CompactPVQ(clusters=7, exclusive_dims=6, blocks=26), "output_scale": 0.2},
    "residual": RESIDUAL | {"embedding_scale": 3.0, "output_scale": 0.5},
    "residual, untied": RESIDUAL | {"tied_output": False},
    "odd sizes": {"heads": 3, "head_width": 20, "width": 26, "feed_forward_width": 31, "vocab_size": 301},
}
BOTH = {"bidirectional": True, "future_attention": True}
RECURRENT = {"decoder": "recurrent", "context_gate": True}
FIREFOX = {
    "decoder": "ssru",
    "norm_place": "post",
    "zero_start": True,
    "sinusoids_inclusive": True,
    "output_bias": True,
}
OPTIONS |= {
    "context gate": {"context_gate": True},
    "recurrent": {"decoder": "recurrent"},
    "recurrent, gate, odd sizes": RECURRENT | OPTIONS["odd sizes"],
    "recurrent, gate, t5": RECURRENT | OPTIONS["t5"] | {"norm_place": "post"},
    "recurrent, gate, direct": RECURRENT | {"direct_output": True, "decoder_layers": 1},
    "firefox": FIREFOX,
    "ssru, gate, t5": {"decoder": "ssru", "context_gate": True, "zero_start": True} | OPTIONS["t5"],
    "directions apart": {"bidirectional": True},
    "bidirectional, t5": BOTH | OPTIONS["t5"],
    "all three methods": BOTH | OPTIONS["odd sizes"] | OPTIONS["blocks"] | {"context_gate": True, "norm_place": "post"},
}


def targets_for(options):
    return STREAMS if options.get("bidirectional") else TARGETS
