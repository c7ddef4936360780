"""The text layer over a function in place of a model, which can be as faulty as a test likes."""

import asyncio
import functools
from concurrent.futures import Future

import numpy as np

from tolka.engine.search import Hypothesis
from tolka.pipeline.alphabet import Alphabet
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.passage import Passage
from tolka.pipeline.sentences import SentenceOptions, SentenceTranslator
from tolka.pipeline.split import SplitPassage


class ScriptedEngine:
    """`answer` maps what the model would read to its reply. The alignment is random."""

    def __init__(self, pair, answer):
        self._pair, self._answer, self._rng = pair, answer, np.random.default_rng(0)

    def search(self, queue, task, again):
        tokenizer = self._pair.tokenizer
        prompt = tokenizer.decode(task.source[len(tokenizer.encode(self._pair.pair.prefix)) : -1])
        assert "⁇" not in prompt
        tokens = tuple(tokenizer.encode(self._answer(prompt)))
        alignment = self._rng.random((len(tokens), len(task.source))) ** 8 if task.align else None
        if task.align:
            alignment[:, -2] += 1  # It does not ignore its source.
        (future := Future()).set_result([Hypothesis(tokens, 0, alignment=alignment)])
        return future


@functools.cache
def german_pair(translator):
    (model,) = translator.models.values()
    description = model.bundle.description
    return ModelPair(description, description.pair("en", "de"), model.tokenizer, Alphabet(model.tokenizer))


def scripted(translator, passage, answer, glossary=None, repair=True):
    pair = german_pair(translator)
    options, engine = SentenceOptions(pair, pair.description.search, repair=repair), ScriptedEngine(pair, answer)
    split = SplitPassage(Passage([passage]) if isinstance(passage, str) else passage, pair, Glossary(glossary or {}))

    async def translate():
        return [await SentenceTranslator(options, engine, None).translate(sentence) for sentence in split.cut()]

    return split.joined(asyncio.run(translate()))


def careless(rng):
    """A model that shuffles, drops and repeats words."""

    def answer(prompt):
        words = [word for word in prompt.split() for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2]))]
        return " ".join(rng.sample(words, len(words)))

    return answer
