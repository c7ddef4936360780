"""The one entry that the command line, HTTP and Python callers share."""

import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, TypedDict, Unpack, get_args

import joblib

from tolka.documents import html
from tolka.documents.files import translate_file
from tolka.engine.graphs import Graphs, choose_device
from tolka.engine.pool import Engine
from tolka.engine.scheduler import Room
from tolka.errors import InputError
from tolka.settings import BATCH_ROWS, CACHE_TOKENS
from tolka.text.alphabet import Alphabet
from tolka.text.glossary import Glossary
from tolka.text.inline import Passage
from tolka.text.sentences import Route, Sentences
from tolka.translation import Draft, Pending, Translation
from tolka_models.bundle import Bundle
from tolka_models.graph import graphs_for
from tolka_models.graph.plan import Precision
from tolka_models.spec import MAX_BEAM
from tolka_models.store import ALIASES, DEFAULT_MODEL, Store
from tolka_models.tokenizer import Tokenizer

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class LoadedModel:
    bundle: Bundle
    tokenizer: Tokenizer
    engine: Engine
    routes: Sequence[Route]


class Options(TypedDict, total=False):
    """A request's further settings."""

    alternatives: int
    model: str | None
    glossary: Mapping[str, str] | None


class Translator:
    """Loaded models and their workers. Calls from many threads are batched together.

    `model` is a built-in name, a bundle folder, a Transformers folder or a hub name, or a list of them.
    docs/usage.md describes the other settings.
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
        max_queue: int | None = None,
        glossaries: Mapping[str, Mapping[str, str]] | None = None,
        repair: bool = True,
    ) -> None:
        sizes = {"workers": workers, "batch_rows": batch_rows, "cache_tokens": cache_tokens, "max_queue": max_queue}
        for setting, size in sizes.items():
            if size is not None and size < 1:
                raise InputError(f"{setting} must be at least 1, not {size}")
        if precision not in (None, *get_args(Precision)):
            raise InputError(f"Unknown precision {precision!r}: choose int8 or float32")
        self._repair = repair
        self._glossaries = {pair.lower(): Glossary(terms) for pair, terms in (glossaries or {}).items()}
        self.device = choose_device(device)
        on_cpu = self.device == "cpu"
        workers = workers or (joblib.cpu_count() if on_cpu else 1)
        store = Store(home)
        self.models: dict[str, LoadedModel] = {}
        self._close: Callable[[], object] = weakref.finalize(self, _close, self.models)
        for name in [model] if isinstance(model, str | os.PathLike) else model or [DEFAULT_MODEL]:
            bundle = store.open(name)
            description = bundle.description
            if description.name in self.models:
                raise InputError(f"Two models are named {description.name}")
            folder = graphs_for(
                bundle, "cut" if on_cpu else "whole", precision or ("int8" if on_cpu else "float32"), store
            )
            tokenizer = bundle.tokenizer()
            lane = Room(batch_rows, cache_tokens)
            engine = Engine(Graphs(folder, self.device), description.special_tokens, workers, lane, max_queue)
            alphabet = Alphabet(tokenizer)
            routes = [Route(description, pair, tokenizer, alphabet) for pair in description.pairs]
            self.models[description.name] = LoadedModel(bundle, tokenizer, engine, routes)
        if unknown := self._glossaries.keys() - {"-".join(pair).lower() for pair in self.pairs}:
            raise InputError(f"There is a glossary for {min(unknown)}, but no model translates that pair")

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Every (source, target) that a loaded model translates."""
        pairs = (pair for model in self.models.values() for pair in model.bundle.description.pairs)
        return list(dict.fromkeys((pair.source, pair.target) for pair in pairs))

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
        alternatives: int = 0,
        model: str | None = None,
        glossary: Mapping[str, str] | Glossary | None = None,
    ) -> Pending:
        """Like `translate`, but returns as soon as the texts are queued."""
        loaded, route = self._route(source, target, model)
        search = loaded.bundle.description.search
        if beam is not None:
            search = search.model_copy(update={"beam": _within("beam", beam, 1, MAX_BEAM)})
        sentences = Sentences(route, search, 1 + _within("alternatives", alternatives, 0, MAX_BEAM - 1), self._repair)
        if isinstance(texts, str):
            raise InputError("texts must be a list of strings, not one string")
        if format not in ("text", "html"):
            raise InputError(f"Unknown format {format!r}: choose text or html")
        terms = self._glossary(source, target, glossary)
        drafts = [Draft(_passage(text, format), sentences, terms) for text in texts]
        return Pending(loaded.engine.run([routine for draft in drafts for routine in draft.routines]), drafts)

    def translate_file(
        self,
        path: PathName,
        output: PathName,
        source: str,
        target: str,
        beam: int | None = None,
        *,
        format: str | None = None,
        encoding: str = "utf-8-sig",
        model: str | None = None,
        glossary: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Translate a file, by default in its extension's format. Returns the warnings."""
        terms = self._glossary(source, target, glossary)
        submit = partial(self.submit, source=source, target=target, beam=beam, model=model, glossary=terms)
        with Path(path).open("rb") as file:
            return list(translate_file(file, Path(output), submit, (source, target), format, encoding))

    def close(self) -> None:
        """End the workers. This also happens when the translator is no longer referenced."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _route(self, source: str, target: str, name: str | None) -> tuple[LoadedModel, Route]:
        """The named model, or else the first that has the pair."""
        name = name and ALIASES.get(name, name)
        if name and name not in self.models:
            raise InputError(f"The model {name!r} is not loaded; loaded: {', '.join(self.models)}")
        models = [self.models[name]] if name else list(self.models.values())
        routes = [(model, route) for model in models for route in model.routes]
        for model, route in routes:
            if [code.lower() for code in route.languages] == [source.lower(), target.lower()]:
                return model, route
        offered = ", ".join(dict.fromkeys("→".join(route.languages) for _, route in routes))
        raise InputError(f"The language pair {source!r} → {target!r} is not supported; available: {offered}")

    def _glossary(self, source: str, target: str, terms: Mapping[str, str] | Glossary | None) -> Glossary | None:
        """A request's terms, over the pair's own."""
        own = self._glossaries.get(f"{source}-{target}".lower())
        return terms if isinstance(terms, Glossary) else Glossary(terms, own) if terms else own


def _within(name: str, value: int, low: int, high: int) -> int:
    if not isinstance(value, int) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return value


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


def _close(models: dict[str, LoadedModel]) -> None:
    for model in models.values():
        model.engine.close()
