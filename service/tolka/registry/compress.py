"""Fitting PVQ with no corpus: the model translates made-up sources, and its own states are the data."""

import logging
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from tolka.registry.trial import Trial, TrialInput
from tolka_models.bundle import Model
from tolka_models.languages import language_pairs
from tolka_models.pvq.residual import lookup_of, with_residual
from tolka_models.pvq.shortlist import CANDIDATES, OutputTable
from tolka_models.spec import Array, RescoredPVQ, ResidualPVQ

SOURCES, MAX_SOURCES = 256, 1024  # To fit on: for each language pair, and in all. Half as many more are the check.
SOURCE_TOKENS = (4, 24)
ROUNDS = 8
RECALL = 0.998  # How often the dense layer's best word must be on the shortlist.
DIVERGENCE = 0.05  # Of the next word's distribution, in nats.

log = logging.getLogger("tolka")


def with_pvq(model: Model, trial: Trial, lookup: RescoredPVQ, residual: ResidualPVQ | None = None) -> Model:
    """With the first of these that is good enough on states that it was not fitted to. With neither, as it was."""
    count = min(SOURCES * len(language_pairs(model.description.targets())), MAX_SOURCES)
    sources = _made_up_sources(trial)
    states, unseen = (trial.run(list(islice(sources, size)))[1] for size in (count, count // 2))
    output = OutputTable(model)
    frequencies = output.expected_frequencies(states)
    tables = output.fit(states, frequencies, lookup, ROUNDS)
    if residual:
        compact = with_residual(model, tables, states, frequencies, residual)
        divergence = output.divergence(OutputTable(compact), unseen)
        log.info("Residual PVQ diverges from the dense table by %.3f, where %s is allowed", divergence, DIVERGENCE)
        if divergence <= DIVERGENCE and (size := _candidates(output.ranks(lookup_of(compact), unseen))):
            spec = compact.description.spec.changed(pvq=residual.model_copy(update={"candidates": size}))
            return compact.changed(spec, compact.weights)
    if size := _candidates(output.ranks(tables, unseen)):
        return output.model_with(tables, lookup.model_copy(update={"candidates": size}))
    log.info("It stays dense")
    return model


def _candidates(ranks: Array) -> int | None:
    """The shortest shortlist that holds the best word often enough."""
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
