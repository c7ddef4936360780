"""Translate one sentence: ask the model, check its answer, and repair what is wrong."""

import asyncio
import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise

from tolka.engine.engine import Engine
from tolka.engine.scheduler import TaskQueue
from tolka.engine.search import Hypothesis, Task
from tolka.languages.lengths import shortfall
from tolka.pipeline.atoms import expanded
from tolka.pipeline.checks import Fault, FaultKind, cost, faults
from tolka.pipeline.confidence import FAULTY, confidence, source_share
from tolka.pipeline.foreign import foreign_language
from tolka.pipeline.masked import Masked
from tolka.pipeline.number_formats import quantity_spans
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.passage import Item, plain
from tolka.pipeline.prompt import Prompt
from tolka.pipeline.request import Decoding
from tolka.pipeline.seams import sewn
from tolka.pipeline.segments import between, joint, trimmed
from tolka_models.description import SearchDefaults
from tolka_models.languages import language_name

REPAIR_BEAM = 6
REPAIR_CHOICES = 4
REPAIR_BUDGET = 40  # For each token of a sentence and 8 more, so many tokens may be written in repairing it.
LONG = 100  # Characters. Without a comma or conjunction, only a longer sentence is halved to repair it.
QUOTED = 40  # Characters of its sentence in a warning.

_CUT = Fault(FaultKind.DROPPED, "it is as long as the model can write")
_IGNORED = Fault(FaultKind.INVENTED, "the model hardly looked at the source")
_USELESS = (FaultKind.EMPTY, FaultKind.LOOP, FaultKind.INVENTED)


@dataclass(frozen=True)
class SentenceOptions:
    """What a request's sentences share."""

    pair: ModelPair
    search: SearchDefaults
    n_best: int = 1
    repair: bool = True
    choices: int = 0  # For training, which also gets each outcome's `decoding`.


@dataclass(frozen=True)
class Outcome:
    """`versions` has the translation, then its alternatives. Each fault comes with the sentence that has it."""

    versions: Sequence[list[Item]]
    faults: Sequence[tuple[Fault, Masked]] = ()
    repaired: Sequence[FaultKind] = ()
    decoding: Decoding | None = None
    sureness: float = 1.0  # The model's confidence, whatever the faults.

    @property
    def kinds(self) -> set[FaultKind]:
        """What another attempt might mend."""
        return {fault.kind for fault, _ in self.faults} - {FaultKind.TAG, FaultKind.FOREIGN}

    @property
    def confidence(self) -> float:
        return self.sureness * FAULTY ** len(self.faults)

    @property
    def cost(self) -> list[int]:
        return cost([fault for fault, _ in self.faults])

    def has(self, fault: Fault) -> bool:
        return any(own == fault for own, _ in self.faults)

    def useless(self, sentence: Masked) -> FaultKind | None:
        """The fault, if any, for which the whole of `sentence` is better left untranslated."""
        return next((fault.kind for fault, owner in self.faults if owner is sentence and fault.kind in _USELESS), None)

    def warnings(self) -> list[str]:
        return [f"“{quoted(plain([*expanded(sentence.items())]))}”: {fault}" for fault, sentence in self.faults]


def first_task(tokens: Sequence[int], options: SentenceOptions, longest: float = math.inf) -> Task:
    search, pair = options.search, options.pair
    return Task(
        source=tuple(pair.tokenizer.source(tokens, pair.pair)),
        max_length=int(min(search.length_limit(len(tokens)), longest)),
        beam=max(search.beam, options.n_best),
        n_best=options.n_best,
        margin=search.margin or math.inf,
        length_penalty=search.length_penalty,
        forced=pair.pair.opening,
        choices=options.choices,
    )


