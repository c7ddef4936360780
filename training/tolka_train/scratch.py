"""New weights: a whole model with a vocabulary learned from the text, or the parts that a changed spec adds."""

import io
from collections.abc import Sequence
from itertools import chain, islice

import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from torch import nn

from tolka.errors import InputError
from tolka_models.bundle import Model
from tolka_models.description import Description
from tolka_models.spec import Spec
from tolka_models.tokenizer import PIECES, SpecialTokens
from tolka_train.corpus import Corpus
from tolka_train.network import Network

SPECIAL = SpecialTokens(start=0, end=1)
VOCABULARY_PAIRS = 500_000


def new_model(name: str, spec: Spec, corpora: Sequence[Corpus]) -> Model:
    """`spec.vocab_size` is an upper bound: text with few words gives fewer pieces."""
    vocabulary = _learn_vocabulary(corpora, spec.vocab_size)
    spec = spec.changed(vocab_size=len(SentencePieceProcessor(model_proto=vocabulary)))
    network = Network(spec)
    for module in network.modules():
        if isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=spec.width**-0.5)
    _tag_backward(network)
    description = Description(name=name, pairs=(corpora[0].pair,), spec=spec, special_tokens=SPECIAL)
    return Model(description, network.arrays(), {PIECES: vocabulary})


def adapted(model: Model, spec: Spec) -> Model:
    """`model` with the weights that `spec` calls for. A gate or direction tags change no forward score."""
    network = Network(spec.without_shortlist())
    kept = {name: model.weights[name] for name, _ in spec.shapes() if name in model.weights}
    network.load_state_dict({name: torch.tensor(array) for name, array in kept.items()}, strict=False)
    _tag_backward(network)
    description = model.description.model_copy(update={"spec": spec})
    return Model(description, network.arrays() | kept, model.vocabulary)


@torch.no_grad()
def _tag_backward(network: Network) -> None:
    """The forward tag stays zero, and the backward one gets half the size of a word."""
    if network.decoder.directions is not None:
        size = float(network.vectors(torch.arange(network.spec.vocab_size)).std()) * network.spec.embedding_scale
        network.decoder.directions[1].normal_(std=size / 2)


def _learn_vocabulary(corpora: Sequence[Corpus], size: int) -> bytes:
    pairs = sum(corpus.count() for corpus in corpora)
    sample = islice(chain.from_iterable(corpora), 0, None, 1 + pairs // VOCABULARY_PAIRS)
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=chain.from_iterable(sample),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            bos_id=SPECIAL.start,
            eos_id=SPECIAL.end,
            unk_id=2,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(f"Cannot learn a vocabulary of {size} pieces: {error}") from None
    return model.getvalue()
