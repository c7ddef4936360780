"""Beam search over a batch that sentences join and leave at any step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tolka.engine.kernels.beams import BEAM, MAX_FORCED, ROW, attended, extended, promising
from tolka.engine.kernels.tables import extend
from tolka.engine.runners import Choices, Runner
from tolka.engine.slots import ENDED, Step
from tolka_models.spec import Array
from tolka_models.tokenizer import SpecialTokens


@dataclass(frozen=True)
class Task:
    """One sentence, and how to search it. With an infinite `margin`, nothing is pruned."""

    source: tuple[int, ...]
    max_length: int
    beam: int = 1
    n_best: int = 1
    margin: float = math.inf
    length_penalty: float = 1.0
    align: bool = False
    forced: tuple[int, ...] = ()  # The first tokens, which count towards the length but are left out of the hypotheses.
    choices: int = 0  # How many of the likeliest words to note at each step.

    @property
    def slots(self) -> int:
        """The most cache slots that this sentence can use."""
        return len(self.source) + self.beam * self.max_length


@dataclass(frozen=True)
class Hypothesis:
    """`score` is log-probability / length ** length_penalty, where the length counts the end token."""

    tokens: tuple[int, ...]
    score: float
    truncated: bool = False
    backward: bool = False  # Whether it was written from right to left. `tokens` are always in reading order.
    alignment: Array | None = field(default=None, compare=False)  # If asked for: [tokens, source tokens], unnormalised.
    attention: Array | None = field(default=None, compare=False)  # What each source token got from all its tokens.
    choices: Choices | None = field(default=None, compare=False)  # If asked for: a row for each token, and the end.

    def rank(self) -> tuple[bool, float]:
        return self.truncated, -self.score


class Trail(NamedTuple):
    """What the runner gave for a row at one step, and the trail of the row's parent."""

    words: Array
    log_probs: Array
    alignment: Array
    before: Trail | None


