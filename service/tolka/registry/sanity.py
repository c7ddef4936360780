"""Whether an imported model translates at all."""

import logging
import unicodedata

from tolka.languages.names import known_names
from tolka.registry.trial import Trial
from tolka_models.errors import ModelError
from tolka_models.languages import closest

MIN_QUESTIONS = 10
MIN_SHARE = 0.1  # Of right answers. Nonsense gets none, and even a weak model knows the weekdays.
STEM = 4  # Letters of an answer that must be right, so that any ending will do.

log = logging.getLogger("tolka")


def check_translates(trial: Trial, source: str, target: str) -> None:
    """Ask for names that CLDR knows. Those that a copy of the question would get right are not asked."""
    name, targets = trial.description.name, trial.description.targets()
    if not (own := closest(source, targets)) or not (other := closest(target, targets[own])):
        raise ModelError(f"{name} does not say that it translates {source} → {target}")
    names = zip(known_names(source), known_names(target), strict=False)
    questions = [(question, answer) for question, answer in names if _stem(answer) not in _folded(question)]
    if len(questions) < MIN_QUESTIONS:
        log.info("%s is not checked: too few names are known to differ between its languages", name)
        return
    pair = trial.description.pair(own, other)
    texts, _ = trial.run([(pair, trial.tokenizer.encode(question)) for question, _ in questions])
    wrong = [(*each, text) for each, text in zip(questions, texts, strict=True) if _stem(each[1]) not in _folded(text)]
    right = len(questions) - len(wrong)
    if right < MIN_SHARE * len(questions):
        question, answer, text = wrong[0]
        raise ModelError(
            f"{name} does not translate: it got {right} of {len(questions)} weekdays, months and countries right, and "
            f"gave {text[:60]!r} for {question!r} ({answer}). --skip-check installs it all the same"
        )
    log.info("%s got %d of %d weekdays, months and countries right", name, right, len(questions))


def _stem(text: str) -> str:
    return _folded(text)[:STEM]


def _folded(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
