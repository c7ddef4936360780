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
from tolka_models.tokenizer import PIECES, Pair, SpecialTokens, Tokenizer


class ScriptedEngine:
    """`answer` maps what the model would read to its reply. The alignment is random, or else keeps the order."""

    def __init__(self, pair, answer, in_order):
        self._pair, self._answer, self._in_order, self._rng = pair, answer, in_order, np.random.default_rng(0)

    def search(self, queue, task, again):
        tokenizer = self._pair.tokenizer
        first = len(tokenizer.encode(self._pair.pair.prefix))
        prompt = tokenizer.decode(task.source[first:-1])
        assert "⁇" not in prompt
        tokens = tuple(tokenizer.encode(self._answer(prompt)))
        shape = len(tokens), len(task.source)
        alignment = np.eye(*shape, first) if self._in_order else self._rng.random(shape) ** 8
        (future := Future()).set_result([Hypothesis(tokens, 0, alignment=alignment)])
        return future


@functools.cache
def pair_of(translator, source="en", target="de", pieces=None):
    """With the default model's vocabulary, or with another SentencePiece model."""
    (model,) = translator.models.values()
    tokenizer = Tokenizer({PIECES: pieces}, SpecialTokens(start=1, end=2)) if pieces else model.tokenizer
    return ModelPair(model.bundle.description, Pair(source=source, target=target), tokenizer, Alphabet(tokenizer))


def scripted(translator, passage, answer, glossary=None, repair=True, pair=None, in_order=False):
    pair = pair or pair_of(translator)
    options, engine = (
        SentenceOptions(pair, pair.description.search, repair=repair),
        ScriptedEngine(pair, answer, in_order),
    )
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