class SentenceTranslator:
    """For one sentence. Repairs end when their budget is spent, so work is bounded by the sentence's length."""

    def __init__(self, options: SentenceOptions, engine: Engine, queue: TaskQueue) -> None:
        self._options, self._pair, self._search = options, options.pair, options.search
        self._engine, self._queue = engine, queue
        self._budget: int | None = None  # Until the first search.

    async def translate(self, sentence: Masked, whole: bool = True) -> Outcome:
        """Try in turn, until the answer has no fault: a frame, a wider beam, a more formal prompt, smaller pieces."""
        options = self._options
        if whole and (language := foreign_language(sentence.text, self._pair.pair.source)):
            fault = Fault(FaultKind.FOREIGN, f"it seems to be {language_name(language)}")
            return Outcome([sentence.items()], [(fault, sentence)], sureness=0)
        prompt = Prompt(sentence, self._pair, formal=sentence.text.lower().startswith(self._pair.prefixes))
        first = best = await self._ask(sentence, prompt, self._search.beam, options.n_best)
        if not first.kinds or not (options.repair or FaultKind.EMPTY in first.kinds or first.has(_IGNORED)):
            return first
        attempts = [self._framed, *[self._wider] * whole, self._formal, self._in_pieces]
        for attempt in attempts[-first.has(_CUT) :] if options.repair else ():
            if not best.kinds or self._spent:
                break
            other = await attempt(sentence, prompt, best)
            # Between equals, pieces are better than a useless whole: they confine the damage.
            if other and (other.cost < best.cost or (other.cost == best.cost and best.useless(sentence))):
                best = other
        if kind := best.useless(sentence):
            return Outcome([sentence.items()], [(Fault(kind, "so the source is kept"), sentence)], sureness=0)
        repaired = sorted(first.kinds - best.kinds, key=list(FaultKind).index)
        return replace(best, versions=best.versions[: options.n_best], repaired=repaired)

    @property
    def _spent(self) -> bool:
        return self._budget is not None and self._budget <= 0

    async def _hypotheses(self, task: Task) -> list[Hypothesis]:
        hypotheses = await asyncio.wrap_future(self._engine.search(self._queue, task, again=self._budget is not None))
        if self._budget is None:
            self._budget = REPAIR_BUDGET * (len(task.source) + 8)
        else:
            self._budget -= task.beam * (1 + max(len(hypothesis.tokens) for hypothesis in hypotheses))
        return hypotheses

    async def _ask(self, sentence: Masked, prompt: Prompt, beam: int, n_best: int) -> Outcome:
        """The first of the least faulty hypotheses, with the other faultless ones as its alternatives."""
        options, pair = self._options, self._pair
        tokens = pair.tokenizer.encode(prompt.text)
        task = first_task(tokens, options, self._search.max_target_tokens if options.repair else math.inf)
        forced = (*task.forced, *pair.tokenizer.encode(prompt.opening, "target")) if prompt.opening else task.forced
        task = replace(task, beam=max(beam, n_best), n_best=n_best, align=prompt.needs_alignment, forced=forced)
        hypotheses = await self._hypotheses(task)
        judged = {}
        for hypothesis in hypotheses:
            answer = prompt.unframed(
                pair.speller.respell(pair.tokenizer.decode(hypothesis.tokens).strip(), prompt.text)
            )
            if answer not in judged:
                judged[answer] = hypothesis, self._faults(prompt, len(tokens), answer, hypothesis)
        best, *others = sorted(judged, key=lambda answer: cost(judged[answer][1])) if options.repair else judged
        others = [answer for answer in others if not options.repair or not judged[answer][1]]
        restored = [prompt.restore(answer, judged[answer][0]) for answer in [best, *others][: options.n_best]]
        found = [(fault, sentence) for fault in (*judged[best][1], *restored[0][1])]
        sureness = confidence(
            judged[best][0], len(tokens), self._search.length_penalty, shortfall(prompt.plain, best, pair.languages)
        )
        decoding = Decoding(tokens, hypotheses) if options.choices else None
        return Outcome([items for items, _ in restored], found, (), decoding, sureness)

    def _faults(self, prompt: Prompt, source_tokens: int, answer: str, hypothesis: Hypothesis) -> list[Fault]:
        found = [*prompt.faults(answer), *faults(prompt.plain, prompt.with_own_numbers(answer), self._pair.languages)]
        if len(hypothesis.tokens) >= self._search.max_target_tokens:
            found.append(_CUT)
        elif hypothesis.truncated and Fault(FaultKind.LOOP) not in found:
            found.append(Fault(FaultKind.LOOP, "it reached its length limit"))
        if invention := self._pair.description.invention:
            found += [_IGNORED] * (source_share(hypothesis, source_tokens) < invention.attention)
        return found

    async def _framed(self, sentence: Masked, prompt: Prompt, best: Outcome) -> Outcome | None:
        invention = self._pair.description.invention
        if not (invention and self._pair.pair.target in invention.openings and FaultKind.INVENTED in best.kinds):
            return None
        return await self._ask(
            sentence, Prompt(sentence, self._pair, framed=True), self._search.beam, self._options.n_best
        )

    async def _wider(self, sentence: Masked, prompt: Prompt, best: Outcome) -> Outcome | None:
        beam, choices = max(self._search.beam, REPAIR_BEAM), max(self._options.n_best, REPAIR_CHOICES)
        return await self._ask(sentence, prompt, beam, choices)

    async def _formal(self, sentence: Masked, prompt: Prompt, best: Outcome) -> Outcome | None:
        changed = [fault.detail for fault, _ in best.faults if fault.kind is FaultKind.NUMBER]
        spans = quantity_spans(sentence.text, changed, self._pair.languages) if changed else []
        formal = Prompt(sentence.with_masks(spans), self._pair, formal=True)
        if formal.text == prompt.text or len(self._pair.tokenizer.encode(formal.text)) > self._search.max_source_tokens:
            return None
        return await self._ask(sentence, formal, self._search.beam, self._options.n_best)

    async def _in_pieces(self, sentence: Masked, prompt: Prompt, best: Outcome) -> Outcome | None:
        """Halve the sentence. In the end, translate only what lies between its masks, which then cannot be lost."""
        text, kinds = sentence.text, best.kinds
        at_words = len(text) > LONG or not kinds.isdisjoint(_USELESS)
        if cut := joint(text, 0, len(text), 4 if at_words else 3):
            ranges = between(text, [0, cut, len(text)])
        elif FaultKind.SPAN in kinds and sentence.masks:
            bounds = pairwise([-1, *sentence.masks, len(text)])
            ranges = [piece for before, after in bounds for piece in trimmed(text, before + 1, after)]
        else:
            return None
        parts = sentence.cut(ranges)
        translated = iter(await asyncio.gather(*(self._piece(part, sentence) for part in parts[1::2])))
        outcomes = [next(translated) if index % 2 else Outcome([part.items()]) for index, part in enumerate(parts)]
        return Outcome(
            [sewn([outcome.versions[0] for outcome in outcomes], self._pair.languages)],
            [fault for outcome in outcomes for fault in outcome.faults],
            sureness=min(outcome.sureness for outcome in (best, *outcomes)),
        )

    async def _piece(self, piece: Masked, sentence: Masked) -> Outcome:
        """With its own share of the budget, so that pieces can be searched at once and still give one result.

        It gets its first search even if that runs out, which at most doubles the work of a level.
        """
        translator = copy(self)
        translator._budget = (self._budget or 0) * len(piece.text) // len(sentence.text)
        return await translator.translate(piece, whole=False)


def quoted(text: str) -> str:
    text = " ".join(text.split())
    text = "".join(character for character in text[: QUOTED + 1] if character.isprintable())
    return text if len(text) <= QUOTED else text[:QUOTED] + "…"
