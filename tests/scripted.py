"""The text layer over a function in place of a model, which can be as faulty as a test likes."""

import numpy as np

from tolka.engine.search import Hypothesis
from tolka.text.glossary import Glossary
from tolka.text.inline import Passage
from tolka.text.sentences import Sentences
from tolka.translation import Draft


def scripted(translator, passage, answer, glossary=None, repair=True):
    """`answer` maps what the model would read to its reply. The alignment is random."""
    (model,) = translator.models.values()
    route, rng = model.route("en", "de"), np.random.default_rng(0)
    sentences = Sentences(route, model.bundle.description.search, 1, repair)
    draft = Draft(Passage([passage]) if isinstance(passage, str) else passage, sentences, Glossary(glossary or {}))

    def run(routine):
        task = next(routine)
        while True:
            prompt = route.tokenizer.decode(task.source[len(route.tokenizer.encode(route.pair.prefix)) : -1])
            assert "⁇" not in prompt
            tokens = tuple(route.tokenizer.encode(answer(prompt)))
            alignment = rng.random((len(tokens), len(task.source))) ** 8 if task.align else None
            if task.align:
                alignment[:, -2] += 1  # It does not ignore its source.
            try:
                task = routine.send([Hypothesis(tokens, 0, alignment=alignment)])
            except StopIteration as stop:
                return stop.value

    return draft.complete(map(run, draft.routines))


def careless(rng):
    """A model that shuffles, drops and repeats words."""

    def answer(prompt):
        words = [word for word in prompt.split() for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2]))]
        return " ".join(rng.sample(words, len(words)))

    return answer
