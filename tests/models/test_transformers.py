"""Imported T5 behaves as it does in Transformers."""

import json

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

from tests.support.samples import SENTENCES
from tests.support.tiny import forced_steps, normalised, open_graphs, search_all
from tolka import ModelError
from tolka.engine.search import Task
from tolka_models.importers import import_model
from tolka_models.sources.hub import REVISIONS, fetch
from tolka_train.network import PAD, Network, pad

NAME = "google-t5/t5-small"


@pytest.fixture(scope="module")
def folder():
    return fetch(NAME, REVISIONS[NAME], "*.json", "*.model", "model.safetensors")


@pytest.fixture(scope="module")
def reference(folder):
    return T5ForConditionalGeneration.from_pretrained(folder).eval()


@pytest.fixture(scope="module")
def their_tokenizer(folder):
    return AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module", params=["cut", "whole"])
def graphs(request, t5, tmp_path_factory):
    return open_graphs(t5, request.param, "float32", tmp_path_factory.mktemp("graphs"))


@pytest.fixture(scope="module")
def sources(t5):
    tokenizer, pairs = t5.tokenizer(), t5.description.pairs
    return [tokenizer.source(tokenizer.encode(text), pairs[i % 3]) for i, text in enumerate(SENTENCES)]


@torch.no_grad()
def their_logits(reference, sources, targets):
    source, previous = pad(sources), pad([[0, *target] for target in targets])
    return reference(source.clamp(min=0), source != PAD, decoder_input_ids=previous.clamp(min=0)).logits


def test_tokens_match(t5, their_tokenizer):
    tokenizer, pair = t5.tokenizer(), t5.description.pairs[0]
    for text in [*SENTENCES, "ﬁne  Ａ café 水"]:
        assert tokenizer.source(tokenizer.encode(text), pair) == their_tokenizer(pair.prefix + text).input_ids


def test_network_logits_match_beyond_the_last_position_bucket(t5, reference, sources):
    long = [token for source in sources for token in source]
    assert len(long) > t5.description.spec.relative_distance
    network = Network.of(t5)
    with torch.no_grad():
        ours = network.logits(network(pad([long]), pad([[0, *long]])))
    torch.testing.assert_close(ours, their_logits(reference, [long], [long]), atol=1e-3, rtol=0)


def test_graph_log_probs_match(t5, reference, graphs, sources):
    sources = [*sources[:3], [token for source in sources for token in source]]
    targets = [source[5:] for source in sources]
    expected = normalised(t5, their_logits(reference, sources, targets))
    for i, position, words, log_probs in forced_steps(graphs, sources, targets):
        np.testing.assert_allclose(log_probs, expected[i, position, words], atol=1e-3)
        np.testing.assert_allclose(log_probs, -np.sort(-expected[i, position])[:17], atol=1e-3)


@pytest.mark.parametrize(("beam", "length_penalty"), [(1, 1.0), (2, 1.0), (4, 1.0), (4, 0.6)])
def test_unpruned_search_matches(reference, graphs, sources, beam, length_penalty):
    source = pad(sources)
    options = {"num_beams": beam, "num_return_sequences": beam, "length_penalty": length_penalty}
    theirs = reference.generate(source.clamp(min=0), attention_mask=source != PAD, max_new_tokens=80, **options)
    tasks = [Task(tokens, 80, beam, n_best=beam, length_penalty=length_penalty) for tokens in sources]
    ours = [list(hypothesis.tokens) for hypotheses in search_all(graphs, tasks)[0] for hypothesis in hypotheses]
    assert ours == [tokens[1 : tokens.index(1)] for tokens in theirs.tolist()]


@pytest.fixture
def saved(tmp_path, reference, their_tokenizer):
    """A gated T5 as Transformers saves it: sharded, in bfloat16, and with tokenizer.json alone."""
    torch.manual_seed(0)
    config = T5Config(
        d_model=24,
        d_kv=8,
        num_heads=3,
        d_ff=40,
        num_layers=2,
        num_decoder_layers=1,
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=0,
        task_specific_params=reference.config.task_specific_params,
    )
    network = T5ForConditionalGeneration(config).eval().bfloat16()
    network.save_pretrained(tmp_path / "mine", max_shard_size="1MB")
    their_tokenizer.save_pretrained(tmp_path / "mine")
    return tmp_path / "mine", network.float()


def test_a_saved_folder_imports(saved, store, t5, sources):
    folder, theirs = saved
    model = store.open(folder).load()
    network = Network.of(model)
    with torch.no_grad():
        ours = network.logits(network(pad(sources[:1]), pad([[0, 5, 6]])))
    torch.testing.assert_close(ours, their_logits(theirs, sources[:1], [[5, 6]]), atol=1e-4, rtol=0)
    for text in [*SENTENCES, "ﬁne  Ａ café 水 </s> <extra_id_0>"]:
        assert model.tokenizer().encode(text) == t5.tokenizer().encode(text)
    assert model.tokenizer().unwritable(32128) == t5.tokenizer().unwritable(32128)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "'bert'"),
        ({"task_specific_params": None}, "no language pair"),
        ({"num_layers": 3}, "encoder.layers.2.attention.query.weight is missing.*feed_forward.down.weight is missing"),
    ],
)
def test_an_unusable_folder_is_refused_by_cause(saved, change, message):
    config = saved[0] / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        import_model(saved[0], "mine")
