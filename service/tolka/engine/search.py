"""Beam search over a batch that sentences join and leave at any step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tolka.engine.runners import Runner
from tolka.engine.slots import extend
from tolka_models.graph.plan import NEVER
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

    @property
    def slots(self) -> int:
        """The most cache slots that this sentence can use."""
        return len(self.source) + self.beam * self.max_length

    @property
    def patience(self) -> int:
        """How many finished hypotheses must beat every open one to end the search."""
        return self.beam if self.margin == math.inf else self.n_best


@dataclass(frozen=True)
class Hypothesis:
    """`score` is log-probability / length ** length_penalty, where the length counts the end token."""

    tokens: tuple[int, ...]
    score: float
    truncated: bool = False


SEAT = np.dtype(
    [
        ("beam", np.int32),
        ("n_best", np.int32),
        ("max_length", np.int32),
        ("margin", np.float32),
        ("length_penalty", np.float64),
        ("bar", np.float64),  # The score that an open row must beat for the search to go on.
    ]
)
ROW = np.dtype(
    [("seat", np.int32), ("parent", np.int32), ("token", np.int32), ("position", np.int32), ("score", np.float32)]
)


class Search:
    """Each step ranks a sentence's candidates by log-probability.

    Those more than `margin` below the best are dropped, though never the first `n_best`.
    Of the rest, an ending among the first `beam` is finished, and the first `beam` others go on.
    """

    def __init__(self, runner: Runner, special: SpecialTokens) -> None:
        self.runner = runner
        self._special = special
        self._seats = np.zeros(runner.seats, SEAT)
        self._free = list(range(runner.seats))
        self._tasks: dict[int, Task] = {}
        self._finished: dict[int, list[Hypothesis]] = {}
        self._rows = np.zeros(0, ROW)
        self._tokens = np.zeros((0, 0), np.int32)  # [rows of the last step, L], from the start token on.

    @property
    def row_seats(self) -> Array:
        """The seat of each row that the next step will run."""
        return self._rows["seat"]

    def admit(self, tasks: Sequence[Task]) -> list[int]:
        """Encode sentences and give each a seat, by which `step` reports it."""
        seats = [self._free.pop() for _ in tasks]
        self.runner.admit(np.array(seats, np.int32), [task.source for task in tasks])
        for seat, task in zip(seats, tasks, strict=True):
            self._tasks[seat], self._finished[seat] = task, []
            self._seats[seat] = (task.beam, task.n_best, task.max_length, task.margin, task.length_penalty, -math.inf)
        first_rows = np.array([(seat, 0, self._special.start, 0, 0) for seat in seats], ROW)
        self._rows = np.concatenate([self._rows, first_rows])
        return seats

    def step(self) -> dict[int, list[Hypothesis]]:
        """Extend every row by one token. Returns the sentences that ended, best hypothesis first."""
        candidates = self._candidates()
        settings = self._seats[candidates["seat"]]
        best = np.searchsorted(candidates["seat"], candidates["seat"])  # Of each candidate's sentence.
        rank = np.arange(len(candidates)) - best
        ends = candidates["token"] == self._special.end
        endings_ahead = np.cumsum(ends) - ends
        near = candidates["score"] >= candidates["score"][best] - settings["margin"]
        kept = (near | (rank < settings["n_best"])) & (candidates["score"] > NEVER / 2)

        for ending in candidates[kept & ends & (rank < settings["beam"])]:
            self._finish(ending, truncated=False)
        rows = candidates[kept & ~ends & (rank - (endings_ahead - endings_ahead[best]) < settings["beam"])]

        settings = self._seats[rows["seat"]]
        at_limit = rows["position"] >= settings["max_length"]
        for row in rows[at_limit]:
            self._finish(row, truncated=True)
        hopeful = rows["score"] / rows["position"] ** settings["length_penalty"] > settings["bar"]
        going = set(rows["seat"][hopeful & ~at_limit].tolist())
        self._rows = rows
        return {seat: self.release(seat) for seat in self._tasks.keys() - going}

    def release(self, seat: int) -> list[Hypothesis]:
        """Take a sentence out of the batch, ended or not."""
        self._rows = self._rows[self._rows["seat"] != seat]
        self.runner.release(seat)
        self._free.append(seat)
        return self._finished.pop(seat)[: self._tasks.pop(seat).n_best]

    def _candidates(self) -> Array:
        """Each row's best extensions, as rows, sorted by seat and then best first."""
        seats, parents, tokens, positions = (
            self._rows[field].copy() for field in ("seat", "parent", "token", "position")
        )
        count = int(self._seats["beam"][seats].max()) + 1  # One of them may be the end token.
        words, log_probs = self.runner.step(seats, parents, tokens, positions, count)
        if np.isnan(log_probs).any():
            raise ArithmeticError("the model's scores are not numbers")
        self._tokens = extend(self._tokens, parents, positions, tokens)

        candidates = np.empty(words.shape, ROW)
        candidates["seat"] = seats[:, None]
        candidates["parent"] = np.arange(len(seats))[:, None]
        candidates["token"] = words
        candidates["position"] = positions[:, None] + 1
        empty = (words == self._special.end) & (positions[:, None] == 0)
        candidates["score"] = np.where(empty, NEVER, self._rows["score"][:, None] + log_probs)
        return candidates.take(np.lexsort((-candidates["score"].ravel(), candidates["seat"].ravel())))

    def _finish(self, row: np.void, truncated: bool) -> None:
        seat, parent, token, length, score = row.item()
        task, finished = self._tasks[seat], self._finished[seat]
        tokens = (*self._tokens[parent, 1:length].tolist(), *([token] if truncated else []))
        finished.append(Hypothesis(tokens, score / length**task.length_penalty, truncated))
        finished.sort(key=lambda hypothesis: (hypothesis.truncated, -hypothesis.score))
        if len(finished) >= task.patience:
            self._seats["bar"][seat] = finished[task.patience - 1].score
