"""Tokenized pairs in flat arrays, and batches of them."""

import logging
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from tolka.errors import InputError
from tolka_models.spec import Array
from tolka_models.tokenizer import Tokenizer
from tolka_train.buckets import bucket
from tolka_train.corpus import Corpus
from tolka_train.network import PAD

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class Batch:
    """Padded with PAD. `previous` is `target` moved right behind the start token."""

    source: Tensor  # [B, S]
    previous: Tensor  # [B, L], or [B, 2, L] with a forward and a backward stream.
    target: Tensor  # Likewise.
    choices: tuple[Tensor, Tensor] | None = None  # A teacher's likeliest words [B, L, K], and their probabilities.
    encoded: Tensor | None = None  # [B, S, D], from a frozen encoder.


class Sequences:
    """Token sequences end to end, at four bytes a token."""

    def __init__(self) -> None:
        self._tokens = array("i")
        self._bounds = array("q", [0])

    def append(self, tokens: Sequence[int]) -> None:
        self._tokens.extend(tokens)
        self._bounds.append(len(self._tokens))

    def lengths(self) -> Array:
        return np.diff(self._bounds)

    def tokens(self, first: int, last: int) -> Array:
        """All tokens of the sequences first to last − 1."""
        return np.asarray(self._tokens)[self._bounds[first] : self._bounds[last]]

    def places(self, indices: Array) -> Array:
        """[B, the longest's bucket]: where each token of these sequences lies among all, or PAD."""
        bounds = np.asarray(self._bounds)
        starts, ends = bounds[indices, None], bounds[indices + 1, None]
        places = starts + np.arange(int(bucket((ends - starts).max())))
        return np.where(places < ends, places, PAD)

    def padded(self, indices: Array) -> Tensor:
        places = self.places(indices)
        return torch.from_numpy(np.where(places == PAD, PAD, np.asarray(self._tokens)[places])).long()


class Examples:
    """The usable pairs of some corpora. `spans` gives each corpus's range of indices.

    `backwards` holds what a backward stream writes, in that order. It is empty for one direction.
    """

    def __init__(self, corpora: Sequence[Corpus], tokenizer: Tokenizer, max_tokens: int, directions: int = 1) -> None:
        self.sources, self.targets, self.backwards = Sequences(), Sequences(), Sequences()
        self.spans: list[tuple[Corpus, range]] = []
        self.dropped: Counter[str] = Counter()
        self.count = 0
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._streams = (self.targets, self.backwards)[:directions]
        for corpus in corpora:
            first = self.count
            self.read(corpus)
            if self.count == first:
                raise InputError(f"{corpus.name} has no usable pair (dropped: {dict(self.dropped)})")
            self.spans.append((corpus, range(first, self.count)))
        log.info("Read %d pairs; dropped: %s", self.count, dict(self.dropped) or "none")

    def read(self, corpus: Corpus) -> None:
        encode = self._tokenizer.encode
        for source, *targets in tqdm(self.texts(corpus), corpus.name, unit=" pairs", delay=5):
            self.add(corpus, encode(source), [encode(text, "target") for text in targets])

    def texts(self, corpus: Corpus) -> Iterator[tuple[str, ...]]:
        """A source, and a target for each direction. Only directions that cannot read each other may share one."""
        return ((source, *[target] * len(self._streams)) for source, target in corpus)

    def batch(self, indices: Array, device: torch.device) -> Batch:
        streams = [stream.padded(indices).T for stream in self._streams]
        target = pad_sequence(streams, True, PAD).permute(2, 0, 1).contiguous().squeeze(1)
        previous = F.pad(target[..., :-1], (1, 0), value=self._tokenizer.special.start).masked_fill(target == PAD, PAD)
        return Batch(self.sources.padded(indices).to(device), previous.to(device), target.to(device))

    def group(self, indices: Array, budget: int) -> list[Array]:
        """Batches of similar length, each at most `budget` padded tokens a side. Ties keep their order."""
        sources = self.sources.lengths()[indices]
        targets = np.max([stream.lengths()[indices] for stream in self._streams], 0)
        lengths = bucket(np.maximum(sources, targets))
        order = np.lexsort((sources - targets, lengths))
        lengths = lengths[order]
        batches, first = [], 0
        while first < len(order):
            window = lengths[first : first + budget]
            size = max(1, int((window * np.arange(1, len(window) + 1) <= budget).sum()))
            batches.append(indices[order[first : first + size]])
            first += size
        return batches

    def frequencies(self, side: Sequences, vocab_size: int) -> Array:
        """[V] with mean 1. Every target language counts the same, and so does every corpus within one."""
        corpora = Counter(corpus.pair.target for corpus, _ in self.spans)
        total = np.zeros(vocab_size)
        for corpus, span in self.spans:
            counts = np.bincount(side.tokens(span.start, span.stop), minlength=vocab_size)
            total += counts / counts.sum() / corpora[corpus.pair.target]
        return np.asarray(total / total.mean(), np.float32)

    def batches(self, budget: int, seed: Sequence[int]) -> Iterator[Array]:
        """Shuffled batches without end, a pure function of the seed."""
        for epoch in count():
            rng = np.random.default_rng([*seed, epoch])
            batches = self.group(rng.permutation(self.count), budget)
            yield from (batches[index] for index in rng.permutation(len(batches)))

    def add(self, corpus: Corpus, source: Sequence[int], targets: Sequence[Sequence[int]]) -> None:
        lengths = [len(tokens) for tokens in (source, *targets)]
        if not min(lengths):
            self.dropped["empty"] += 1
        elif max(lengths) > self._max_tokens:
            self.dropped["too long"] += 1
        else:
            self.sources.append(self._tokenizer.source(source, corpus.pair))
            for stream, tokens, order in zip(self._streams, targets, (1, -1), strict=False):
                stream.append([*corpus.pair.opening, *tokens[::order], self._tokenizer.special.end])
            self.count += 1
