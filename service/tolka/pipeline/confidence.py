"""How likely a sentence's translation is to be good, from what search has already computed."""

import math

import numpy as np

from tolka.engine.search import Hypothesis

COVERAGE = 1.0  # Its weight beside the mean log-probability.
FAULTY = 0.5  # What each fault that is left multiplies it by.


def confidence(hypothesis: Hypothesis, source_tokens: int, length_penalty: float) -> float:
    """From 0 to 1. It falls if the model doubted its words, or hardly looked at some of the source's."""
    score = hypothesis.score * (len(hypothesis.tokens) + 1) ** (length_penalty - 1)
    if hypothesis.attention is not None and source_tokens:
        attention = hypothesis.attention[-1 - source_tokens : -1]
        score -= COVERAGE * (1 - float(np.minimum(attention / (attention.mean() + 1e-9), 1).mean()))
    return min(math.exp(score), 1.0)
