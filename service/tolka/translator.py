"""The one entry that the command line, HTTP and Python callers share."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self, TypedDict, Unpack, get_args

import joblib

from tolka.catalogue import Catalogue, Leg, PathName
from tolka.documents import html
from tolka.documents.files import Reading, translate_file
from tolka.engine.graphs import choose_device
from tolka.engine.scheduler import SHORT_JOB, Room
from tolka.errors import InputError
from tolka.pending import Pending, Steps
from tolka.settings import BATCH_ROWS, CACHE_TOKENS, MODEL_MEMORY
from tolka.shelf import LoadedModel, Setup, Shelf
from tolka.streams import opening, translate_stream
from tolka.text.detection import AUTO, SAMPLE, Detection, detector_for
from tolka.text.glossary import Glossary
from tolka.text.inline import Passage, plain
from tolka.text.sentences import Sentences
from tolka.translation import Draft, Translation
from tolka_models.bundle import Bundle
from tolka_models.errors import DamagedError
from tolka_models.graph.plan import Precision
from tolka_models.languages import language_pairs
from tolka_models.spec import MAX_BEAM
from tolka_models.store import Store


class Options(TypedDict, total=False):
    """A request's further settings."""

    alternatives: int
    model: str | None
    glossary: Mapping[str, str] | Glossary | None


@dataclass(frozen=True)
class _Order:
    """A request's settings, checked."""

    target: str
    beam: int | None
    alternatives: int = 0
    model: str | None = None
    glossary: Mapping[str, str] | Glossary | None = None

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("beam", self.beam, 1, MAX_BEAM),
            ("alternatives", self.alternatives, 0, MAX_BEAM - 1),
        ):
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


