"""Small models in the format of Firefox's, written from its description and not from Tolka's importer."""

import functools
import io
import re
import struct
from dataclasses import dataclass

import numpy as np
import torch
import yaml
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tests.support.samples import PAIRS, many_sentences
from tolka.languages.names import known_names
from tolka_models.spec import Spec
from tolka_train.network import PAD, Network, pad

GERMAN = PAIRS | {"Wo ist die Straße?": "Where is the street?"}
NAMES = dict(zip(known_names("de")[:7], known_names("en"), strict=False))
CHINESE = {
    "The house is wonderful.": "这所房子很棒。",
    "The cat sleeps in the garden.": "猫在花园里睡觉。",
    "Thanks.": "谢谢。",
    "Please write to X1 for help.": "请发邮件到X1获取帮助。",
}
ARABIC = {"The house is wonderful.": "المنزل رائع.", "The cat sleeps in the garden.": "القطة تنام في الحديقة."}


@dataclass(frozen=True)
class Shape:
    width: int = 64
    layers: tuple = (2, 2)
    feed_forward: int = 128
    heads: int = 4
    pieces: int = 16_000
    vocabularies: int = 1
    tables: int = 1
    byte_fallback: bool = False
    old_settings: bool = False
    pair: str = "de-en"

    @property
    def sentences(self):
        both = GERMAN | NAMES
        known = CHINESE if "zh" in self.pair else ARABIC if self.pair == "en-ar" else both
        return known if self.pair in ("de-en", "en-zh", "en-ar") else {value: key for key, value in known.items()}


