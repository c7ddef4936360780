import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.samples import SENTENCES
from tests.support.tiny import SPECIAL, open_graphs, search_all
from tolka.engine.search import Search, Task


class TableRunner:
    """A model of four words whose scores are a seeded function of the whole prefix."""

    max_sentences = directions = 1
    plan = SimpleNamespace(alignment_delay=0)

    def __init__(self, seed):
        self.seed, self.prefixes = seed, []

    def log_probs(self, prefix):
        scores = np.random.default_rng([self.seed, *prefix, len(prefix)]).normal(0, 1.5, 4)
        scores[0] = -np.inf
        return scores - np.log(np.exp(scores).sum())

    def step(self, step, count):
        rows = zip(step.parents, step.tokens, step.positions, strict=True)
        self.prefixes = [(*self.prefixes[parent], token) if position else () for parent, token, position in rows]
        scores = np.array([self.log_probs(prefix) for prefix in self.prefixes], np.float32)
        words = np.argsort(-scores)[:, : min(count, 3)]
        return words, np.take_along_axis(scores, words, 1), np.zeros((len(words), 9), np.float32)

    def admit(self, sentences, sources):
        self.prefixes = []

    def release(self, sentence):
        self.prefixes = []


def every_ending(runner, prefix, score, room):
    scores = runner.log_probs(prefix)
    if prefix:
        yield prefix, score + scores[1]
    if room > 1:
        for word in (2, 3):
            yield from every_ending(runner, (*prefix, word), score + scores[word], room - 1)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("length_penalty", [0.0, 1.0])
def test_a_beam_wide_enough_equals_exhaustive_search(seed, length_penalty):
    runner = TableRunner(seed)
    endings = {tokens: score / (len(tokens) + 1) ** length_penalty for tokens, score in every_ending(runner, (), 0, 5)}
    search = Search(runner, SPECIAL)
    search.admit([Task([1], max_length=5, beam=64, n_best=5, length_penalty=length_penalty)])
    while not (ended := search.step()):
        pass
    best = sorted(endings, key=endings.get, reverse=True)[:5]
    assert [hypothesis.tokens for hypothesis in ended[0]] == best
    assert [hypothesis.score for hypothesis in ended[0]] == pytest.approx([endings[key] for key in best], abs=1e-5)


@pytest.fixture(scope="module")
def default(store):
    return store.open().load()


@pytest.fixture(scope="module")
def graphs(default, tmp_path_factory):
    return open_graphs(default, "cut", "int8", tmp_path_factory.mktemp("graphs"))


@pytest.fixture(scope="module")
def tasks(default):
    tokenizer, pair = default.tokenizer(), default.description.pairs[0]
    return [Task(tokenizer.source(tokenizer.encode(text), pair), max_length=80, beam=4) for text in SENTENCES]


def test_pruning_removes_rows(graphs, tasks):
    rows = [search_all(graphs, [replace(task, margin=margin) for task in tasks])[1] for margin in (math.inf, 1.5, 1e-6)]
    assert rows[1] < 0.8 * rows[0]
    assert rows[2] == search_all(graphs, [replace(task, beam=1) for task in tasks])[1]


def test_n_best_survives_pruning(graphs, tasks):
    for hypotheses in search_all(graphs, [replace(task, n_best=4, margin=0.1) for task in tasks])[0]:
        assert len({hypothesis.tokens for hypothesis in hypotheses}) == 4
        assert hypotheses == sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)


def test_each_sentence_has_its_own_length_limit(graphs, tasks):
    ((cut,), (whole,)), _ = search_all(graphs, [replace(tasks[1], max_length=5), tasks[1]])
    assert cut.truncated and len(cut.tokens) == 5
    assert not whole.truncated and len(whole.tokens) > 5


def test_mixed_settings_share_a_batch(graphs, tasks):
    mixed = [replace(task, beam=1 + i, n_best=1 + i // 2, margin=0.5 + i) for i, task in enumerate(tasks)]
    assert search_all(graphs, mixed)[0] == [search_all(graphs, [task])[0][0] for task in mixed]


def test_the_cuda_runner_on_the_cpu_agrees_with_the_kernels(default, tasks, tmp_path):
    pruned = [replace(task, margin=1.5, n_best=2) for task in tasks]
    cut, whole = (search_all(open_graphs(default, form, "float32", tmp_path), pruned)[0] for form in ("cut", "whole"))
    for ours, theirs in zip(cut, whole, strict=True):
        assert [hypothesis.tokens for hypothesis in ours] == [hypothesis.tokens for hypothesis in theirs]
        assert ours[0].score == pytest.approx(theirs[0].score, abs=1e-3)