class Translator:
    """Models and their workers. Calls from many threads are batched together.

    `model` is a built-in name, a language pair, a folder or a hub name, or a list of them; by default all that are
    installed. docs/usage.md describes the other settings.
    """

    def __init__(
        self,
        model: PathName | Sequence[PathName] | None = None,
        workers: int | None = None,
        *,
        device: str = "auto",
        precision: Precision | None = None,
        home: PathName | None = None,
        batch_rows: int = BATCH_ROWS,
        cache_tokens: int = CACHE_TOKENS,
        model_memory: int = MODEL_MEMORY,
        sentence_cache: int = 0,
        max_queue: int | None = None,
        glossaries: Mapping[str, Mapping[str, str]] | None = None,
        repair: bool = True,
    ) -> None:
        sizes = {"workers": workers, "batch_rows": batch_rows, "cache_tokens": cache_tokens, "max_queue": max_queue}
        for setting, size in sizes.items():
            if size is not None and size < 1:
                raise InputError(f"{setting} must be at least 1, not {size}")
        if precision not in (None, *get_args(Precision)):
            raise InputError(f"Unknown precision {precision!r}: choose {', '.join(get_args(Precision))}")
        self._repair = repair
        self.device = choose_device(device)
        on_cpu, store = self.device == "cpu", Store(home)
        setup = Setup(
            store=store,
            device=self.device,
            precision=precision or ("int8" if on_cpu else "float32"),
            workers=workers or (joblib.cpu_count() if on_cpu else 1),
            lane=Room(batch_rows, cache_tokens),
            max_queue=max_queue,
            sentence_bytes=sentence_cache * 10**6,
        )
        named = [model] if isinstance(model, str | os.PathLike) else model
        self.catalogue = Catalogue(store, named or store.installed())
        self._glossaries = {self._pair_of(pair): Glossary(terms) for pair, terms in (glossaries or {}).items()}
        self._shelf = Shelf(setup, model_memory * 10**6)
        self._close: Callable[[], object] = weakref.finalize(self, self._shelf.close)
        if named or len(self.catalogue.bundles) == 1:
            self._load_what_fits()

    @property
    def models(self) -> dict[str, LoadedModel]:
        """Those in memory now."""
        return self._shelf.loaded

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Every (source, target) that can be translated, directly or through English."""
        return language_pairs(self.catalogue.targets())

    def translate(
        self,
        texts: Sequence[str],
        source: str,
        target: str,
        beam: int | None = None,
        *,
        format: str = "text",
        **options: Unpack[Options],
    ) -> list[Translation]:
        """One translation for each text. A text may hold any number of lines and sentences."""
        return self.submit(texts, source, target, beam, format=format, **options).result()

    def submit(
        self,
        texts: Sequence[str | Passage],
        source: str,
        target: str,
        beam: int | None = None,
        *,
        format: str = "text",
        **options: Unpack[Options],
    ) -> Pending:
        """Like `translate`, but returns as soon as the texts are queued."""
        if isinstance(texts, str):
            raise InputError("texts must be a list of strings, not one string")
        if format not in ("text", "html"):
            raise InputError(f"Unknown format {format!r}: choose text or html")
        order, passages = _Order(target, beam, **options), [_passage(text, format) for text in texts]
        return Pending(
            self._detected(passages, order) if source.lower() == AUTO else self._stated(passages, source, order)
        )

    def detect(self, texts: Sequence[str], target: str | None = None) -> list[Detection]:
        """The likeliest languages of all `texts` together, best first."""
        return detector_for(tuple(self.catalogue.sources()), target).pooled(texts)

    def translate_file(
        self, path: PathName, output: PathName, source: str, target: str, beam: int | None = None, **options: Any
    ) -> list[str]:
        """Takes `stream_file`'s options, and returns the warnings."""
        with Path(path).open("rb") as file:
            return list(self.stream_file(file, Path(output), source, target, beam, **options))

    def stream_file(
        self,
        file: BinaryIO,
        output: Path | None,
        source: str,
        target: str,
        beam: int | None = None,
        *,
        format: str | None = None,
        encoding: str = "utf-8-sig",
        column: str | None = None,
        model: str | None = None,
        glossary: Mapping[str, str] | None = None,
        progress: bool = False,
        on_submit: Callable[[Pending], object] = id,
    ) -> Iterator[str]:
        """Yield the warnings as they arise. `output`, or else stdout, is whole when the last has been taken."""
        terms = Glossary(glossary) if glossary else None

        def submit(texts: Sequence[str | Passage]) -> Pending:
            on_submit(pending := self.submit(texts, source, target, beam, model=model, glossary=terms))
            return pending

        def translated(passages: Iterable[Passage]) -> Iterator[tuple[Passage, Translation]]:
            nonlocal source
            if source.lower() == AUTO:  # A file has one language.
                sample, passages = opening(passages, SAMPLE)
                source = self.detect([sample], target)[0].language
            return translate_stream(passages, submit)

        submit([])  # Refuses an unknown pair before any input is awaited.
        return translate_file(file, output, translated, (source, target), Reading(format, encoding, column), progress)

    def close(self) -> None:
        """End the workers. This also happens when the translator is no longer referenced."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _load_what_fits(self) -> None:
        for bundle in self.catalogue.bundles.values():
            with suppress(DamagedError), self._minding(bundle):
                if self._shelf.has_room(bundle):
                    with self._shelf.use(bundle):
                        pass
        if not self.catalogue.bundles:
            raise DamagedError("\n".join(self.catalogue.problems))

    @contextmanager
    def _minding(self, bundle: Bundle) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            self.catalogue.drop(bundle.description.name, error)
            raise

    def _pair_of(self, name: str) -> tuple[str, str]:
        pair = next((pair for pair in self.pairs if "-".join(pair).lower() == name.lower()), None)
        if pair is None:
            raise InputError(f"There is a glossary for {name}, but no model translates that pair")
        return pair

    def _detected(self, passages: Sequence[Passage], order: _Order) -> Steps[list[Translation]]:
        detector = detector_for(tuple(self.catalogue.sources(order.model)), order.target)
        found = detector.each([plain(passage.items) for passage in passages])
        groups: dict[str, list[int]] = {}
        for index, detection in enumerate(found):
            groups.setdefault(detection.language, []).append(index)
        for language in groups:
            self.catalogue.legs(language, order.target, order.model)  # Refuses before any work is done.
        results: dict[int, Translation] = {}
        for language, indices in groups.items():
            if results:
                yield None
            translations = yield from self._stated([passages[index] for index in indices], language, order)
            results.update(zip(indices, translations, strict=True))
        return [replace(results[index], detected=detection) for index, detection in enumerate(found)]

    def _stated(self, passages: Sequence[Passage], source: str, order: _Order) -> Steps[list[Translation]]:
        legs = self.catalogue.legs(source, order.target, order.model)
        if not legs:
            return [Translation(passage.written(), items=passage.items) for passage in passages]
        terms = self._glossaries.get((legs[0].source, legs[-1].target))
        if order.glossary:
            terms = (order.glossary if isinstance(order.glossary, Glossary) else Glossary(order.glossary)).over(terms)
        if len(legs) == 1:
            return (yield from self._leg(legs[0], passages, order, terms))
        firsts = yield from self._leg(legs[0], passages, replace(order, alternatives=0), terms)
        yield None
        halfway = [
            replace(passage, items=first.items, original=None) for passage, first in zip(passages, firsts, strict=True)
        ]
        seconds = yield from self._leg(legs[1], halfway, order, terms and terms.keeping())
        return [second.after(first) for first, second in zip(firsts, seconds, strict=True)]

    def _leg(
        self, leg: Leg, passages: Sequence[Passage], order: _Order, terms: Glossary | None
    ) -> Steps[list[Translation]]:
        search = leg.bundle.description.search
        search = search.model_copy(update={"beam": order.beam}) if order.beam else search
        with self._minding(leg.bundle), self._shelf.use(leg.bundle) as model:
            sentences = Sentences(model.route(leg.source, leg.target), search, 1 + order.alternatives, self._repair)
            drafts = [Draft(passage, sentences, terms) for passage in passages]
            queued = model.engine.run([routine for draft in drafts for routine in draft.routines])
        outcomes = iter(results := (yield queued))
        if len(results) > SHORT_JOB:
            yield None
        return [draft.complete(outcomes) for draft in drafts]


def _passage(text: object, format: str) -> Passage:
    if isinstance(text, Passage):
        return text
    if not isinstance(text, str):
        raise InputError(f"Each text must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"A text is not valid Unicode: character {error.start + 1} is a lone surrogate") from None
    return html.passage(text) if format == "html" else Passage([text])
