"""Examples that carry their teacher's distributions."""

from array import array
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from tolka_models.spec import Array
from tolka_models.tokenizer import Tokenizer
from tolka_train.corpus import Corpus
from tolka_train.examples import Batch, Examples
from tolka_train.teaching import CHOICES, Taught

UNLIKELY = 0.003  # A word with less probability is left out, which keeps a sampled softmax small.


class TaughtExamples(Examples):
    """For a teacher with the student's vocabulary. A human reference's tokens count as certain."""

    def __init__(self, corpora: Sequence[Corpus], tokenizer: Tokenizer, max_tokens: int, directions: int = 1) -> None:
        self._words, self._probabilities = array("i"), array("H")  # For each target token, CHOICES of each. Float16.
        super().__init__(corpora, tokenizer, max_tokens, directions)

    def read(self, corpus: Corpus) -> None:
        if not isinstance(corpus, Taught):
            first = self.count
            super().read(corpus)
            return self._pad(CHOICES * len(self.targets.tokens(first, self.count)))
        for lesson in corpus.lessons():
            before = self.count
            self.add(corpus, lesson.source, [lesson.target])
            if self.count > before:
                self._pad(CHOICES * len(corpus.pair.opening))
                self._words.frombytes(lesson.words.tobytes())
                self._probabilities.frombytes(lesson.probabilities.tobytes())

    def batch(self, indices: Array, device: torch.device) -> Batch:
        batch, places = super().batch(indices, device), self.targets.places(indices)
        words, probabilities = (
            torch.from_numpy(np.frombuffer(flat, kind).reshape(-1, CHOICES)[places]).to(device)
            for flat, kind in ((self._words, np.int32), (self._probabilities, np.float16))
        )
        words, probabilities = words.long(), probabilities.float()
        certain = probabilities[..., 0] == 0
        words[..., 0] = words[..., 0].where(~certain, batch.target)
        probabilities[..., 1:] *= probabilities[..., 1:] >= UNLIKELY
        probabilities[..., 0] += certain
        return replace(batch, choices=(words, probabilities / probabilities.sum(-1, keepdim=True)))

    def _pad(self, count: int) -> None:
        for flat in (self._words, self._probabilities):
            flat.frombytes(bytes(count * flat.itemsize))
