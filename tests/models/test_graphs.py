"""Cached ONNX steps equal the PyTorch network's whole-sequence scores."""

from dataclasses import replace
from itertools import product

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch

from tests.support.architectures import (
    BOTH,
    FIREFOX,
    OPTIONS,
    RECURRENT,
    RESCORED,
    SOURCES,
    TARGETS,
    TOLERANCES,
    targets_for,
)
from tests.support.tiny import forced_steps, network_log_probs, open_graphs, search_all, tiny_model
from tolka.engine.search import Task
from tolka_models.description import GUIDED_ALIGNMENT
from tolka_models.graph.export import export
from tolka_models.graph.nodes import Nodes
from tolka_models.graph.products import Int8Products
from tolka_train.blocks import SourceAttention
from tolka_train.network import Network, pad


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize(("form", "precision"), [*product(["cut", "whole"], ["float32", "int8"]), ("whole", "float16")])
def test_steps_equal_the_network(options, form, precision, tmp_path):
    model, targets, tolerance = tiny_model(**options), targets_for(options), TOLERANCES[precision]
    expected = network_log_probs(model, SOURCES, targets)
    steps = list(forced_steps(open_graphs(model, form, precision, tmp_path), SOURCES, targets))
    assert len(steps) == sum(len(target) + 1 for target in targets)
    for i, position, words, log_probs in steps:
        np.testing.assert_allclose(log_probs, expected[i, position, words], atol=tolerance)
        np.testing.assert_allclose(log_probs, -np.sort(-expected[i, position])[:17], atol=tolerance)


@pytest.mark.parametrize("form", ["cut", "whole"])
def test_lookup_softmax_equals_the_expanded_table(form, tmp_path):
    model = tiny_model(pvq=RESCORED, output_bias=True)
    tables, network = model.weights, Network.of(model)
    expanded = tables["pvq.codebook"][tables["pvq.codes"]] + tables["pvq.exclusive"] @ tables["pvq.basis"]
    with torch.no_grad():
        states = network(pad(SOURCES), pad([[0, *target] for target in TARGETS]))
        exact = network.logits(states).numpy()
    for i, position, words, log_probs in forced_steps(open_graphs(model, form, "float32", tmp_path), SOURCES, TARGETS):
        scores = expanded @ states[i, position].numpy() + tables["pvq.bias"]
        scores[0] = -np.inf  # The start token is never written.
        listed = np.argsort(-scores)[: RESCORED.candidates]
        scores[listed] = exact[i, position, listed]
        assert words.tolist() == sorted(listed, key=lambda word: -scores[word])[:17]
        np.testing.assert_allclose(log_probs, scores[words] - np.log(np.exp(scores).sum()), atol=1e-4)


def test_further_blocks_are_looked_up_for_any_number_of_rows(tmp_path):
    graphs = open_graphs(tiny_model(**OPTIONS["blocks"]), "cut", "int8", tmp_path)
    tasks = [Task(source, max_length=4, beam=9) for source in SOURCES]
    assert search_all(graphs, tasks)[0] == [search_all(graphs, [task])[0][0] for task in tasks]


@pytest.mark.parametrize("form", ["cut", "whole"])
def test_alignment_is_the_first_layers_attention_when_a_token_is_read(form, tmp_path, monkeypatch):
    model, seen = tiny_model(**BOTH, output_bias=True), []
    model.weights["output_bias"][1] = 1.5
    tasks = [Task(source, max_length=9, beam=2, align=source is SOURCES[1]) for source in SOURCES]
    pools = search_all(open_graphs(model, form, "float32", tmp_path), tasks)[0]
    assert pools[0][0].alignment is None
    attend = SourceAttention.attend
    monkeypatch.setattr(SourceAttention, "attend", lambda *all: (seen.append(all[1] @ all[2].mT), attend(*all))[1])
    forward, backward = sorted(pools[1], key=lambda hypothesis: hypothesis.backward)
    network_log_probs(model, [SOURCES[1]], [forward.tokens, backward.tokens[::-1]])
    weights = (seen[0][0] / 4).softmax(-1).sum(0).unflatten(0, (2, -1)).numpy()
    for hypothesis, expected, order in zip((forward, backward), weights, (1, -1), strict=True):
        read = len(hypothesis.tokens) - hypothesis.truncated
        np.testing.assert_allclose(hypothesis.alignment[::order][:read], expected[1 : read + 1], atol=1e-4)


