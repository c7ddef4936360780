"""How likely a sentence's translation is to be good, from what search has already computed."""

import math

from tolka.engine.search import Hypothesis

# Weights beside the mean log-probability, and a logistic curve, all chosen on newstest2013 and newsdev2016.
ATTENTION, SHORTFALL, BREVITY = 1.0, 0.3, 1.5
SLOPE, OFFSET = 3.4, 1.9
FAULTY = 0.5  # What each fault that is left multiplies it by.


def confidence(hypothesis: Hypothesis, source_tokens: int, length_penalty: float, shortfall: float) -> float:
    """From 0 to 1. It falls if the model doubted its words, looked little at the source, wrote little, or had few
    words to go by. `shortfall` is the logarithm of how many times too short it is.
    """
    score = hypothesis.score * (len(hypothesis.tokens) + 1) ** (length_penalty - 1)
    score += ATTENTION * source_share(hypothesis, source_tokens) - SHORTFALL * max(shortfall, 0)
    score -= BREVITY / math.sqrt(max(source_tokens, 1))
    return 1 / (1 + math.exp(min(-SLOPE * score - OFFSET, 50)))


def source_share(hypothesis: Hypothesis, source_tokens: int) -> float:
    """Of its attention, what the source's words got, and not its prefix or the end token."""
    attention = [] if hypothesis.attention is None else hypothesis.attention.tolist()
    return float(sum(attention[-1 - source_tokens : -1]) / total) if (total := sum(attention)) else 1.0
