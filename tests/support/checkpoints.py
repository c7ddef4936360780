"""Small Marian, M2M100 and NLLB checkpoints, made and briefly trained by Transformers' own classes."""

import io
import json
import warnings

import torch
import transformers
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from transformers.tokenization_utils_sentencepiece import SentencePieceExtractor

from tests.support.samples import PAIRS, many_sentences

SIZES = {"d_model": 32, "dropout": 0.0, "attention_dropout": 0.0, "scale_embedding": True}
STACK = {"layers": 2, "attention_heads": 2, "ffn_dim": 48, "layerdrop": 0}
SIZES |= {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in STACK.items()}


def pieces(path, lines, kind="unigram"):
    """Write a SentencePiece model, and return its pieces of text."""
    model, text = io.BytesIO(), iter([*lines] * 20 + many_sentences(50))
    options = {"vocab_size": 150, "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=text, model_writer=model, model_type=kind, **options)
    path.write_bytes(model.getvalue())
    splitter = SentencePieceProcessor(model_proto=model.getvalue())
    return splitter.id_to_piece(list(range(3, len(splitter))))


def numbered(path, tokens):
    path.write_text(json.dumps({token: number for number, token in enumerate(dict.fromkeys(tokens))}))
    return len(set(tokens))


def marian(folder, tags=(), separate=False):
    source, target = pieces(folder / "source.spm", PAIRS), pieces(folder / "target.spm", PAIRS.values())
    specials = ["</s>", "<unk>", "<pad>"]
    if separate:
        size = numbered(folder / "vocab.json", [*specials, *source])
        options = {"decoder_vocab_size": numbered(folder / "target_vocab.json", [*specials, *target[::-1]])}
    else:
        size, options = numbered(folder / "vocab.json", [*specials[:2], *target, *tags, *source, "<pad>"]), {}
    files = (str(folder / name) for name in ("source.spm", "target.spm", "vocab.json", "target_vocab.json"))
    with warnings.catch_warnings(action="ignore"):  # It recommends sacremoses, which it does not use to tokenize.
        tokenizer = transformers.MarianTokenizer(*files, "de", "gmw" if tags else "en", separate_vocabs=separate)
    pad = tokenizer.pad_token_id
    options |= {"pad_token_id": pad, "decoder_start_token_id": pad, "share_encoder_decoder_embeddings": not separate}
    config = transformers.MarianConfig(vocab_size=size, activation_function="swish", **SIZES, **options)
    network = transformers.MarianMTModel(config)
    network.final_logits_bias.normal_(std=0.5)
    network.generation_config.update(bad_words_ids=[[pad]], num_beams=3, renormalize_logits=True)
    return network, tokenizer


def m2m100(folder):
    text = pieces(folder / "sentencepiece.bpe.model", [*PAIRS, *PAIRS.values()], "bpe")
    size = numbered(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *text[::-1]])
    files = (str(folder / name) for name in ("vocab.json", "sentencepiece.bpe.model"))
    config = transformers.M2M100Config(vocab_size=size + 108, **SIZES)
    return transformers.M2M100ForConditionalGeneration(config), transformers.M2M100Tokenizer(*files, "de", "en")


def nllb(folder):
    """With tokenizer.json alone, as Transformers saves it."""
    text = pieces(path := folder / "pieces", [*PAIRS, *PAIRS.values()], "bpe")
    ids = {piece: number for number, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *text])}
    merges = SentencePieceExtractor(str(path)).extract()[-1]
    tokenizer = transformers.NllbTokenizer(ids, merges, src_lang="deu_Latn", tgt_lang="eng_Latn")
    config = transformers.M2M100Config(vocab_size=len(tokenizer) + 2, **SIZES)
    return transformers.M2M100ForConditionalGeneration(config), tokenizer


FAMILIES = {
    "marian": marian,
    "marian-tags": lambda folder: marian(folder, tags=[">>nld<<", ">>eng<<"]),
    "marian-separate": lambda folder: marian(folder, separate=True),
    "m2m100": m2m100,
    "nllb": nllb,
}


def their_input(family, text):
    return ">>eng<< " * (family == "marian-tags") + text


def trained(family, folder):
    """The network, which knows PAIRS by heart, and its tokenizer. Both are saved in `folder`."""
    torch.manual_seed(0)
    folder.mkdir()
    network, tokenizer = FAMILIES[family](folder)
    sources = [their_input(family, text) for text in PAIRS]
    batch = tokenizer(sources, text_target=list(PAIRS.values()), padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    optimizer = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(150):
        network(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    network.eval().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: cc-by-4.0\n---\n")
    return network, tokenizer
