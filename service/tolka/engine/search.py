"""Beam search over a batch that sentences join and leave at any step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tolka.engine.runners import Runner
from tolka.engine.slots import ENDED, Step, extend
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
    align: bool = False
    forced: int | None = None  # The first token, which counts towards the length but is left out of the hypotheses.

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

    def rank(self) -> tuple[bool, float]:
        return self.truncated, -self.score


Trail = tuple[Array, "Trail"] | None  # A row's alignment, then its parent's trail.

BEAM = np.dtype(
    [
        ("width", np.int32),
        ("n_best", np.int32),
        ("max_length", np.int32),
        ("margin", np.float32),
        ("length_penalty", np.float64),
        ("aligned_tokens", np.int32),  # The source's length, or 0 for no alignment.
        ("forced", np.int32),  # Or −1.
        ("patience", np.int32),  # How many finished hypotheses must beat every open one to end the beam.
        ("bar", np.float64),  # The score that an open row must beat for the beam to go on.
    ]
)
ROW = np.dtype(
    [("beam", np.int32), ("parent", np.int32), ("token", np.int32), ("position", np.int32), ("score", np.float32)]
)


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
            settings = (*limits, task.align * len(task.source), forced, patience, -math.inf)
            for beam in self._beams_of(seat):
                self._beams[beam], self._finished[beam] = settings, []
                first_rows.append((beam, 0, self._special.start, 0, 0))
        self._rows = np.concatenate([self._rows, np.array(first_rows, ROW)])
        return seats

    def step(self) -> dict[int, list[Hypothesis]]:
        """Extend every row by one token. Returns the sentences that ended, as `release` does."""
        candidates = self._candidates()
        settings = self._beams[candidates["beam"]]
        best = np.searchsorted(candidates["beam"], candidates["beam"])  # Of each candidate's beam.
        rank = np.arange(len(candidates)) - best
        ends = candidates["token"] == self._special.end
        endings_ahead = np.cumsum(ends) - ends
        leaders = np.full(len(self._beams), -np.inf, np.float32)
        leaders[candidates["beam"]] = candidates["score"][best]
        near = candidates["score"] >= self._by_sentence(leaders)[candidates["beam"]] - settings["margin"]
        kept = (near | (rank < settings["n_best"])) & (candidates["score"] > NEVER / 2)

        for ending in candidates[kept & ends & (rank < settings["width"])]:
            self._finish(ending, truncated=False)
        rows = candidates[kept & ~ends & (rank - (endings_ahead - endings_ahead[best]) < settings["width"])]

        settings = self._beams[rows["beam"]]
        at_limit = rows["position"] >= settings["max_length"]
        for row in rows[at_limit]:
            self._finish(row, truncated=True)
        outlook = np.full(len(self._beams), -np.inf)  # Each beam's best open row, as if it ended now.
        normalised = rows["score"] / rows["position"] ** settings["length_penalty"]
        np.maximum.at(outlook, rows["beam"][~at_limit], normalised[~at_limit])
        going = outlook > self._beams["bar"]
        going &= (self._by_sentence(outlook) > self._by_sentence(self._beams["bar"])) | np.isinf(self._beams["margin"])
        self._rows = rows[going[rows["beam"]]]
        return {seat: self._vacate(seat) for seat in self._seated - set(self.row_seats.tolist())}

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

    def _by_sentence(self, values: Array) -> Array:
        """For each beam, the larger of its value and the other direction's."""
        return values if self.runner.directions == 1 else np.maximum(values[::2], values[1::2]).repeat(2)

    def _beams_of(self, seat: int) -> range:
        return range(2 * seat, 2 * seat + self.runner.directions)

    def _candidates(self) -> Array:
        """Each row's best extensions, as rows, sorted by beam and then best first."""
        beams, parents, tokens, positions = (
            self._rows[name].copy() for name in ("beam", "parent", "token", "position")
        )
        count = int(self._beams["width"][beams].max()) + 1  # One of them may be the end token.
        partners = self._partners(beams) if self.runner.directions == 2 else None
        aligned = np.flatnonzero(self._beams["aligned_tokens"][beams]).tolist()
        step = Step(beams >> 1, parents, tokens, positions, beams & 1, partners, bool(aligned))
        words, log_probs, alignment = self.runner.step(step, count)
        if np.isnan(log_probs).any():
            raise ArithmeticError("the model's scores are not numbers")
        self._tokens = extend(self._tokens, parents, positions, tokens)
        self._trails = {
            row: (alignment[row].copy(), self._trails[parents[row]]) if positions[row] else None for row in aligned
        }

        forced = self._beams["forced"][beams]
        if (opening := (forced >= 0) & (positions == 0)).any():
            words[opening, 0], log_probs[opening, 0], log_probs[opening, 1:] = forced[opening], 0, NEVER
        candidates = np.empty(words.shape, ROW)
        candidates["beam"] = beams[:, None]
        candidates["parent"] = np.arange(len(beams))[:, None]
        candidates["token"] = words
        candidates["position"] = positions[:, None] + 1
        empty = (words == self._special.end) & (positions == (forced >= 0))[:, None]
        candidates["score"] = np.where(empty, NEVER, self._rows["score"][:, None] + log_probs)
        return candidates.take(np.lexsort((-candidates["score"].ravel(), candidates["beam"].ravel())))

    def _partners(self, beams: Array) -> Array:
        rows, other = np.arange(len(beams)), beams ^ 1
        sizes = np.bincount(beams, minlength=len(self._beams))
        firsts = np.full(len(self._beams), len(beams))
        np.minimum.at(firsts, beams, rows)
        return np.where(sizes[other], firsts[other] + np.minimum(rows - firsts[beams], sizes[other] - 1), ENDED)

    def _finish(self, row: np.void, truncated: bool) -> None:
        beam, parent, token, length, score = row.item()
        *_, length_penalty, aligned_tokens, forced, patience, _ = self._beams[beam].item()
        tokens = (*self._tokens[parent, 1:length].tolist(), *([token] if truncated else []))
        finished, backward = self._finished[beam], bool(beam & 1)
        text = slice(None, 0 if forced >= 0 else None, -1) if backward else slice(forced >= 0, None)
        alignment = _unwound(self._trails[parent], len(tokens), aligned_tokens)[text] if aligned_tokens else None
        finished.append(Hypothesis(tokens[text], score / length**length_penalty, truncated, backward, alignment))
        finished.sort(key=Hypothesis.rank)
        if len(finished) >= patience:
            self._beams["bar"][beam] = finished[patience - 1].score


def _unwound(trail: Trail, tokens: int, source_tokens: int) -> Array:
    """[tokens, source_tokens]. The last token of a truncated hypothesis was never fed back, and stays zero."""
    rows = []
    while trail:
        rows.append(trail[0][:source_tokens])
        trail = trail[1]
    alignment = np.zeros((tokens, source_tokens), np.float32)
    alignment[: len(rows)] = np.reshape(rows[::-1], (-1, source_tokens))
    return alignment
