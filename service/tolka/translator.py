"""The one entry that the command line, HTTP and Python callers share."""

import os
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Self, get_args

import joblib

from tolka.engine.graphs import Graphs, choose_device
from tolka.engine.pool import Engine
from tolka.engine.scheduler import Results, Room
from tolka.errors import InputError
from tolka.settings import BATCH_ROWS, CACHE_TOKENS
from tolka.translation import Draft, Translation
from tolka_models.bundle import Bundle
from tolka_models.graph import graphs_for
from tolka_models.graph.plan import Precision
from tolka_models.spec import MAX_BEAM
from tolka_models.store import ALIASES, DEFAULT_MODEL, Store
from tolka_models.tokenizer import Pair, Tokenizer

ModelName = str | os.PathLike[str]


@dataclass(frozen=True)
class LoadedModel:
    bundle: Bundle
    tokenizer: Tokenizer
    engine: Engine


@dataclass(frozen=True)
class Pending:
    """Submitted texts. `future` ends when they are decoded, and cancelling it drops their work."""

    future: Future[Results]
    drafts: Sequence[Draft]

    def result(self) -> list[Translation]:
        try:
            results = iter(self.future.result())
        finally:
            self.future.cancel()  # An interrupted caller wants no more.
        return [draft.complete(results) for draft in self.drafts]


class Translator:
    """Loaded models and their workers. Calls from many threads are batched together.

    `model` is a built-in name, a bundle folder, a Transformers folder or a hub name, or a list of them.
    docs/usage.md describes the other settings.
    """

    def __init__(
        self,
        model: ModelName | Sequence[ModelName] | None = None,
        workers: int | None = None,
        *,
        device: str = "auto",
        precision: Precision | None = None,
        home: ModelName | None = None,
        batch_rows: int = BATCH_ROWS,
        cache_tokens: int = CACHE_TOKENS,
        max_queue: int | None = None,
    ) -> None:
        sizes = {"workers": workers, "batch_rows": batch_rows, "cache_tokens": cache_tokens, "max_queue": max_queue}
        for setting, size in sizes.items():
            if size is not None and size < 1:
                raise InputError(f"{setting} must be at least 1, not {size}")
        if precision not in (None, *get_args(Precision)):
            raise InputError(f"Unknown precision {precision!r}: choose int8 or float32")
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
            self.models[description.name] = LoadedModel(bundle, tokenizer, engine)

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
        alternatives: int = 0,
        model: str | None = None,
    ) -> list[Translation]:
        """One translation for each text. A text may hold any number of lines and sentences."""
        return self.submit(texts, source, target, beam, alternatives=alternatives, model=model).result()

    def submit(
        self,
        texts: Sequence[str],
        source: str,
        target: str,
        beam: int | None = None,
        *,
        alternatives: int = 0,
        model: str | None = None,
    ) -> Pending:
        """Like `translate`, but returns as soon as the texts are queued."""
        loaded, pair = self._route(source, target, model)
        search = loaded.bundle.description.search
        if beam is not None:
            search = search.model_copy(update={"beam": _within("beam", beam, 1, MAX_BEAM)})
        n_best = 1 + _within("alternatives", alternatives, 0, MAX_BEAM - 1)
        if isinstance(texts, str):
            raise InputError("texts must be a list of strings, not one string")
        drafts = [Draft(_checked(text), pair, loaded.tokenizer, search, n_best) for text in texts]
        return Pending(loaded.engine.submit([task for draft in drafts for task in draft.tasks]), drafts)

    def close(self) -> None:
        """End the workers. This also happens when the translator is no longer referenced."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _route(self, source: str, target: str, name: str | None) -> tuple[LoadedModel, Pair]:
        """The named model, or else the first that has the pair."""
        name = name and ALIASES.get(name, name)
        if name and name not in self.models:
            raise InputError(f"The model {name!r} is not loaded; loaded: {', '.join(self.models)}")
        models = [self.models[name]] if name else list(self.models.values())
        routes = [(model, pair) for model in models for pair in model.bundle.description.pairs]
        for model, pair in routes:
            if (pair.source.lower(), pair.target.lower()) == (source.lower(), target.lower()):
                return model, pair
        offered = ", ".join(dict.fromkeys(f"{pair.source}→{pair.target}" for _, pair in routes))
        raise InputError(f"The language pair {source!r} → {target!r} is not supported; available: {offered}")


def _within(name: str, value: int, low: int, high: int) -> int:
    if not isinstance(value, int) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return value


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"Each text must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"A text is not valid Unicode: character {error.start + 1} is a lone surrogate") from None
    return text


def _close(models: dict[str, LoadedModel]) -> None:
    for model in models.values():
        model.engine.close()
