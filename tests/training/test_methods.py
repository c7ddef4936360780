"""Context gates and bidirectional decoding, each against its equations worked one vector at a time."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support.samples import many_sentences
from tests.support.tiny import SPECIAL, network_log_probs, open_graphs, search_all, tiny_model
from tolka import InputError, Translator
from tolka.engine.runners import make_runner
from tolka.engine.search import Search, Task
from tolka.engine.slots import ENDED
from tolka_models.files import make_once
from tolka_train.blocks import Context
from tolka_train.corpus import Corpus
from tolka_train.examples import Examples
from tolka_train.network import Network
from tolka_train.partners import PartneredExamples, decode, decoded_corpora
from tolka_train.recipe import PartnersStage
from tolka_train.recipe_file import read_recipe
from tolka_train.scratch import adapted

BOTH = {"bidirectional": True, "future_attention": True}
RNG = np.random.default_rng(0)
SOURCE, STREAMS = RNG.normal(size=(5, 32)), RNG.normal(size=(2, 4, 32))
SOURCES = [[*RNG.integers(3, 80, size), 1] for size in (2, 9, 5, 14, 1, 7)]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Worked:
    """One block of a tiny model, in NumPy."""

    def __init__(self, block, **options):
        self.model, self.name = tiny_model(**options), f"decoder.layers.0.{block}"

    def linear(self, part, x):
        weights = self.model.weights
        return x @ weights[f"{self.name}.{part}.weight"].T + weights.get(f"{self.name}.{part}.bias", 0)

    def norm(self, x):
        weight, bias = (self.model.weights[f"{self.name}.norm.{kind}"] for kind in ("weight", "bias"))
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias

    def attend(self, query, memory):
        keys, values, heads = self.linear("key", memory), self.linear("value", memory), []
        for head in (slice(0, 16), slice(16, 32)):
            powers = np.exp(keys[:, head] @ query[head] / 4)
            heads.append(powers @ values[:, head] / powers.sum())
        return np.concatenate(heads)

    @torch.no_grad()
    def actual(self, x):
        causal = torch.full((4, 4), -math.inf).triu(1)
        context = Context(causal, torch.tensor(SOURCE[None]).float(), torch.zeros(1), causal)
        return Network.of(self.model).get_submodule(self.name)(torch.tensor(x[None]).float(), context)[0].numpy()


@pytest.mark.parametrize("gated", [False, True])
def test_the_recurrent_decoder_follows_the_patent(gated):
    block = Worked("source_attention", decoder="recurrent", context_gate=gated)
    state, expected = np.zeros(32), []
    for x in STREAMS[0]:
        word = block.norm(x)
        context = block.attend(block.linear("query", word) + block.linear("state_query", state), SOURCE)
        terms = {"word": word, "state": state, "context": context}
        w, u, c = (block.linear(part, value).reshape(-1, 32) for part, value in terms.items())
        z = sigmoid(w[3] + u[3] + c[3]) if gated else None
        target, source = (1 - z, z) if gated else (1, 1)
        reset = sigmoid(target * (w[0] + u[0]) + source * c[0])
        update = sigmoid(target * (w[1] + u[1]) + source * c[1])
        state = update * state + (1 - update) * np.tanh(target * (w[2] + reset * u[2]) + source * c[2])
        expected.append(x + block.linear("state_output", state) + block.linear("output", context))
    np.testing.assert_allclose(block.actual(STREAMS[0]), expected, atol=1e-5)


def test_the_transformers_gate_weighs_stream_against_source():
    block, expected = Worked("source_attention", context_gate=True), []
    for t in STREAMS[0]:
        context = block.attend(block.linear("query", block.norm(t)), SOURCE)
        z = sigmoid(block.linear("gate_target", block.norm(t)) + block.linear("gate_context", context))
        expected.append(2 * (1 - z) * t + 2 * z * block.linear("output", context))
    np.testing.assert_allclose(block.actual(STREAMS[0]), expected, atol=1e-5)


def test_history_and_future_are_fused_by_gates():
    block, expected = Worked("attention", **BOTH), np.empty_like(STREAMS)
    for direction, position in np.ndindex(2, 4):
        own, other = (block.norm(STREAMS[stream, : position + 1]) for stream in (direction, 1 - direction))
        history, future = (block.attend(block.linear("query", own[-1]), memory) for memory in (own, other))
        r, z = sigmoid(block.linear("fusion", np.concatenate([history, future]))).reshape(2, 32)
        expected[direction, position] = STREAMS[direction, position] + block.linear("output", r * history + z * future)
    np.testing.assert_allclose(block.actual(STREAMS), expected, atol=1e-5)


def test_a_gate_added_to_a_pretrained_model_changes_nothing(t5, tmp_path):
    gated = adapted(t5, t5.description.spec.changed(context_gate=True))
    assert len(gated.weights) == len(t5.weights) + 12
    tokenizer, pair = t5.tokenizer(), t5.description.pairs[0]
    tasks = [Task(tokenizer.source(tokenizer.encode(text), pair), 40, beam=2) for text in many_sentences(4)]
    before, after = (search_all(open_graphs(model, "cut", "int8", tmp_path), tasks)[0] for model in (t5, gated))
    assert after == before
    scores = [network_log_probs(model, [tasks[0].source], [before[0][0].tokens]) for model in (t5, gated)]
    np.testing.assert_array_equal(*scores)


def test_added_tags_leave_the_forward_direction_as_it_was():
    plain = tiny_model()
    tagged = adapted(plain, plain.description.spec.changed(bidirectional=True))
    forward, backward = network_log_probs(tagged, [[5, 6]], [[7, 8], [7, 8]])
    assert forward == pytest.approx(network_log_probs(plain, [[5, 6]], [[7, 8]])[0], abs=1e-5)
    assert backward != pytest.approx(forward, abs=1e-2)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A random bidirectional model that is apt to end its sentences."""
    model = tiny_model(**BOTH, output_bias=True)
    model.weights["output_bias"][SPECIAL.end] = 1.5
    return model, make_once(tmp_path_factory.mktemp("both") / "bundle", model.write)


