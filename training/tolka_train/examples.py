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
from tqdm import tqdm

from tolka.errors import InputError
from tolka_models.spec import Array
from tolka_models.tokenizer import Tokenizer
from tolka_train.corpus import Corpus
from tolka_train.network import PAD

log = logging.getLogger("tolka")


@dataclass(frozen=True)
class Batch:
    """Padded with PAD. `previous` is `target` moved right behind the start token."""

    source: Tensor  # [B, S]
    previous: Tensor  # [B, L]
    target: Tensor  # [B, L]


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

    def padded(self, indices: Array) -> Tensor:
        bounds = np.asarray(self._bounds)
        starts, ends = bounds[indices, None], bounds[indices + 1, None]
        places = starts + np.arange((ends - starts).max())
        return torch.from_numpy(np.where(places < ends, np.asarray(self._tokens).take(places, mode="clip"), PAD)).long()


class Examples:
    """The usable pairs of some corpora. `spans` gives each corpus's range of indices."""

    def __init__(self, corpora: Sequence[Corpus], tokenizer: Tokenizer, max_tokens: int) -> None:
        self.sources, self.targets = Sequences(), Sequences()
        self.spans: list[tuple[Corpus, range]] = []
        self.dropped: Counter[str] = Counter()
        self.count = 0
        self._start = tokenizer.special.start
        for corpus in corpora:
            first = self.count
            for source, target in tqdm(corpus, corpus.name, unit=" pairs", delay=5):
                self._add(tokenizer.encode(source), tokenizer.encode(target), corpus, tokenizer, max_tokens)
            if self.count == first:
                raise InputError(f"{corpus.files[-1]} has no usable pair (dropped: {dict(self.dropped)})")
            self.spans.append((corpus, range(first, self.count)))
        log.info("Read %d pairs; dropped: %s", self.count, dict(self.dropped) or "none")

    def batch(self, indices: Array, device: torch.device) -> Batch:
        target = self.targets.padded(indices)
        previous = torch.cat([torch.full_like(target[:, :1], self._start), target[:, :-1]], 1)
        return Batch(self.sources.padded(indices).to(device), previous.to(device), target.to(device))

    def group(self, indices: Array, budget: int) -> list[Array]:
        """Batches of similar length, each at most `budget` padded tokens a side. Ties keep their order."""
        sources, targets = self.sources.lengths()[indices], self.targets.lengths()[indices]
        order = np.lexsort((sources, np.maximum(sources, targets)))
        lengths = np.maximum(sources, targets)[order]
        batches, first = [], 0
        while first < len(order):
            window = lengths[first : first + budget]
            size = max(1, int((window * np.arange(1, len(window) + 1) <= budget).sum()))
            batches.append(indices[order[first : first + size]])
            first += size
        return batches

    def frequencies(self, side: Sequences, vocab_size: int) -> Tensor:
        """[V] with mean 1. Every target language counts the same, and so does every corpus within one."""
        corpora = Counter(corpus.pair.target for corpus, _ in self.spans)
        total = np.zeros(vocab_size)
        for corpus, span in self.spans:
            counts = np.bincount(side.tokens(span.start, span.stop), minlength=vocab_size)
            total += counts / counts.sum() / corpora[corpus.pair.target]
        return torch.from_numpy(total / total.mean()).float()

    def batches(self, budget: int, seed: Sequence[int]) -> Iterator[Array]:
        """Shuffled batches without end, a pure function of the seed."""
        for epoch in count():
            rng = np.random.default_rng([*seed, epoch])
            batches = self.group(rng.permutation(self.count), budget)
            yield from (batches[index] for index in rng.permutation(len(batches)))

    def _add(self, source: list[int], target: list[int], corpus: Corpus, tokenizer: Tokenizer, limit: int) -> None:
        if not source or not target:
            self.dropped["empty"] += 1
        elif max(len(source), len(target)) > limit:
            self.dropped["too long"] += 1
        else:
            self.sources.append(tokenizer.source(source, corpus.pair))
            self.targets.append([*target, tokenizer.special.end])
            self.count += 1
