"""Translate one sentence: ask the model, check its answer, and repair what is wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import regex

from tolka.engine.scheduler import Routine
from tolka.engine.search import Hypothesis, Task
from tolka.text.alphabet import Alphabet, Speller
from tolka.text.checks import Fault, Harm, cost, doubtful, faults, ignores_source
from tolka.text.inline import Ends, Item, plain
from tolka.text.masked import HOLE, Masked
from tolka.text.numerals import number_spans
from tolka.text.prompt import Prompt
from tolka.text.segments import Range, joint, split, trimmed
from tolka_models.bundle import Description, SearchDefaults
from tolka_models.tokenizer import Pair, Tokenizer

REPAIR_BEAM = 6
REPAIR_CHOICES = 4
LONG = 100  # Characters. Without a comma or conjunction, only a longer sentence is halved to repair it.
QUOTED = 40  # Characters of its sentence in a warning.

_LABEL = regex.compile(r"\p{L}[\w ]{0,40}(?=: )")
_CUT = Fault(Harm.DROPPED, "it is as long as the model can write")
_USELESS = (Harm.EMPTY, Harm.LOOP, Harm.INVENTED)


class Route:
    """One language pair of one model."""

    def __init__(self, description: Description, pair: Pair, tokenizer: Tokenizer, alphabet: Alphabet) -> None:
        self.pair, self.tokenizer, self.alphabet = pair, tokenizer, alphabet
        self.languages = pair.languages
        self.speller = Speller(alphabet, pair.target)
        self._max_tokens = description.search.max_source_tokens
        self.prefixes = tuple(other.prefix.strip(": ").lower() for other in description.pairs if other.prefix)

    def sentences(self, text: str, ends: Ends) -> list[Range]:
        """A model that takes prefixes would obey one in the text, such as `summarize:`. So that stands alone."""
        ranges = []
        for start, end in split(text, self.pair.source, self._fits, ends):
            label = _LABEL.match(text, start, end) if self.prefixes else None
            command = label and (label[0][0].islower() or label[0].lower() in self.prefixes)
            ranges += _between(text, [start, label.end(), end]) if label and command else [(start, end)]
        return ranges

    def _fits(self, text: str) -> bool:
        limit = self._max_tokens
        return len(text) <= 32 * limit and len(self.tokenizer.encode(text.replace(HOLE, " X1 "))) <= limit


@dataclass(frozen=True)
class Outcome:
    """`versions` has the translation, then its alternatives. Each fault comes with the sentence that has it."""

    versions: Sequence[list[Item]]
    faults: Sequence[tuple[Fault, Masked]] = ()
    repaired: Sequence[Harm] = ()

    @property
    def harms(self) -> set[Harm]:
        """What another attempt might mend."""
        return {fault.harm for fault, _ in self.faults} - {Harm.TAG}

    @property
    def cost(self) -> list[int]:
        return cost([fault for fault, _ in self.faults])

    def useless(self, sentence: Masked) -> Harm | None:
        """The fault, if any, for which the whole of `sentence` is better left untranslated."""
        return next((fault.harm for fault, owner in self.faults if owner is sentence and fault.harm in _USELESS), None)

    def warnings(self) -> list[str]:
        return [
            f"“{_quoted(sentence)}”: {fault.harm.value}" + (f" ({fault.detail})" if fault.detail else "")
            for fault, sentence in self.faults
        ]


@dataclass(frozen=True)
class Sentences:
    """Makes the routines that translate sentences with one request's settings."""

    route: Route
    search: SearchDefaults
    n_best: int
    repair: bool

    def translate(self, sentence: Masked, whole: bool = True) -> Routine[Outcome]:
        """Try in turn, until the answer has no fault: a wider beam, a more formal prompt, smaller pieces."""
        prompt = Prompt(sentence, self.route.tokenizer, formal=sentence.text.lower().startswith(self.route.prefixes))
        first = best = yield from self._ask(sentence, prompt, self.search.beam, self.n_best, again=not whole)
        if not first.harms or not (self.repair or Harm.EMPTY in first.harms):
            return first
        attempts = [self._wider, self._formal, self._in_pieces][-1 if (_CUT, sentence) in first.faults else not whole :]
        for attempt in attempts if self.repair else ():
            other = yield from attempt(sentence, prompt, best.harms)
            # Between equals, pieces are better than a useless whole: they confine the damage.
            if other and (other.cost < best.cost or (other.cost == best.cost and best.useless(sentence))):
                best = other
            if not best.harms:
                break
        if harm := best.useless(sentence):
            return Outcome([sentence.items()], [(Fault(harm, "so the source is kept"), sentence)])
        repaired = sorted(first.harms - best.harms, key=list(Harm).index)
        return replace(best, versions=best.versions[: self.n_best], repaired=repaired)

    def _ask(self, sentence: Masked, prompt: Prompt, beam: int, n_best: int, again: bool = True) -> Routine[Outcome]:
        """The first of the least faulty hypotheses, with the other faultless ones as its alternatives."""
        route, search = self.route, self.search
        tokens = route.tokenizer.encode(prompt.text)
        limit = search.length_limit(len(tokens))
        task = Task(
            source=route.tokenizer.source(tokens, route.pair),
            max_length=min(limit, search.max_target_tokens) if self.repair else limit,
            beam=max(beam, n_best),
            n_best=n_best,
            margin=search.margin or math.inf,
            length_penalty=search.length_penalty,
            align=prompt.needs_alignment or again,
            forced=route.pair.forced,
        )
        hypotheses = yield task
        if self.repair and not task.align and self._doubtful(hypotheses[0]):
            hypotheses = yield replace(task, align=True)
        judged = {}
        for hypothesis in hypotheses:
            answer = route.speller.respell(route.tokenizer.decode(hypothesis.tokens).strip(), prompt.text)
            if answer not in judged:
                judged[answer] = hypothesis, self._faults(prompt, len(tokens), answer, hypothesis)
        best, *others = sorted(judged, key=lambda answer: cost(judged[answer][1])) if self.repair else judged
        others = [answer for answer in others if not self.repair or not judged[answer][1]]
        restored = [prompt.restore(answer, judged[answer][0]) for answer in [best, *others][: self.n_best]]
        found = [*judged[best][1], *restored[0][1]]
        return Outcome([items for items, _ in restored], [(fault, sentence) for fault in found])

    def _faults(self, prompt: Prompt, source_tokens: int, answer: str, hypothesis: Hypothesis) -> list[Fault]:
        found = [*prompt.faults(answer), *faults(prompt.text, answer, self.route.languages)]
        if len(hypothesis.tokens) >= self.search.max_target_tokens:
            found.append(_CUT)
        elif hypothesis.truncated and Fault(Harm.LOOP) not in found:
            found.append(Fault(Harm.LOOP, "it reached its length limit"))
        invented = self._doubtful(hypothesis) and ignores_source(hypothesis, source_tokens)
        if invented and Fault(Harm.INVENTED) not in found:
            found.append(Fault(Harm.INVENTED))
        return found

    def _doubtful(self, hypothesis: Hypothesis) -> bool:
        """Only a model that takes prefixes has learned other tasks, from which it invents text."""
        return bool(self.route.prefixes) and doubtful(hypothesis, self.search.length_penalty)

    def _wider(self, sentence: Masked, prompt: Prompt, harms: set[Harm]) -> Routine[Outcome | None]:
        beam, choices = max(self.search.beam, REPAIR_BEAM), max(self.n_best, REPAIR_CHOICES)
        return (yield from self._ask(sentence, prompt, beam, choices))

    def _formal(self, sentence: Masked, prompt: Prompt, harms: set[Harm]) -> Routine[Outcome | None]:
        numbers = number_spans(sentence.text, self.route.languages) if Harm.NUMBER in harms else []
        formal = Prompt(sentence.shielded(numbers), self.route.tokenizer, formal=True)
        if formal.text == prompt.text or len(self.route.tokenizer.encode(formal.text)) > self.search.max_source_tokens:
            return None
        return (yield from self._ask(sentence, formal, self.search.beam, self.n_best))

    def _in_pieces(self, sentence: Masked, prompt: Prompt, harms: set[Harm]) -> Routine[Outcome | None]:
        """Halve the sentence. In the end, translate only what lies between its shields, which then cannot be lost."""
        text = sentence.text
        at_words = len(text) > LONG or not harms.isdisjoint(_USELESS)
        if cut := joint(text, 0, len(text), 4 if at_words else 3):
            ranges = _between(text, [0, cut, len(text)])
        elif Harm.SPAN in harms and sentence.shields:
            bounds = pairwise([-1, *sentence.shields, len(text)])
            ranges = [piece for before, after in bounds for piece in trimmed(text, before + 1, after)]
        else:
            return None
        items: list[Item] = []
        found: list[tuple[Fault, Masked]] = []
        for index, part in enumerate(sentence.cut(ranges)):
            outcome = (yield from self.translate(part, whole=False)) if index % 2 else Outcome([part.items()])
            items += outcome.versions[0]
            found += outcome.faults
        return Outcome([items], found)


def _between(text: str, cuts: Sequence[int]) -> list[Range]:
    return [piece for start, end in pairwise(cuts) for piece in trimmed(text, start, end)]


def _quoted(sentence: Masked) -> str:
    text = " ".join(plain(sentence.items()).split())
    text = "".join(character for character in text[: QUOTED + 1] if character.isprintable())
    return text if len(text) <= QUOTED else text[:QUOTED] + "…"
