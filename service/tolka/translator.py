"""The one entry that the command line, HTTP and Python callers share. It only delegates."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from tolka.documents.files import read_file, write_file
from tolka.documents.options import FileOptions
from tolka.documents.texts import read_texts
from tolka.engine.devices import choose_device
from tolka.memories import are_large
from tolka.pipeline.detection import Detection
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.loop import Pending
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import DecodedText, Request, Translation
from tolka.pipeline.streams import translate_stream
from tolka.processes.group import ProcessGroup
from tolka.processes.runtime import Setup, Status
from tolka.registry.builder import Builder, PathName
from tolka.registry.loaded import LoadedModel
from tolka.registry.offers import offers_for
from tolka.registry.settings import RunSettings
from tolka_models.description import SearchDefaults
from tolka_models.languages import language_pairs


class Options(TypedDict, total=False):
    """A request's further settings."""

    alternatives: int
    model: str | None
    glossary: Mapping[str, str] | Glossary | None
    client: str
    usual: str | None
    by_sentence: bool


class Translator:
    """Models and their workers. Calls from many threads are batched together.

    `model` is a built-in name, a language pair, a folder or a hub name, or a list of them; by default all that are
    installed. docs/usage.md describes the other settings; `settings` are those of RunSettings. One that is
    `serving` lives long, and so spares memory.
    """

    def __init__(
        self,
        model: PathName | Sequence[PathName] | None = None,
        workers: int | None = None,
        *,
        processes: int | None = 1,
        device: str = "auto",
        home: PathName | None = None,
        languages: str | Sequence[str] = (),
        model_index: str | None = None,
        glossaries: Mapping[str, Mapping[str, str]] | None = None,
        memory: PathName | Sequence[PathName] = (),
        repair: bool = True,
        serving: bool = False,
        **settings: Any,
    ) -> None:
        run, builder = RunSettings(choose_device(device), workers=workers, **settings), Builder(home, serving)
        processes = 1 if processes is None and are_large(_listed(memory)) else processes
        shares, offers = run.in_processes(processes, serving), offers_for(languages, model_index, builder)
        setup = Setup(builder, _listed(model or []), offers, glossaries or {}, _listed(memory), repair)
        self._group = ProcessGroup(setup, shares)
        self._close: Callable[[], object] = weakref.finalize(self, self._group.close)
        self.device, self.catalogue = run.device, self._group.local.catalogue
        self._pipeline, self._loop = self._group.local.pipeline, self._group.local.loop
        if processes or serving:  # Otherwise they start once there has been much work.
            self._loop.submit(self._group.start()).result()

    @property
    def models(self) -> dict[str, LoadedModel]:
        """Those in this process's memory now."""
        return self._group.local.models.loaded

    def status(self) -> Future[Status]:
        """Of all its processes together."""
        return self._loop.submit(self._group.status())

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Every (source, target) that can be translated, directly or through English."""
        return language_pairs(self.catalogue.routes.targets())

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
    ) -> Pending[list[Translation]]:
        """Like `translate`, but returns at once."""
        request, passages = self._request(source, target, beam, **options), read_texts(texts, format, source, target)
        return self._submit(passages, request)

    def detect(self, texts: Sequence[str], target: str | None = None) -> list[Detection]:
        """The likeliest languages of all `texts` together, best first."""
        return self._pipeline.detect(texts, target)

    def stream(
        self,
        passages: Iterable[Passage],
        source: str,
        target: str,
        beam: int | None = None,
        stop: Future[None] | None = None,
        progress: Callable[[float], object] | None = None,
        **options: Unpack[Options],
    ) -> Iterator[tuple[Passage, Translation]]:
        """The passages of one file, each with its translation, as they become ready."""
        request = self._request(source, target, beam, progress=progress, **options)
        return translate_stream(passages, request, self.detect, self._submit, lambda: len(self._group.working), stop)

    def translate_file(
        self,
        path: PathName,
        output: PathName,
        source: str,
        target: str,
        beam: int | None = None,
        *,
        format: str | None = None,
        encoding: str | None = None,
        column: str | Sequence[str] | None = None,
        progress: bool = False,
        **options: Unpack[Options],
    ) -> list[str]:
        """Returns the warnings."""
        columns = (column,) if isinstance(column, str) else tuple(column or ())
        with Path(path).open("rb") as file:
            document = read_file(file, os.fspath(path), FileOptions(format, encoding, columns), source, target)
            translations = self.stream(document.passages(), source, target, beam, **options)
            return list(write_file(document, translations, Path(output), progress))

    def decode(
        self,
        texts: Sequence[str],
        source: str,
        target: str,
        search: SearchDefaults,
        choices: int = 0,
        verbatim: bool = False,
    ) -> list[DecodedText]:
        """For training: each text's hypotheses, with no repairs, and with so many `choices` at each step.

        A `verbatim` text goes to the model as it is, neither masked nor split, and is not checked.
        """
        return self._loop.submit(
            self._pipeline.decode(texts, Request(source, target), search, choices, verbatim)
        ).result()

    def close(self) -> None:
        """End the workers. This also happens when the translator is no longer referenced."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _request(
        self,
        source: str,
        target: str,
        beam: int | None,
        glossary: Mapping[str, str] | Glossary | None = None,
        **options: Any,
    ) -> Request:
        terms = glossary if isinstance(glossary, Glossary) else Glossary(glossary) if glossary else None
        request = Request(source, target, beam, glossary=terms, **options)
        self._pipeline.check(request)
        return request

    def _submit(self, passages: Sequence[Passage], request: Request) -> Pending[list[Translation]]:
        return Pending(self._loop.submit(self._group.translate(passages, request)), self)


def _listed(names: PathName | Sequence[PathName]) -> Sequence[PathName]:
    return [names] if isinstance(names, str | os.PathLike) else names
