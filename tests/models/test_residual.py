"""Fitting residual PVQ."""

import numpy as np
import pytest

from tests.support.architectures import SOURCES, TARGETS, TOLERANCES
from tests.support.tiny import forced_steps, network_log_probs, open_graphs, tiny_model
from tolka_models.bundle import Bundle
from tolka_models.files import make_once
from tolka_models.pvq.residual import lookup_of, with_residual
from tolka_models.pvq.shortlist import OutputTable
from tolka_models.spec import ResidualPVQ

RNG = np.random.default_rng(0)
STATES = (RNG.normal(size=(500, 32)) * np.geomspace(3, 0.3, 32) + RNG.normal(size=32)).astype(np.float32)


def fitted(model, blocks=8, common=0):
    output = OutputTable(model)
    pvq = ResidualPVQ(clusters=3, exclusive_dims=8, blocks=blocks, common=common, candidates=80)
    frequencies = np.ones(len(output.words), np.float32)
    return with_residual(model, output.fit(STATES, frequencies, pvq, 3), STATES, frequencies, pvq)


@pytest.mark.parametrize("options", [{}, {"tied_output": False}, {"output_bias": True, "output_scale": 0.3}], ids=str)
def test_more_blocks_come_closer_to_both_tables(options):
    model = tiny_model(vocab_size=400, **options)
    for name in {"embedding.weight", "output.weight"} & model.weights.keys():
        table = model.weights[name]
        errors = [np.square(fitted(model, blocks).dense().weights[name] - table).mean() for blocks in (4, 8, 16)]
        assert errors[0] > 2 * errors[1] > 8 * errors[2] and errors[2] < 0.02 * table.var()


def test_the_mean_state_keeps_its_logits_in_the_table_and_in_the_lookup():
    model = tiny_model(output_bias=True, output_scale=0.3)
    compact, mean = fitted(model), STATES.mean(0)
    dense, residual = (each.table @ mean + each.bias for each in map(OutputTable, (model, compact)))
    np.testing.assert_allclose(residual, dense, atol=1e-4)
    np.testing.assert_allclose(lookup_of(compact).scores(mean[None])[0], dense, atol=1e-4)


def test_the_start_the_end_and_the_commonest_words_stay_exact():
    model = tiny_model()
    exact = np.isclose(fitted(model, common=10).output_table(), model.output_table(), atol=1e-5).all(1)
    assert (
        exact.sum() == 10
        and exact[:2].all()
        and exact[model.tokenizer().ids([model.tokenizer().piece_chances()[0][0]])].all()
    )


def test_a_table_of_zeros_stays_finite():
    model = tiny_model()
    model.weights["embedding.weight"][40:] = 0
    assert all(np.isfinite(array).all() for array in fitted(model).weights.values())


def test_a_bundle_keeps_its_codes_and_its_levels_take_four_bits(tmp_path):
    model = fitted(tiny_model(vocab_size=4000), common=10)
    bundle = Bundle(make_once(tmp_path / "bundle", model.write))
    np.testing.assert_allclose(bundle.load().output_table(), model.output_table(), atol=2e-3)
    assert bundle.embedding_size() < 4000 * (8 / 2 + 8 + 9) + 8000


@pytest.mark.parametrize("size", [0.01, 100.0])
def test_int8_graphs_equal_the_network_whatever_the_size_of_the_table(size, tmp_path):
    model = tiny_model(embedding_scale=1 / size, output_scale=1 / size)
    model.weights["embedding.weight"][:] *= size
    model = fitted(model, common=10)
    expected = network_log_probs(model, SOURCES, TARGETS)
    for i, position, words, log_probs in forced_steps(open_graphs(model, "cut", "int8", tmp_path), SOURCES, TARGETS):
        np.testing.assert_allclose(log_probs, expected[i, position, words], atol=TOLERANCES["int8"])