def positions_that_see_their_answer(network, batches, stream):
    """Of one stream's positions, those whose state moves when the reference word that they must predict changes."""
    with torch.no_grad():
        (before, first), *others = (
            (batch.target[0, stream], network(batch.source, batch.previous)) for batch in batches
        )
    seen = []
    for target, states in others:
        (position,) = (target != before).nonzero()[:, 0].tolist()
        seen += [position] * (not states[0, stream, position].equal(first[0, stream, position]))
    return sorted(seen)


def test_no_position_sees_its_own_answer(bundle, tmp_path):
    model, folder = bundle
    tokenizer, pair = model.tokenizer(), model.description.pairs[0]
    old, new, *_ = (letter for letter in "aeinost" if len(tokenizer.encode(f"{letter} {letter}")) == 2)
    references = [[new if place == changed else old for place in range(6)] for changed in range(-1, 6)]
    corpus = Corpus(pair, (tmp_path / "text.tsv",))
    corpus.files[0].write_text("".join(f"The house.\t{' '.join(reference)}\n" for reference in references))
    with Translator(folder, device="cpu") as translator:
        decode(
            translator, *translator.catalogue.bundles.values(), [corpus], PartnersStage(kind="partners"), 20, tmp_path
        )
    partnered = PartneredExamples(decoded_corpora(tmp_path, [corpus]), tokenizer, 128, 2)
    mirrored = Examples([corpus], tokenizer, 128, 2)

    def seen(network, examples, indices, stream):
        batches = [examples.batch(np.array([index]), "cpu") for index in indices]
        return positions_that_see_their_answer(network, batches, stream)

    together, apart = Network.of(model), Network.of(tiny_model(bidirectional=True))
    for stream in (0, 1):
        assert seen(together, partnered, range(stream, 14, 2), stream) == []
        assert seen(apart, mirrored, range(7), stream) == []
        assert seen(together, mirrored, range(7), stream) == [3, 4, 5]  # What partners are there to prevent.


@pytest.mark.parametrize("form", ["cut", "whole"])
def test_search_scores_a_pair_of_streams_as_training_does(bundle, form, tmp_path):
    """Also after one of them has ended."""
    model, gaps = bundle[0], set()
    tasks = [Task(source, max_length=60, beam=2) for source in SOURCES]
    for source, pool in zip(SOURCES, search_all(open_graphs(model, form, "float32", tmp_path), tasks)[0], strict=True):
        assert pool == sorted(pool, key=lambda hypothesis: (hypothesis.truncated, -hypothesis.score))
        forward, backward = sorted(pool, key=lambda hypothesis: hypothesis.backward)
        streams = [[*forward.tokens, SPECIAL.end][:60], [*backward.tokens[::-1], SPECIAL.end][:60]]
        log_probs = network_log_probs(model, [source], [stream[:-1] for stream in streams])
        for hypothesis, stream, scores in zip((forward, backward), streams, log_probs, strict=True):
            assert hypothesis.score == pytest.approx(scores[range(len(stream)), stream].mean(), abs=1e-4)
        gaps.add(abs(len(forward.tokens) - len(backward.tokens)))
    assert max(gaps) > 1


