"""The path of a request, from top to bottom: detect, route, split, translate each sentence, join."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from weakref import WeakKeyDictionary

from tolka.engine.scheduler import TaskQueue
from tolka.errors import InputError, NotInstalledError
from tolka.pipeline.alphabet import Alphabet
from tolka.pipeline.checks import FaultKind
from tolka.pipeline.detection import Detection, detector_for
from tolka.pipeline.glossary import Glossaries, Glossary
from tolka.pipeline.masked import Masked
from tolka.pipeline.memory import Memory, MemoryLookup
from tolka.pipeline.pair import ModelPair
from tolka.pipeline.paragraphs import as_one, stretches
from tolka.pipeline.passage import Passage, plain, total_size
from tolka.pipeline.request import DecodedText, Decoding, Request, Translation
from tolka.pipeline.sentences import Outcome, SentenceOptions, SentenceTranslator, first_task
from tolka.pipeline.split import Recall, SplitPassage
from tolka.pipeline.threads import BRIEF, FairThreads
from tolka.registry.catalogue import Catalogue
from tolka.registry.loaded import LoadedModel
from tolka.registry.manager import ModelManager
from tolka.registry.routing import Hop
from tolka.registry.settings import RunSettings
from tolka_models.description import SearchDefaults
from tolka_models.languages import PIVOT, closest

THREADS = 2  # They hold the GIL, so more would not be faster.
BLOCK_SENTENCES = 50_000  # Of a file's block, if that is more than a request may have.
MAX_PAIRS = 64  # Of one model whose word lists are kept.


class Pipeline:
    """Its coroutines run on one event loop."""

    def __init__(
        self,
        catalogue: Catalogue,
        models: ModelManager,
        settings: RunSettings,
        glossaries: Mapping[str, Mapping[str, str]],
        memories: MemoryLookup,
        repair: bool,
    ) -> None:
        self._catalogue, self._models, self._repair = catalogue, models, repair
        self._memories = memories
        self._glossaries = Glossaries(glossaries)
        self._glossaries.check(catalogue.routes)
        self._max_sentences = settings.max_queue
        self._window = 2 * settings.threads * settings.batch_rows  # Enough sentences to keep every batch full.
        self._threads = FairThreads(THREADS)
        self._pairs: WeakKeyDictionary[LoadedModel, dict[tuple[str, str], ModelPair]] = WeakKeyDictionary()

    def check(self, request: Request) -> None:
        """Refuse a pair or a model that is not installed. For `auto`, a target that nothing is known of."""
        routes = self._catalogue.routes
        if not request.detects or request.usual:
            routes.hops(
                request.usual if request.detects and request.usual else request.source, request.target, request.model
            )
        elif not closest(request.target, routes.languages()):
            routes.hops(PIVOT, request.target, request.model)

    def detect(self, texts: Sequence[str], target: str | None = None) -> list[Detection]:
        return detector_for(tuple(self._catalogue.routes.sources()), target).pooled(texts)

    async def translate(self, passages: Sequence[Passage], request: Request) -> list[Translation]:
        if request.detects:
            return await self._from_detected(passages, request)
        return await self._from_stated(passages, request)

    async def decode(
        self, texts: Sequence[str], request: Request, search: SearchDefaults, choices: int, verbatim: bool
    ) -> list[DecodedText]:
        """`Translator.decode` describes it."""
        (hop,) = self._catalogue.routes.hops(request.source, request.target, request.model)
        async with self._models.use(hop.model) as model:
            options = SentenceOptions(self._pair(model, hop), search, repair=False, choices=choices)
            if verbatim:
                sources = [model.tokenizer.encode(text) for text in texts]
                tasks = [first_task(tokens, options, search.max_target_tokens) for tokens in sources]
                found = await asyncio.to_thread(model.engine.search_all, tasks)
                return [DecodedText("", [Decoding(*each)]) for each in zip(sources, found, strict=True)]
            parts, sentences = self._split([Passage([text]) for text in texts], model, options.pair, None, request)
            outcomes = await self._translate_split(parts, sentences, model, options, request)
        return [
            DecodedText(
                "" if any(outcome.faults for outcome in own) else part.joined(own).text,
                [replace(outcome.decoding, faulty=bool(outcome.faults)) for outcome in own if outcome.decoding],
            )
            for part, own in zip(parts, outcomes, strict=True)
        ]

    async def _from_detected(self, passages: Sequence[Passage], request: Request) -> list[Translation]:
        """Text whose language has no model comes back with a warning. Only if all is so is the request refused."""
        sources, size = tuple(self._catalogue.routes.sources(request.model)), max(total_size(passages), BRIEF)
        found, parts = await self._threads.run(  # The first call loads.
            request.client, size, lambda: stretches(passages, detector_for(sources, request.target), request.usual)
        )
        groups: dict[str, list[int]] = {}
        for index, part in enumerate(parts):
            groups.setdefault(part.language, []).append(index)
        results: dict[int, Translation] = {}
        refusals = []
        for language, indices in groups.items():
            own = [parts[index].passage for index in indices]
            try:
                translations = await self._from_stated(own, replace(request, source=language))
                request = replace(request, accepted=True)
            except NotInstalledError as refusal:
                if language == request.usual:
                    raise
                refusals.append(refusal)
                warning = f"It is left as it is, since it seems to be {language!r}. {refusal.problem}"
                faults = (FaultKind.UNTRANSLATED.value,)
                translations = [
                    replace(_unchanged(passage), warnings=(warning,), faults=faults, confidence=0) for passage in own
                ]
            results.update(zip(indices, translations, strict=True))
        texts = filter(str.strip, (plain(passage.items) for passage in passages))
        # A name tells little of its language.
        if refusals and len(refusals) == len(groups) and not request.usual and not all(map(str.istitle, texts)):
            raise refusals[0]
        owned = groupby(range(len(parts)), lambda index: parts[index].owner)
        return [
            replace(as_one(passages[owner], [(parts[at], results[at]) for at in indices]), detected=found[owner])
            for owner, indices in owned
        ]

    async def _from_stated(self, passages: Sequence[Passage], request: Request) -> list[Translation]:
        hops = self._catalogue.routes.hops(request.source, request.target, request.model)
        if not hops:
            return [*map(_unchanged, passages)]
        if not self._memories.has(request.source, request.target):
            return await self._routed(hops, passages, request, None)
        run = partial(self._threads.run, request.client, max(total_size(passages), BRIEF))
        memory = await run(partial(self._memories.of, request.source, request.target))
        known = await run(lambda: [memory.recall(passage.items, passage.count) for passage in passages])
        rest = [passage for passage, items in zip(passages, known, strict=True) if items is None]
        translations = iter(await self._routed(hops, rest, request, memory) if rest else ())
        return [
            next(translations) if items is None else Translation(passage.write(items), items=items)
            for passage, items in zip(passages, known, strict=True)
        ]

    async def _routed(
        self, hops: Sequence[Hop], passages: Sequence[Passage], request: Request, memory: Memory | None
    ) -> list[Translation]:
        terms = self._glossaries.of(request.source, request.target)
        terms = request.glossary.over(terms) if request.glossary else terms
        if len(hops) == 1:
            return await self._hop(hops[0], passages, request, terms, memory.recall if memory else None)
        if progress := request.progress:
            request = replace(request, progress=lambda characters: progress(characters / 2))
        unwritten = [replace(passage, write=plain) for passage in passages]
        firsts = await self._hop(
            hops[0], unwritten, replace(request, alternatives=0), terms, memory.carry if memory else None
        )
        halfway = [
            replace(passage, items=first.items, original=None) for passage, first in zip(passages, firsts, strict=True)
        ]
        seconds = await self._hop(hops[1], halfway, replace(request, accepted=True), terms and terms.keeping())
        return [second.after(first) for first, second in zip(firsts, seconds, strict=True)]

    async def _hop(
        self,
        hop: Hop,
        passages: Sequence[Passage],
        request: Request,
        terms: Glossary | None,
        recall: Recall | None = None,
    ) -> list[Translation]:
        size = total_size(passages)
        async with self._models.use(hop.model) as model:
            pair, search = self._pair(model, hop), model.bundle.description.search
            search = search.model_copy(update={"beam": request.beam}) if request.beam else search
            options = SentenceOptions(pair, search, 1 + request.alternatives, self._repair)
            split = partial(self._split, passages, model, pair, terms, request, recall)
            parts, sentences = await self._threads.run(request.client, size, split)
            outcomes = await self._translate_split(parts, sentences, model, options, request)
        return await self._threads.run(
            request.client, size, lambda: [*map(SplitPassage.joined, parts, outcomes, strict=True)]
        )

    def _split(
        self,
        passages: Sequence[Passage],
        model: LoadedModel,
        pair: ModelPair,
        terms: Glossary | None,
        request: Request,
        recall: Recall | None = None,
    ) -> tuple[list[SplitPassage], list[Masked]]:
        if not request.accepted:  # Before the work, by a low estimate of its sentences.
            model.engine.scheduler.check_room(request.client, total_size(passages) // 1000)
        parts = [SplitPassage(passage, pair, terms, request.by_sentence) for passage in passages]
        limit = self._max_sentences and max(self._max_sentences, BLOCK_SENTENCES * request.accepted)
        count = sum(part.count for part in parts)
        if request.counted:
            request.counted(count)
        if limit and count > limit:
            raise InputError(f"The request has {count} sentences, and the limit is {limit}")
        return parts, [sentence for part in parts for sentence in part.cut(recall)]

    async def _translate_split(
        self,
        parts: Sequence[SplitPassage],
        sentences: Sequence[Masked],
        model: LoadedModel,
        options: SentenceOptions,
        request: Request,
    ) -> list[list[Outcome]]:
        """The outcomes of each part's sentences."""
        if not request.accepted:
            model.engine.scheduler.check_room(request.client, len(sentences))
        with model.engine.queue(request.client, len(sentences)) as queue:
            outcomes = iter(await self._translate_sentences(sentences, model, options, queue, request))
        return [list(islice(outcomes, part.count)) for part in parts]

    async def _translate_sentences(
        self,
        sentences: Sequence[Masked],
        model: LoadedModel,
        options: SentenceOptions,
        queue: TaskQueue,
        request: Request,
    ) -> list[Outcome]:
        """Each sentence waits for its own searches, so repairs share batches with all else."""
        outcomes, window = dict[int, Outcome](), asyncio.Semaphore(self._window)

        async def translate(index: int) -> None:
            queue.expected -= 1
            outcomes[index] = await SentenceTranslator(options, model.engine, queue).translate(sentences[index])
            window.release()
            if request.progress:
                request.progress(len(sentences[index].text))

        try:
            async with asyncio.TaskGroup() as group:
                # Long sentences go first, so that the request does not end on one alone.
                for index in sorted(range(len(sentences)), key=lambda index: -len(sentences[index].text)):
                    await window.acquire()
                    group.create_task(translate(index))
                    await asyncio.sleep(0)  # Other requests start a sentence in turn.
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [outcomes[index] for index in range(len(sentences))]

    def _pair(self, model: LoadedModel, hop: Hop) -> ModelPair:
        pairs, description = self._pairs.setdefault(model, {}), model.bundle.description
        if (languages := (hop.source, hop.target)) not in pairs:
            alphabet = next((pair.alphabet for pair in pairs.values()), None) or Alphabet(model.tokenizer)
            if len(pairs) == MAX_PAIRS:
                del pairs[next(iter(pairs))]
            pairs[languages] = ModelPair(description, description.pair(*languages), model.tokenizer, alphabet)
        return pairs[languages]


def _unchanged(passage: Passage) -> Translation:
    return Translation(passage.written(), items=passage.items)
