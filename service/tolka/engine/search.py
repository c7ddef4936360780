"""Beam search over a batch that sentences join and leave at any step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tolka.engine.kernels.beams import BEAM, ROW, extended, promising
from tolka.engine.kernels.tables import extend
from tolka.engine.runners import Choices, Runner
from tolka.engine.slots import ENDED, Step
from tolka_models.spec import Array
from tolka_models.tokenizer import SpecialTokens


@dataclass(frozen=True)
class Task:
    """One sentence, and how to search it. With an infinite `margin`, nothing is pruned."""

    source: Sequence[int]
    max_length: int
    beam: int = 1
    n_best: int = 1
    margin: float = math.inf
    length_penalty: float = 1.0
    align: bool = False
    forced: int | None = None  # The first token, which counts towards the length but is left out of the hypotheses.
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
    choices: Choices | None = field(default=None, compare=False)  # If asked for: a row for each step, as written.

    def rank(self) -> tuple[bool, float]:
        return self.truncated, -self.score


Trail = tuple[Any, "Trail"] | None  # What was noted of a row, then its parent's trail.


class Search:
    """Each step ranks a beam's candidates by log-probability.

    Those more than `margin` below the sentence's best are dropped, though never a beam's first `n_best`.
    Of the rest, an ending among the first `width` is finished, and the first `width` others go on.

    The sentence in seat s has beam 2s. In a bidirectional model it also has beam 2s + 1, which writes backward, and
    the two share its rows equally. They run in step, rank i of one reading rank i of the other, or its last.
    The sentence ends when both have, or with pruning when no open row of either beats the best that has finished.
    """

    def __init__(self, runner: Runner, special: SpecialTokens) -> None:
        self.runner = runner
        self._special = special
        self._beams = np.zeros(2 * runner.seats, BEAM)
        self._free = list(range(runner.seats))
        self._seated: set[int] = set()
        self._finished: dict[int, list[Hypothesis]] = {}  # By beam.
        self._rows = np.zeros(0, ROW)  # Each beam's are together, best first.
        self._tokens = np.zeros((0, 0), np.int32)  # [rows of the last step, L], from the start token on.
        self._trails: dict[int, Trail] = {}  # Of those rows, for the ones that need alignment.
        self._choices: dict[int, Trail] = {}  # Likewise, for those that note their choices.

    @property
    def row_seats(self) -> Array:
        """The seat of each row that the next step will run."""
        return np.asarray(self._rows["beam"] >> 1)

    def admit(self, tasks: Sequence[Task]) -> list[int]:
        """Encode sentences and give each a seat, by which `step` reports it."""
        seats = [self._free.pop() for _ in tasks]
        self.runner.admit(np.array(seats, np.int32), [task.source for task in tasks])
        self._seated.update(seats)
        first_rows = []
        for seat, task in zip(seats, tasks, strict=True):
            width = task.beam // self.runner.directions
            patience = width if task.margin == math.inf else task.n_best
            limits = (width, task.n_best, task.max_length, task.margin, task.length_penalty)
            forced = -1 if task.forced is None else task.forced
            settings = (*limits, task.align * len(task.source), task.choices, forced, patience, -math.inf)
            for beam in self._beams_of(seat):
                self._beams[beam], self._finished[beam] = settings, []
                first_rows.append((beam, 0, self._special.start, 0, 0))
        self._rows = np.concatenate([self._rows, np.array(first_rows, ROW)])
        return seats

    def step(self) -> dict[int, list[Hypothesis]]:
        """Extend every row by one token. Returns the sentences that ended, as `release` does."""
        rows, finished = extended(self._rows, *self._next_words(), self._beams, self._special.end)
        for row in finished.tolist():
            self._finish(*row)
        self._rows = promising(rows, self._beams, self.runner.directions)
        return {seat: self._vacate(seat) for seat in self._seated.difference(self.row_seats.tolist())}

    def release(self, seat: int) -> list[Hypothesis]:
        """Take a sentence out of the batch, ended or not. Returns each direction's `n_best`, together, best first."""
        self._rows = self._rows[self.row_seats != seat]
        return self._vacate(seat)

    def _vacate(self, seat: int) -> list[Hypothesis]:
        self.runner.release(seat)
        self._seated.remove(seat)
        self._free.append(seat)
        n_best = self._beams["n_best"][2 * seat]
        pool = [hypothesis for beam in self._beams_of(seat) for hypothesis in self._finished.pop(beam)[:n_best]]
        return sorted(pool, key=Hypothesis.rank)

    def _beams_of(self, seat: int) -> range:
        return range(2 * seat, 2 * seat + self.runner.directions)

    def _next_words(self) -> tuple[Array, Array]:
        """Each row's best words, and their log-probabilities."""
        beams, parents, tokens, positions, _ = self._rows.view(np.int32).reshape(len(self._rows), -1).T.copy()
        partners = self._partners(beams) if self.runner.directions == 2 else None
        aligned = self._beams["aligned_tokens"][beams].nonzero()[0].tolist()
        step = Step(beams >> 1, parents, tokens, positions, beams & 1, partners, bool(aligned))
        count = max(self._beams["width"][beams].tolist()) + 1  # One of them may be the end token.
        noted = self._beams["choices"][beams]
        words, log_probs, alignment = self.runner.step(step, max(count, *noted.tolist()))
        if math.isnan(sum(log_probs[:, 0].tolist())):
            raise ArithmeticError("the model's scores are not numbers")
        self._tokens = extend(self._tokens, parents, positions, tokens)
        self._trails = {
            row: (alignment[row].copy(), self._trails[parents[row]]) if positions[row] else None for row in aligned
        }
        self._choices = {
            row: (
                (words[row, : noted[row]].copy(), log_probs[row, : noted[row]].copy()),
                self._choices[parents[row]] if positions[row] else None,
            )
            for row in noted.nonzero()[0].tolist()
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
        *_, length_penalty, aligned_tokens, noted, forced, patience, _ = self._beams[beam].item()
        tokens = (*self._tokens[parent, 1:length].tolist(), *([token] if truncated else []))
        finished, backward = self._finished[beam], bool(beam & 1)
        text = slice(None, 0 if forced >= 0 else None, -1) if backward else slice(forced >= 0, None)
        alignment = _alignment(self._trails[parent], len(tokens), aligned_tokens)[text] if aligned_tokens else None
        choices = Choices(*map(np.array, zip(*_unwound(self._choices[parent]), strict=True))) if noted else None
        score /= length**length_penalty
        finished.append(Hypothesis(tokens[text], score, truncated, backward, alignment, choices))
        finished.sort(key=Hypothesis.rank)
        if len(finished) >= patience:
            self._beams["bar"][beam] = finished[patience - 1].score


def _unwound(trail: Trail) -> list[Any]:
    """A trail's notes, from the first step on."""
    notes = []
    while trail:
        note, trail = trail
        notes.append(note)
    return notes[::-1]


def _alignment(trail: Trail, tokens: int, source_tokens: int) -> Array:
    """[tokens, source_tokens]. The last token of a truncated hypothesis was never fed back, and stays zero."""
    rows = [row[:source_tokens] for row in _unwound(trail)]
    alignment = np.zeros((tokens, source_tokens), np.float32)
    alignment[: len(rows)] = np.reshape(rows, (-1, source_tokens))
    return alignment
