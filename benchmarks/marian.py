"""A Marian model of OPUS-MT's size with random weights, beside CTranslate2. Every sentence has the same length.

Its PVQ tables are random too, and of the size that `tolka pull` would fit. Nothing is pruned.
"""

import json
import math
import os
import tempfile
import time
from pathlib import Path

import ctranslate2
import numpy as np
import torch
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

from tolka import Translator
from tolka.engine.search import Task
from tolka_models.bundle import Model
from tolka_models.files import make_once
from tolka_models.pvq.shortlist import CANDIDATES, usual_pvq
from tolka_models.store import Store
from tolka_models.tokenizer import PIECES

SENTENCES, TOKENS, WORDS = 300, 30, 58101


def save_checkpoint(folder: Path) -> list[str]:
    """Returns its vocabulary."""
    real = dict.fromkeys(["</s>", "<unk>", *Store().open("t5-small").tokenizer().inventory("source")[3:]])
    words = [*real, *(f"▁q{number}" for number in range(WORDS - 1 - len(real))), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({word: token for token, word in enumerate(words)}))
    pieces = str(Store().open("t5-small").folder / PIECES)
    MarianTokenizer(pieces, pieces, str(folder / "vocab.json"), None, "en", "de").save_pretrained(folder)
    stack = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    sizes = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in stack.items()}
    torch.manual_seed(0)
    network = MarianMTModel(MarianConfig(d_model=512, activation_function="swish", scale_embedding=True, **sizes))
    network.final_logits_bias[0, 0] = -100  # It never ends a sentence.
    network.save_pretrained(folder)
    return words


def with_pvq(model: Model) -> Model:
    pvq = usual_pvq(model.description.spec, model.tokenizer()).model_copy(update={"candidates": CANDIDATES[0]})
    spec, rng = model.description.spec.changed(pvq=pvq), np.random.default_rng(0)
    tables = {name: rng.normal(0, 0.02, shape).astype(np.float32) for name, shape in spec.shapes() if "pvq" in name}
    tables["pvq.codes"] = np.arange(spec.vocab_size, dtype=np.int32) % pvq.clusters
    return Model(model.description.model_copy(update={"spec": spec}), {**model.weights, **tables}, model.vocabulary)


def main() -> None:
    sources = np.random.default_rng(0).integers(2, WORDS - 1, (SENTENCES, TOKENS)).tolist()
    with tempfile.TemporaryDirectory() as folder:
        words, threads = save_checkpoint(Path(folder)), len(os.sched_getaffinity(0))
        converted = ctranslate2.converters.TransformersConverter(folder).convert(f"{folder}/peer", quantization="int8")
        peer = ctranslate2.Translator(converted, compute_type="int8", inter_threads=threads, intra_threads=1)
        bundle = make_once(Path(folder, "pvq"), with_pvq(Store(folder).open(folder).load()).write)
        with Translator(bundle, home=folder) as translator:
            (model,) = translator.models.values()
            for beam in (2, 4):
                start = time.perf_counter()
                model.engine.search_all([Task(tuple(source), TOKENS, beam, margin=math.inf) for source in sources])
                middle = time.perf_counter()
                batch = [[words[token] for token in source] for source in sources]
                lengths = {"min_decoding_length": TOKENS, "max_decoding_length": TOKENS}
                peer.translate_batch(batch, beam_size=beam, max_batch_size=32, **lengths)
                ours, theirs = SENTENCES / (middle - start), SENTENCES / (time.perf_counter() - middle)
                print(f"Beam {beam}: {ours:.1f} sentences/s, CTranslate2 {theirs:.1f}, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