def firefox_spec(shape, vocab_size):
    return Spec(
        vocab_size=vocab_size,
        width=shape.width,
        heads=shape.heads,
        head_width=shape.width // shape.heads,
        feed_forward_width=shape.feed_forward,
        encoder_layers=shape.layers[0],
        decoder_layers=shape.layers[1],
        decoder="ssru",
        norm_place="post",
        norm_epsilon=1e-6,
        sinusoids_inclusive=True,
        zero_start=True,
        embedding_scale=shape.width**0.5,
        attention_scale=(shape.width // shape.heads) ** -0.5,
        output_bias=True,
    )


@functools.cache
def firefox_files(shape):
    """Files by name, of a model that knows the shape's sentences by heart. Most of its pieces are never used."""
    sides = [list(shape.sentences), list(shape.sentences.values())]
    learned = [_learn(shape, text) for text in (sides if shape.vocabularies == 2 else [sides[0] + sides[1]] * 2)]
    splitters = [SentencePieceProcessor(model_proto=proto) for proto in learned]
    size = max(map(len, splitters))
    sources, targets = (
        pad([[*splitter.encode(text), 0] for text in side]) for splitter, side in zip(splitters, sides, strict=True)
    )
    sources = sources.where(sources == PAD, sources + size * (shape.tables - 1))
    network = _trained(firefox_spec(shape, size * shape.tables), sources, targets)
    weights, rng = network.arrays(), np.random.default_rng(0)
    unused = rng.normal(0, 0.01, (shape.pieces - size, shape.width)).astype(np.float32)
    tables = [np.concatenate([table, unused]) for table in np.split(weights["embedding.weight"], shape.tables)]
    weights["output_bias"] = np.pad(weights["output_bias"][:size], (0, len(unused)), constant_values=-5)
    items = model_items(shape, weights, tables, activation_peaks(network, [(sources, targets)]))
    codes, vocabularies = shape.pair.replace("-", ""), [_padded(proto, shape.pieces) for proto in learned]
    names = [f"{side}vocab.{codes}.spm" for side in (("src", "trg") if shape.vocabularies == 2 else ("", ""))]
    return {f"model.{codes}.intgemm.alphas.bin": model_file(items)} | dict(zip(names, vocabularies, strict=True))


def spelled(text):
    """fxtranslate leaves byte pieces as their names."""
    return re.sub(rb"<0x(..)>", lambda match: bytes([int(match[1], 16)]), text.encode()).decode(errors="ignore")


def write_folder(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def _learn(shape, text):
    """With byte fallback, the rarest characters have no piece."""
    model, known = (
        io.BytesIO(),
        [line.replace("ß", "").replace("猫", "") if shape.byte_fallback else line for line in text],
    )
    SentencePieceTrainer.train(
        sentence_iterator=iter(known * 20 + many_sentences(30)),
        model_writer=model,
        vocab_size=200 + 256 * shape.byte_fallback,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=shape.byte_fallback,
        split_digits=shape.byte_fallback,
        eos_id=0,
        unk_id=1,
        bos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


def _padded(pieces, size):
    """With rare pieces that end in the letters of the others."""
    proto = ModelProto.FromString(pieces)
    letters = [piece.piece[-1] for piece in proto.pieces if piece.piece[-1].isalpha()]
    for number in range(size - len(proto.pieces)):
        proto.pieces.add(piece=f"q{number}{letters[number % len(letters)]}", score=-20)
    return proto.SerializeToString()


def previous(targets):
    return torch.nn.functional.pad(targets[:, :-1], (1, 0)).masked_fill(targets == PAD, PAD)


def _trained(spec, sources, targets):
    torch.manual_seed(0)
    network = Network(spec)
    torch.nn.init.normal_(network.embedding.weight, std=spec.width**-0.5)
    for name, weight in network.named_parameters():  # So that a deep post-norm model learns with no warm-up.
        weight.data *= 0.2 if name.endswith(("output.weight", "down.weight")) else 1
    optimizer = torch.optim.Adam(network.parameters(), 0.3 / spec.width / spec.encoder_layers, (0.8, 0.98), fused=True)
    for _ in range(400):
        logits = network.logits(network(sources, previous(targets)))
        losses = torch.nn.functional.cross_entropy(logits.mT, targets, ignore_index=PAD, reduction="none")
        if losses.max() < 0.25:
            return network
        losses.mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    raise AssertionError("It has not learned its sentences")


@torch.no_grad()
def activation_peaks(network, batches):
    """The largest input of each matrix, and of the output layer under `output`."""
    peaks = {}

    def note(name, values):
        peaks[name] = max(peaks.get(name, 0), float(values.abs().max()))

    linears = [(name, module) for name, module in network.named_modules() if isinstance(module, torch.nn.Linear)]
    hooks = [module.register_forward_pre_hook(lambda _, x, name=name: note(name, *x)) for name, module in linears]
    for sources, targets in batches:
        note("output", network(sources, previous(targets)))
    for hook in hooks:
        hook.remove()
    return peaks


def settings(shape):
    old = {
        "type": "transformer",
        "dim-emb": shape.width,
        "dim-vocabs": [shape.pieces] * 2,
        "enc-depth": shape.layers[0],
        "dec-depth": shape.layers[1],
        "dec-cell": "ssru",
        "tied-embeddings": shape.tables == 2,
        "tied-embeddings-all": shape.tables == 1,
        "tied-embeddings-src": False,
        "transformer-decoder-autoreg": "rnn",
        "transformer-dim-ffn": shape.feed_forward,
        "transformer-ffn-activation": "relu",
        "transformer-ffn-depth": 2,
        "transformer-guided-alignment-layer": "last",
        "transformer-heads": shape.heads,
        "transformer-postprocess": "dan",
        "transformer-postprocess-emb": "d",
        "transformer-preprocess": "",
        "transformer-tied-layers": [],
    }
    new = {"output-omit-bias": False, "transformer-postprocess-top": "", "transformer-rnn-projection": False}
    return old if shape.old_settings else old | new


def model_items(shape, weights, tables, peaks):
    """Each item's type, shape and bytes. `tables` are the decoder's, then the encoder's if it has its own."""
    items = {"special:model.yml": settings_item(settings(shape))}

    def floats(name, array):
        items[name] = 0x404, (1, np.size(array)), np.asarray(array, "<f4").tobytes()

    def quantized(name, array, dimensions):
        multiplier = np.float32(127 / np.abs(array).max())
        items[name] = 0x4101, dimensions, np.rint(array * multiplier).astype(np.int8).tobytes() + multiplier.tobytes()

    def block(theirs, ours, norm, parts):
        for suffix, part in parts.items():
            matrix = weights[f"{ours}.{part}.weight"]
            quantized(f"{theirs}_W{suffix}", matrix, matrix.shape[::-1])
            floats(f"{theirs}_W{suffix}_QuantMultA", 127 / peaks[f"{ours}.{part}"])
            if suffix:
                floats(f"{theirs}_b{suffix}", weights[f"{ours}.{part}.bias"])
        floats(f"{theirs}_{norm}_ln_scale", weights[f"{ours}.norm.weight"])
        floats(f"{theirs}_{norm}_ln_bias", weights[f"{ours}.norm.bias"])

    attention = {"q": "query", "k": "key", "v": "value", "o": "output"}
    for side, count in zip(("encoder", "decoder"), shape.layers, strict=True):
        for number in range(count):
            theirs, ours = f"{side}_l{number + 1}", f"{side}.layers.{number}"
            if side == "encoder":
                block(f"{theirs}_self", f"{ours}.attention", "Wo", attention)
            else:
                block(f"{theirs}_rnn", f"{ours}.ssru", "ffn", {"": "candidate", "f": "forget"})
                block(f"{theirs}_context", f"{ours}.source_attention", "Wo", attention)
            block(f"{theirs}_ffn", f"{ours}.feed_forward", "ffn", {"1": "up", "2": "down"})
    names = ["Wemb"] if shape.tables == 1 else ["decoder_Wemb", "encoder_Wemb"]
    for name, table in zip(names, tables, strict=True):
        quantized(name, table, table.shape)
    quantized(f"{names[0]}_QuantMultA", np.float32([127 / peaks["output"]]), (1, 1))
    floats("none_QuantMultA", 127 / peaks["output"])
    floats("decoder_ff_logit_out_b", weights["output_bias"])
    return items


def settings_item(settings):
    text = yaml.safe_dump(settings).encode() + b"\0"
    return 0x101, (len(text),), text


def model_file(items):
    data = [content + bytes(-len(content) % 256) for _, _, content in items.values()]
    head = struct.pack("<QQ", 1, len(items))
    for (name, (kind, shape, _)), content in zip(items.items(), data, strict=True):
        head += struct.pack("<QQQQ", len(name) + 1, kind, len(shape), len(content))
    head += b"".join(name.encode() + b"\0" for name in items)
    head += b"".join(np.array(shape, "<i4").tobytes() for _, shape, _ in items.values())
    gap = -(len(head) + 8) % 256
    return b"".join([head, struct.pack("<Q", gap), bytes(gap), *data])
