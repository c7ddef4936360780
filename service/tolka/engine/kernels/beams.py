"""Beam search's choice of rows. `Search` describes the rules."""

import numpy as np
from numba import njit

from tolka_models.graph.plan import FLOOR, NEVER
from tolka_models.spec import Array

MAX_FORCED = 8
BEAM = np.dtype(
    [
        ("width", np.int32),
        ("n_best", np.int32),
        ("max_length", np.int32),
        ("margin", np.float32),
        ("length_penalty", np.float64),
        ("source_tokens", np.int32),
        ("align", np.int32),
        ("choices", np.int32),
        ("forced", np.int32),  # How many of `opening` are.
        ("opening", np.int32, MAX_FORCED),
        ("patience", np.int32),  # How many finished hypotheses must beat every open one to end the beam.
        ("bar", np.float64),  # The score that an open row must beat for the beam to go on.
    ]
)
ROW = np.dtype(
    [("beam", np.int32), ("parent", np.int32), ("token", np.int32), ("position", np.int32), ("score", np.float32)]
)


@njit(cache=True)
def extended(rows: Array, words: Array, log_probs: Array, beams: Array, end: int) -> tuple[Array, Array]:
    """The next rows, and those that have finished. Each beam's rows are together, best first."""
    scores = rows["score"].copy().reshape(-1, 1) + log_probs
    leaders = np.full(len(beams) // 2, NEVER, np.float32)  # Each sentence's best.
    for parent, row in enumerate(rows):
        forced = beams[row["beam"]]["forced"]
        if row["position"] < forced:
            words[parent, 0], scores[parent] = beams[row["beam"]]["opening"][row["position"]], NEVER
            scores[parent, 0] = 0
        for place in range(words.shape[1]):
            if words[parent, place] == end and row["position"] == forced:  # It would be empty.
                scores[parent, place] = NEVER
            leaders[row["beam"] >> 1] = max(leaders[row["beam"] >> 1], scores[parent, place])

    results, counts = np.empty((2, scores.size), ROW), np.zeros(2, np.intp)  # The open rows, and the finished.
    first = 0
    for last in range(1, len(rows) + 1):
        number = rows[first]["beam"]
        if last < len(rows) and rows[last]["beam"] == number:
            continue
        beam, position, going = beams[number], rows[first]["position"] + 1, 0
        for rank in range(scores[first:last].size):
            parent, place = divmod(first * words.shape[1] + scores[first:last].argmax(), words.shape[1])
            score, token = scores[parent, place], words[parent, place]
            scores[parent, place] = NEVER
            near = rank < beam["n_best"] or score >= leaders[number >> 1] - beam["margin"]
            if going == beam["width"] or score < FLOOR or not near:
                break
            if token != end or rank < beam["width"]:
                going += token != end
                kind = int(token == end or position >= beam["max_length"])
                new = results[kind, counts[kind]]
                new["beam"], new["parent"], new["token"] = number, parent, token
                new["position"], new["score"] = position, score
                counts[kind] += 1
        first = last
    return results[0, : counts[0]], results[1, : counts[1]]


@njit(cache=True)
def promising(rows: Array, beams: Array, directions: int) -> Array:
    """The rows of the beams that go on."""
    outlook = np.full(len(beams), -np.inf)  # Each beam's best row, as if it ended now.
    for row in rows:
        normalised = row["score"] / row["position"] ** beams[row["beam"]]["length_penalty"]
        outlook[row["beam"]] = max(outlook[row["beam"]], normalised)
    going = np.empty(len(rows), np.bool_)
    for index, row in enumerate(rows):
        own, other = row["beam"], row["beam"] ^ (directions - 1)
        together = max(outlook[own], outlook[other]) > max(beams[own]["bar"], beams[other]["bar"])
        going[index] = outlook[own] > beams[own]["bar"] and (together or np.isinf(beams[own]["margin"]))
    return np.asarray(rows[going])


@njit(cache=True)
def attended(sums: Array, rows: Array, alignment: Array, beams: Array, delay: int) -> Array:
    """Each row's attention to each source token so far: its parent's `sums`, and this step's `alignment`."""
    result = np.zeros(alignment.shape, np.float32)
    for index, row in enumerate(rows):
        beam = beams[row["beam"]]
        counted = row["position"] - beam["forced"] - delay
        for token in range(beam["source_tokens"] if counted >= 0 else 0):
            result[index, token] = alignment[index, token] + (sums[row["parent"], token] if counted else 0)
    return result