def test_rank_reads_rank_and_each_direction_keeps_a_row(bundle, tmp_path):
    runner, steps = make_runner(open_graphs(bundle[0], "cut", "int8", tmp_path), 4096, 6), []
    run = runner.step
    runner.step = lambda step, count: (steps.append(step), run(step, count))[1]
    search, ended = Search(runner, SPECIAL), {}
    search.admit([Task(source, 20, beam=6, margin=0.4) for source in SOURCES])
    while len(ended) < len(SOURCES):
        ended |= search.step()
    assert {hypothesis.backward for pool in ended.values() for hypothesis in pool} == {False, True}
    assert all(
        set(step.directions[step.sentence_ids == sentence]) == {0, 1} for step in steps[:2] for sentence in ended
    )
    sizes = set()
    for step in steps:
        for sentence, direction in set(zip(step.sentence_ids, step.directions, strict=True)):
            own, other = (
                np.flatnonzero((step.sentence_ids == sentence) & (step.directions == d))
                for d in (direction, 1 - direction)
            )
            expected = [other[min(rank, len(other) - 1)] if len(other) else ENDED for rank in range(len(own))]
            assert step.partners[own].tolist() == expected
            sizes.add((len(own), len(other)))
    assert {(3, 3), (3, 1), (1, 0)} <= sizes and max(sizes) == (3, 3)


@pytest.mark.parametrize("options", [BOTH, {"decoder": "recurrent"}], ids=["bidirectional", "recurrent"])
def test_batched_equals_alone(options, tmp_path):
    model = tiny_model(**options, context_gate=True, output_bias=True)
    model.weights["output_bias"][SPECIAL.end] = 1.5
    model.write(tmp_path)
    texts = many_sentences(40)
    with Translator(tmp_path, device="cpu", batch_rows=24, repair=False) as translator:
        together = translator.translate(texts, "en", "xx", alternatives=1)
        assert together == [translator.translate([text], "en", "xx", alternatives=1)[0] for text in texts]
    assert len({result.text for result in together}) > 10
    assert max(len(result.alternatives) for result in together) == 1


def test_an_odd_beam_is_rounded_up(bundle):
    with Translator(bundle[1], device="cpu") as translator:
        (engine,) = (model.engine for model in translator.models.values())
        tasks = [Task(tuple(source), 20) for source in SOURCES]
        one, two, three, four = (engine.search_all([replace(t, beam=beam) for t in tasks]) for beam in (1, 2, 3, 4))
    assert one == two != three == four


SCRATCH = """name = "x"
source = "en"
target = "de"
[architecture]
vocab_size = 99
width = 8
heads = 2
feed_forward_width = 8
encoder_layers = 1
decoder_layers = 1
"""
TRAIN, PARTNERS = '[[stage]]\nkind = "train"\nsteps = 5\n', '[[stage]]\nkind = "partners"\n'


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('decoder = "recurrent"\nbidirectional = true\n' + TRAIN, "line 4: .*no keys for future attention"),
        ('decoder = "recurrent"\n[add]\nbidirectional = true\n' + TRAIN, "no keys for future attention"),
        ('decoder = "recurrent"\n[add]\ncontext_gate = true\n' + TRAIN, "from the start"),
        ("bidirectional = true\n" + TRAIN, "needs a partners stage"),
        ("bidirectional = true\n" + TRAIN + PARTNERS, "train stage after"),
        ("bidirectional = true\nfuture_attention = true\n" + TRAIN + PARTNERS + TRAIN, "Stage 1 .*read its answer"),
        (TRAIN + PARTNERS, "Stage 2 .*for a bidirectional model"),
    ],
)
def test_what_cannot_work_is_refused_when_the_recipe_is_read(rest, message, tmp_path):
    (tmp_path / "recipe.toml").write_text(SCRATCH + rest)
    with pytest.raises(InputError, match=message):
        read_recipe(tmp_path / "recipe.toml")
