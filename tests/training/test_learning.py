"""The loss, clustering and PVQ, each against an independent statement of it."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from tests.support.paths import RELEASED
from tests.support.samples import many_sentences
from tests.support.tiny import network_log_probs, tiny_model
from tolka_models.bundle import Bundle
from tolka_models.pvq.clustering import kmeans, spread_centres
from tolka_models.pvq.shortlist import OutputTable
from tolka_models.spec import RescoredPVQ
from tolka_train.blocks import Dropout
from tolka_train.buckets import bucket
from tolka_train.checkpoints import Checkpoints, Progress
from tolka_train.compact import cluster_blocks, collapsed, frozen, reordered
from tolka_train.corpus import find_corpora
from tolka_train.examples import Examples
from tolka_train.loss import Goal, OutputLoss, sampled
from tolka_train.network import Network
from tolka_train.processes import Processes
from tolka_train.recipe import CompressStage, ShortlistStage, TrainStage
from tolka_train.shortlist import add_shortlist
from tolka_train.trainer import Setting, Trainer


@pytest.fixture(autouse=True, scope="module")
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("distillation", [0.0, 0.3])
def test_the_chunked_loss_equals_cross_entropy(distillation):
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((300, 8), (9000, 8), (9000,))]
    teacher, words = tuple(torch.randn_like(tensor) for tensor in inputs), torch.randint(9000, (300,))
    logits = F.linear(*inputs)
    expected = (1 - distillation) * F.cross_entropy(logits, words, label_smoothing=0.1)
    expected += distillation * F.cross_entropy(logits, F.linear(*teacher).softmax(1))
    shares, spread = torch.full((300, 1), (1 - distillation) * 0.9), (1 - distillation) * 0.1 / 9000
    goal = Goal(words[:, None], shares, spread, distillation, teacher if distillation else None)
    loss = OutputLoss.apply(*inputs, goal)
    torch.testing.assert_close(loss, expected, rtol=1e-4, atol=0)
    torch.testing.assert_close(torch.autograd.grad(3 * loss, inputs), torch.autograd.grad(3 * expected, inputs))


def test_a_sampled_softmax_keeps_the_wanted_words_and_estimates_the_rest():
    logits, words, shares = torch.randn(2000), torch.randint(2000, (30, 4)), torch.rand(30, 4).round()
    totals = []
    for _ in range(100):
        columns, correction, places = sampled(words, shares, 2000, 200)
        assert columns[places][shares > 0].equal(words[shares > 0])
        assert len(columns.unique()) == len(columns) == bucket(200 + len(words[shares > 0].unique()))
        totals.append((logits[columns] + correction).exp().sum())
    assert torch.stack(totals).mean() / logits.exp().sum() == pytest.approx(1, abs=0.03)


def test_dropout_drops_its_rate_and_keeps_the_mean():
    dropout = Dropout()
    dropout.rate = 0.3
    dropped = dropout(torch.ones(333, 301))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(dropped).equal(dropped)


@given(st.integers(1, 200), st.integers(1, 30), st.booleans())
def test_clusters_are_balanced(count, clusters, identical):
    rng = np.random.default_rng(count)
    points, weights = rng.normal(size=(count, 3)) ** 3 * (not identical), rng.random(count) + 0.1
    codes = kmeans(points, weights, spread_centres(points, weights, rng.random(clusters)), 3)
    assert codes.min() >= 0 and np.bincount(codes).max() <= math.ceil(count / clusters)


def test_clusters_that_exist_are_found():
    rng, groups = np.random.default_rng(0), np.arange(400) % 20
    points, weights = rng.normal(size=(20, 6))[groups] + 1e-3 * rng.normal(size=(400, 6)), np.ones(400)
    codes = kmeans(points, weights, spread_centres(points, weights, rng.random(20)), 3)
    np.testing.assert_array_equal(codes[:, None] == codes, groups[:, None] == groups)


def test_dynamic_compression_follows_the_patents_schedule():
    settings = {"begin_clusters": 20, "clusters": 5, "cluster_step": 6, "cluster_every": 10}
    stage = CompressStage(kind="compress", steps=50, exclusive_dims=8, blocks=2, **settings)
    table = torch.randn(80, 32)
    for step, clusters in [(0, 20), (10, 14), (20, 8), (30, 5), (40, 5)]:
        codes = cluster_blocks(table, np.ones(80, np.float32), stage, stage.clusters_at(step))
        blocks = collapsed(table, np.ones(80, np.float32), stage, codes).chunk(2, 1)
        assert [(block.shape[1], len(block.unique(dim=0))) for block in blocks] == [(12, clusters)] * 2


def test_freezing_a_collapsed_table_loses_nothing_and_leaves_no_dense_one():
    stage = CompressStage(kind="compress", steps=0, clusters=5, begin_clusters=5, exclusive_dims=8, blocks=3)
    network, weights = Network.of(tiny_model()), np.ones(80, np.float32)
    table = network.embedding.weight.data
    codes = cluster_blocks(table, weights, stage, 5)
    table[:, :24] = collapsed(table, weights, stage, codes)
    assert cluster_blocks(table + 0.01 * torch.randn(80, 32), weights, stage, 5, codes).equal(codes)
    compact = frozen(network, weights, stage, codes)
    torch.testing.assert_close(compact.output_table(), table)
    assert (80, 32) not in [array.shape for array in compact.arrays().values()]


def test_a_fitted_shortlist_finds_the_directions_that_states_use():
    """States vary in six directions, so six exclusive ones are enough, whichever columns those are."""
    output = OutputTable(tiny_model(output_bias=True))
    states = (torch.randn(2000, 6) @ torch.randn(6, 32) + 1e-3 * torch.randn(2000, 32) + torch.randn(32)).numpy()
    tables = output.fit(states[:1000], np.ones(len(output.words)), RescoredPVQ(clusters=4, exclusive_dims=6), 3)
    assert np.mean(output.ranks(tables, states[1000:]) == 0) > 0.98


def test_the_best_checkpoints_are_kept_and_averaged(tmp_path):
    network = torch.nn.Linear(1, 1, bias=False)
    checkpoints, bleu = Checkpoints(tmp_path, network, torch.optim.AdamW(network.parameters())), {}
    for step, score in enumerate([10, 30, 20, 25, 5], 1):
        network.weight.data.fill_(step)
        bleu[step] = score
        checkpoints.save(Progress(step=step, bleu=bleu), keep=2)
    progress = checkpoints.restore()
    assert (progress.step, progress.best(2), progress.validations_without_gain()) == (5, [2, 4], 3)
    assert len(list(tmp_path.glob("step-*"))) == 2
    checkpoints.load_average(progress.best(2))
    assert network.weight.item() == 3


def test_a_released_checkpoint_opens_whole():
    folder = RELEASED / "1-compact"
    model = Bundle(folder / "bundle").load()
    network = Network(model.description.spec)
    optimizer = torch.optim.AdamW(network.parameters())
    assert Checkpoints(folder / "checkpoints", network, optimizer).restore() == Progress(step=1, bleu={1: 2.5})
    for name, array in network.arrays().items():
        assert array == pytest.approx(model.weights[name], abs=0.02)
    assert all(optimizer.state[p]["exp_avg"].shape == p.shape for p in network.parameters())


@pytest.mark.parametrize(
    "options",
    [
        {"gated_feed_forward": True, "output_bias": True},
        {"norm_place": "post", "context_gate": True},
        {"decoder": "recurrent", "context_gate": True},
    ],
)
def test_reordering_keeps_the_function_and_puts_the_weightiest_column_last(options, tmp_path):
    model = tiny_model(positions="relative", **options)
    model.weights["embedding.weight"][:, 5] *= 10
    (tmp_path / "text.tsv").write_text("\n".join(f"{text}\t{text}" for text in many_sentences(20)))
    corpora = find_corpora([str(tmp_path / "text")], model.description.pairs)
    moved = reordered(model, Examples(corpora, model.tokenizer(), 256))
    assert (moved.weights["embedding.weight"][:, -1] == model.weights["embedding.weight"][:, 5]).all()
    before, after = (network_log_probs(each, [[5, 6, 7]], [[8, 9]]) for each in (model, moved))
    assert after == pytest.approx(before, abs=1e-3)


def test_distillation_brings_residual_pvq_closer_to_its_dense_model(tmp_path):
    dense, sizes = tiny_model(), {"clusters": 2, "exclusive_dims": 8, "blocks": 4, "common": 2}
    (tmp_path / "text.tsv").write_text("\n".join(f"{text}\t{text}" for text in many_sentences(40)))
    examples = Examples(find_corpora([str(tmp_path / "text")], dense.description.pairs), dense.tokenizer(), 256)
    fitted, _ = add_shortlist(dense, ShortlistStage(kind="shortlist", **sizes), examples, examples, 0)
    settings = {"learning_rate": 0.003, "relative_rate": True, "warmup_steps": 5, "dropout": 0, "distillation": 1}
    stage, processes = TrainStage(kind="train", steps=60, batch_tokens=512, **settings), Processes(torch.device("cpu"))
    setting = Setting(examples, lambda model: 0.0, processes, False, (0,), *(tmp_path / name for name in "abc"))
    distilled, _ = Trainer(fitted, dense, stage, setting).run()
    unseen = [dense.tokenizer().encode(text)[:12] for text in many_sentences(10, seed=1)]
    theirs, before, after = (np.exp(network_log_probs(each, unseen, unseen)) for each in (dense, fitted, distilled))
    assert np.abs(after - theirs).sum() < 0.9 * np.abs(before - theirs).sum()
    assert all((distilled.weights[name] == fitted.weights[name]).all() for name in ("pvq.levels", "pvq.block_codes"))