@pytest.mark.parametrize("form", ["cut", "whole"])
def test_guided_alignment_is_the_last_layers_first_head_when_a_token_is_written(form, tmp_path, monkeypatch):
    model, seen, attend = tiny_model(**FIREFOX), [], SourceAttention.attend
    model = replace(model, description=model.description.model_copy(update={"alignment": GUIDED_ALIGNMENT}))
    ((best,),), _ = search_all(open_graphs(model, form, "float32", tmp_path), [Task(SOURCES[1], 9, align=True)])
    monkeypatch.setattr(SourceAttention, "attend", lambda *all: (seen.append(all[1] @ all[2].mT), attend(*all))[1])
    network_log_probs(model, [SOURCES[1]], [best.tokens])
    np.testing.assert_allclose(best.alignment, (seen[-1][0, 0] / 4).softmax(-1)[: len(best.tokens)], atol=1e-4)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("options", [{}, RECURRENT, BOTH, {"decoder": "ssru", "zero_start": True}])
def test_the_whole_form_is_standard_onnx(precision, options, tmp_path):
    export(tiny_model(pvq=RESCORED, **OPTIONS["t5"], **options), "whole", precision, tmp_path)
    for side in ("encoder", "decoder"):
        onnx.checker.check_model(tmp_path / f"{side}.onnx", full_check=True)
        assert {node.domain for node in onnx.load(tmp_path / f"{side}.onnx").graph.node} == {""}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_int8_scores_do_not_depend_on_the_batch(options, tmp_path):
    graphs = open_graphs(tiny_model(**{"pvq": RESCORED} | options), "cut", "int8", tmp_path)
    targets = targets_for(options)
    streams = len(targets) // len(SOURCES)
    together = {(i, position): scores.tolist() for i, position, _, scores in forced_steps(graphs, SOURCES, targets)}
    for first, source in zip(range(0, len(targets), streams), SOURCES, strict=True):
        for i, position, _, scores in forced_steps(graphs, [source], targets[first : first + streams]):
            assert scores.tolist() == together[first + i, position]


@pytest.mark.parametrize("rows", [1, 5])
def test_int8_products_do_not_saturate(rows, tmp_path):
    """Full-range weights and activations overflow int16 on x86 without VNNI."""
    matrix = np.random.default_rng(0).choice([-1.0, 1.0], (40, 131)).astype(np.float32)
    nodes = Nodes(tmp_path)
    products = Int8Products(nodes, fused=True)
    result = products.linear(products.rows("x"), matrix)
    nodes.save("product.onnx", nodes.take(), [result])
    (product,) = ort.InferenceSession(tmp_path / "product.onnx").run(None, {"x": matrix[:rows]})
    np.testing.assert_allclose(product, matrix[:rows] @ matrix.T, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("changes", [{}, {"activation": "swish"}, {"biases": False}], ids=str)
def test_fixed_activation_scales_keep_the_scores_in_any_batch(changes, tmp_path):
    model, blocks = tiny_model(**FIREFOX | changes), ("attention", "ssru", "source_attention", "feed_forward")
    places = product(("encoder", "decoder"), range(2), blocks, ("input", "inner"))
    peaks = dict.fromkeys(["encoder.output", *("{}.layers.{}.{}.{}".format(*place) for place in places)], 5.0)
    model = replace(model, description=model.description.model_copy(update={"activation_peaks": peaks}))
    graphs, expected = open_graphs(model, "cut", "int8", tmp_path), network_log_probs(model, SOURCES, TARGETS)
    alone = [
        [step[3].tolist() for step in forced_steps(graphs, [s], [t])] for s, t in zip(SOURCES, TARGETS, strict=True)
    ]
    for i, position, words, log_probs in forced_steps(graphs, SOURCES, TARGETS):
        np.testing.assert_allclose(log_probs, expected[i, position, words], atol=2 * TOLERANCES["int8"])
        assert log_probs.tolist() == alone[i][position]
    assert not any(b"ReduceMax" in path.read_bytes() for path in tmp_path.glob("*/encoder-*.onnx"))
    assert not Network.of(model).to_model(model).description.activation_peaks  # Training outdates them.