class Search:
    """Each step ranks a beam's candidates by log-probability.

    Those more than `margin` below the sentence's best are dropped, though never a beam's first `n_best`.
    Of the rest, an ending among the first `width` is finished, and the first `width` others go on.

    The sentence with the id s has beam 2s. In a bidirectional model it also has beam 2s + 1, which writes backward, and
    the two share its rows equally. They run in step, rank i of one reading rank i of the other, or its last.
    The sentence ends when both have, or with pruning when no open row of either beats the best that has finished.
    """

    def __init__(self, runner: Runner, special: SpecialTokens) -> None:
        self.runner = runner
        self._special = special
        self._beams = np.zeros(2 * runner.max_sentences, BEAM)
        self._free = list(range(runner.max_sentences))
        self._running: set[int] = set()
        self._finished: dict[int, list[Hypothesis]] = {}  # By beam.
        self._rows = np.zeros(0, ROW)  # Each beam's are together, best first.
        self._tokens = np.zeros((0, 0), np.int32)  # [rows of the last step, L], from the start token on.
        self._attention = np.zeros((0, 0), np.float32)  # [those rows, S]
        self._trails: dict[int, Trail] = {}  # Of those rows, for the ones that need alignment or choices.

    @property
    def row_sentence_ids(self) -> Array:
        """The sentence id of each row that the next step will run."""
        return np.asarray(self._rows["beam"] >> 1)

    def admit(self, tasks: Sequence[Task]) -> list[int]:
        """Encode sentences and give each an id, by which `step` reports it."""
        sentence_ids = [self._free.pop() for _ in tasks]
        self.runner.admit(np.array(sentence_ids, np.int32), [task.source for task in tasks])
        self._running.update(sentence_ids)
        first_rows = []
        for sentence_id, task in zip(sentence_ids, tasks, strict=True):
            width = task.beam // self.runner.directions
            patience = width if task.margin == math.inf else task.n_best
            limits = (width, task.n_best, task.max_length, task.margin, task.length_penalty)
            opening = len(task.forced), task.forced + (0,) * (MAX_FORCED - len(task.forced))
            settings = (*limits, len(task.source), task.align, task.choices, *opening, patience, -math.inf)
            for beam in self._beams_of(sentence_id):
                self._beams[beam], self._finished[beam] = settings, []
                first_rows.append((beam, 0, self._special.start, 0, 0))
        self._rows = np.concatenate([self._rows, np.array(first_rows, ROW)])
        return sentence_ids

    def step(self) -> dict[int, list[Hypothesis]]:
        """Extend every row by one token. Returns the sentences that ended, as `release` does."""
        rows, finished = extended(self._rows, *self._next_words(), self._beams, self._special.end)
        for row in finished.tolist():
            self._finish(*row)
        self._rows = promising(rows, self._beams, self.runner.directions)
        return {
            sentence_id: self._remove(sentence_id)
            for sentence_id in self._running.difference(self.row_sentence_ids.tolist())
        }

    def release(self, sentence_id: int) -> list[Hypothesis]:
        """Take a sentence out of the batch, ended or not. Returns each direction's `n_best`, together, best first."""
        self._rows = self._rows[self.row_sentence_ids != sentence_id]
        return self._remove(sentence_id)

    def _remove(self, sentence_id: int) -> list[Hypothesis]:
        self.runner.release(sentence_id)
        self._running.remove(sentence_id)
        self._free.append(sentence_id)
        n_best = self._beams["n_best"][2 * sentence_id]
        pool = [hypothesis for beam in self._beams_of(sentence_id) for hypothesis in self._finished.pop(beam)[:n_best]]
        return sorted(pool, key=Hypothesis.rank)

    def _beams_of(self, sentence_id: int) -> range:
        return range(2 * sentence_id, 2 * sentence_id + self.runner.directions)

    def _next_words(self) -> tuple[Array, Array]:
        """Each row's best words, and their log-probabilities."""
        beams, parents, tokens, positions, _ = self._rows.view(np.int32).reshape(len(self._rows), -1).T.copy()
        partners = self._partners(beams) if self.runner.directions == 2 else None
        aligned, noted = self._beams["align"][beams], self._beams["choices"][beams]
        step = Step(beams >> 1, parents, tokens, positions, beams & 1, partners)
        count = max(self._beams["width"][beams].tolist()) + 1  # One of them may be the end token.
        words, log_probs, alignment = self.runner.step(step, max(count, *noted.tolist()))
        if math.isnan(sum(log_probs[:, 0].tolist())):
            raise ArithmeticError("the model's scores are not numbers")
        self._tokens = extend(self._tokens, parents, positions, tokens)
        delay = self.runner.plan.alignment_delay
        self._attention = attended(self._attention, self._rows, alignment, self._beams, delay)
        self._trails = {
            row: Trail(
                words[row, : noted[row]].copy(),
                log_probs[row, : noted[row]].copy(),
                alignment[row, : aligned[row] * self._beams["source_tokens"][beams[row]]].copy(),
                self._trails[parents[row]] if positions[row] else None,
            )
            for row in (aligned | noted).nonzero()[0].tolist()
        }
        return words, log_probs

    def _partners(self, beams: Array) -> Array:
        rows, other = np.arange(len(beams)), beams ^ 1
        sizes = np.bincount(beams, minlength=len(self._beams))
        firsts = np.full(len(self._beams), len(beams))
        np.minimum.at(firsts, beams, rows)
        return np.where(sizes[other], firsts[other] + np.minimum(rows - firsts[beams], sizes[other] - 1), ENDED)

    def _finish(self, beam: int, parent: int, token: int, length: int, score: float) -> None:
        truncated = token != self._special.end
        *_, length_penalty, source_tokens, align, noted, forced, _, patience, _ = self._beams[beam].item()
        tokens = (*self._tokens[parent, 1:length].tolist(), *([token] if truncated else []))
        finished, backward = self._finished[beam], bool(beam & 1)
        text = slice(None, forced - 1 if forced else None, -1) if backward else slice(forced, None)
        steps, alignment, choices = _steps(self._trails.get(parent)), None, None
        if align:
            alignment = _alignment(steps[self.runner.plan.alignment_delay :], len(tokens), source_tokens)[text]
        if noted:
            steps = steps[: len(tokens)][text] + steps[len(tokens) :]
            choices = Choices(np.array([step.words for step in steps]), np.array([step.log_probs for step in steps]))
        score /= length**length_penalty
        attention = self._attention[parent, :source_tokens].copy()
        finished.append(Hypothesis(tokens[text], score, truncated, backward, alignment, attention, choices))
        finished.sort(key=Hypothesis.rank)
        if len(finished) >= patience:
            self._beams["bar"][beam] = finished[patience - 1].score


def search_all(runner: Runner, special: SpecialTokens, tasks: Sequence[Task]) -> list[list[Hypothesis]]:
    """Each task's hypotheses, from one batch on the caller's thread."""
    search, results = Search(runner, special), dict[int, list[Hypothesis]]()
    sentence_ids = search.admit(tasks)
    while len(results) < len(tasks):
        results |= search.step()
    return [results[sentence_id] for sentence_id in sentence_ids]


def _steps(trail: Trail | None) -> list[Trail]:
    """From the first step on."""
    steps = []
    while trail:
        steps.append(trail)
        trail = trail.before
    return steps[::-1]


def _alignment(steps: Sequence[Trail], tokens: int, source_tokens: int) -> Array:
    """[tokens, source_tokens]. The last token of a truncated hypothesis was never fed back, and may stay zero."""
    rows = [step.alignment for step in steps[:tokens]]
    alignment = np.zeros((tokens, source_tokens), np.float32)
    alignment[: len(rows)] = np.reshape(rows, (-1, source_tokens))
    return alignment
