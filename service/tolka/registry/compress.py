"""Fitting rescored PVQ with no corpus: the model translates made-up sources, and its own states are the data."""

import logging
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from tolka.registry.trial import Trial, TrialInput
from tolka_models.bundle import Model
from tolka_models.languages import language_pairs
from tolka_models.pvq.shortlist import CANDIDATES, OutputTable
from tolka_models.spec import RescoredPVQ

SOURCES, MAX_SOURCES = 256, 1024  # To fit on: for each language pair, and in all. Half as many more are the check.
SOURCE_TOKENS = (4, 24)
ROUNDS = 8
RECALL = 0.998  # How often the dense layer's best word must be on the shortlist.

log = logging.getLogger("tolka")


def with_shortlist(model: Model, trial: Trial, pvq: RescoredPVQ) -> Model:
    """With the shortest shortlist that is good enough on states that it was not fitted to. With none, as it was."""
    count = min(SOURCES * len(language_pairs(model.description.targets())), MAX_SOURCES)
    sources = _made_up_sources(trial)
    states, unseen = (trial.run(list(islice(sources, size)))[1] for size in (count, count // 2))
    output = OutputTable(model)
    tables = output.fit(states, output.expected_frequencies(states), pvq, ROUNDS)
    ranks = output.ranks(tables, unseen)
    for candidates in CANDIDATES:
        if (recall := float(np.mean(ranks < candidates))) >= RECALL:
            log.info("Fitted PVQ: %d candidates hold the best word at %.2f%% of steps", candidates, 100 * recall)
            return output.model_with(tables, pvq.model_copy(update={"candidates": candidates}))
    log.info("It stays dense: %d candidates hold the best word at only %.2f%% of steps", candidates, 100 * recall)
    return model


def _made_up_sources(trial: Trial) -> Iterator[TrialInput]:
    """Strings of pieces, drawn as often as the vocabulary finds them, for each language pair in turn."""
    rng, (pieces, chances) = np.random.default_rng(0), trial.tokenizer.piece_chances()
    pairs = language_pairs(trial.description.targets())
    for index in cycle(rng.permutation(len(pairs))):
        text = "".join(pieces[piece] for piece in rng.choice(len(pieces), rng.integers(*SOURCE_TOKENS), p=chances))
        yield trial.description.pair(*pairs[index]), trial.tokenizer.encode(text.replace("▁", " ") + ".")
