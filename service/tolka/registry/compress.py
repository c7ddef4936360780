"""Fitting PVQ with no corpus: the model translates made-up sources, and its own states are the data."""

import logging
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from tolka.registry.trial import Trial, TrialInput
from tolka_models.bundle import Model
from tolka_models.languages import language_pairs
from tolka_models.pvq.residual import SIZE, lookup_of, usual_residual, with_residual
from tolka_models.pvq.shortlist import CANDIDATES, OutputTable, Tables
from tolka_models.spec import RescoredPVQ

SOURCES, MAX_SOURCES = 256, 1024  # To fit on: for each language pair, and in all. Half as many more are the check.
SOURCE_TOKENS = (4, 24)
ROUNDS = 8
RECALL = 0.998  # How often the dense layer's best word must be on the shortlist.
LARGER = (0.7, 0.85, 1.0)  # Sizes for a narrow or short table, in which the usual one has no room for blocks.

log = logging.getLogger("tolka")


class Fit:
    """A lookup-softmax for a dense model. Each form of it is tried on states that it was not fitted to."""

    def __init__(self, model: Model, trial: Trial, lookup: RescoredPVQ) -> None:
        count = min(SOURCES * len(language_pairs(model.description.targets())), MAX_SOURCES)
        sources = _made_up_sources(trial)
        self._states, self._unseen = (trial.run(list(islice(sources, size)))[1] for size in (count, count // 2))
        self._model, self._lookup, self._output = model, lookup, OutputTable(model)
        self._frequencies = self._output.expected_frequencies(self._states)
        self._tables = self._output.fit(self._states, self._frequencies, lookup, ROUNDS)

    def rescored(self) -> Model | None:
        if not (candidates := self._candidates(self._tables)):
            return None
        return self._output.model_with(self._tables, self._lookup.model_copy(update={"candidates": candidates}))

    def residual(self) -> Model | None:
        """At the smallest size that has room for its blocks."""
        options = (usual_residual(self._model.description.spec, self._lookup, size) for size in (SIZE, *LARGER))
        if not (pvq := next(filter(None, options), None)):
            return None
        model = with_residual(self._model, self._tables, self._states, self._frequencies, pvq)
        divergence = self._output.divergence(OutputTable(model), self._unseen)
        log.info("With residual PVQ its words' probabilities diverge by %.3f nats", divergence)
        candidates = self._candidates(lookup_of(model))
        spec = model.description.spec.changed(pvq=pvq.model_copy(update={"candidates": candidates or CANDIDATES[-1]}))
        return model.changed(spec, model.weights)

    def _candidates(self, tables: Tables) -> int | None:
        """The shortest shortlist that holds the best word often enough."""
        ranks = self._output.ranks(tables, self._unseen)
        size = next((size for size in CANDIDATES if np.mean(ranks < size) >= RECALL), None)
        tried = size or CANDIDATES[-1]
        log.info("%d candidates hold the best word at %.2f%% of steps", tried, 100 * np.mean(ranks < tried))
        return size


def _made_up_sources(trial: Trial) -> Iterator[TrialInput]:
    """Strings of pieces, drawn as often as the vocabulary finds them, for each language pair in turn."""
    rng, (pieces, chances) = np.random.default_rng(0), trial.tokenizer.piece_chances()
    pairs = language_pairs(trial.description.targets())
    for index in cycle(rng.permutation(len(pairs))):
        text = "".join(pieces[piece] for piece in rng.choice(len(pieces), rng.integers(*SOURCE_TOKENS), p=chances))
        yield trial.description.pair(*pairs[index]), trial.tokenizer.encode(text.replace("▁", " ") + ".")
