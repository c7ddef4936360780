"""Files translated on Ray: the driver reads parts and keeps their results, then writes the files from those.

A part's result is named by a digest of its texts and of all that decides their translation. So the same command
resumes, and a changed file, model or setting never gets an old result.
"""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from itertools import batched, chain, islice, tee
from pathlib import Path
from typing import Any

import pyarrow
import ray
from tqdm import tqdm

from tolka.cluster.actor import WARNINGS, TranslateBatch, share
from tolka.documents.files import SourceFile, WholeFile, read_file, write_file
from tolka.documents.options import FileOptions
from tolka.documents.plain import TextFile
from tolka.errors import EngineError, InputError
from tolka.pipeline.detection import AUTO
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka.registry.builder import Builder
from tolka.registry.catalogue import Catalogue
from tolka_models.files import atomic_file, digest

PART_TEXTS = 1000
PART_CHARACTERS = 200_000
WINDOW = 100  # Parts for each actor that are in Ray's object store at a time.


class RayJob:
    """`folder` keeps the finished parts. `options` are those of TranslateBatch, and `workers` is an actor's CPUs."""

    def __init__(
        self, folder: Path, source: str, target: str, model: Sequence[str], home: str | None, **options: Any
    ) -> None:
        if source.lower() == AUTO:
            raise InputError("On Ray, state the source language")
        catalogue = Catalogue(Builder(home), model)
        bundles = [catalogue.bundle(hop.model) for hop in catalogue.routes.hops(source, target)]
        bundles = bundles or [*catalogue.bundles.values()]
        self._bundles = {bundle.description.name: bundle for bundle in bundles}.values()
        self._cpus = options.pop("workers") or 1
        self._folder, self._languages, self._options = folder, (source, target), options
        self._identity = repr((version("tolka"), [bundle.version for bundle in bundles], source, target, options))

    def run(self, files: Sequence[tuple[Path, Path]], options: FileOptions) -> Iterator[str]:
        """Translate each file into its output, and yield the warnings."""
        self._translate(part for path, _ in files for part in self._unfinished(path, options))
        for path, output in files:
            with self._read(path, options) as file:
                for warning in write_file(file, self._replayed(file.passages()), output):
                    yield f"{path}: {warning}" if len(files) > 1 else warning
        shutil.rmtree(self._folder, ignore_errors=True)  # Empty input makes none.

    @contextmanager
    def _read(self, path: Path, options: FileOptions) -> Iterator[SourceFile]:
        with path.open("rb") as stream:
            if isinstance(file := read_file(stream, str(path), options, *self._languages), WholeFile):
                raise InputError(f"{path}: only text and tables can be split into parts")
            yield replace(file, wrapped=False) if isinstance(file, TextFile) else file

    def _unfinished(self, path: Path, options: FileOptions) -> Iterator[list[str]]:
        with self._read(path, options) as file:
            yield from (part for part in _parts(file.passages()) if not self._path(part).exists())

    def _translate(self, parts: Iterator[list[str]]) -> None:
        gpus, resources = int(self._options.get("device") in ("cuda", "webgpu")), ray.cluster_resources()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        actors = int(resources.get("GPU", 0) if gpus else sum(node.get("CPU", 0) // self._cpus for node in nodes))
        if not actors:
            raise InputError(f"No node of the cluster has {'a GPU' if gpus else f'{self._cpus} CPUs'}")
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        models = [share(bundle) for bundle in self._bundles]
        with tqdm(unit=" lines", delay=1, disable=None) as bar:
            for window in batched(parts, WINDOW * actors, strict=False):
                dataset = ray.data.from_arrow([pyarrow.table({"text": part}) for part in window]).map_batches(
                    TranslateBatch,
                    fn_constructor_args=(models, *self._languages),
                    fn_constructor_kwargs=self._options,
                    batch_size=None,
                    batch_format="pyarrow",
                    num_cpus=self._cpus,
                    num_gpus=gpus,
                    compute=ray.data.ActorPoolStrategy(size=min(actors, len(window)), max_tasks_in_flight_per_actor=2),
                )
                rows = chain.from_iterable(map(self._rows, _batches(dataset)))
                self._folder.mkdir(mode=0o700, exist_ok=True)
                for part in window:
                    with atomic_file(self._path(part)) as file:
                        file.write(json.dumps(list(islice(rows, len(part)))).encode())
                    bar.update(len(part))

    def _rows(self, batch: Any) -> Iterable[tuple[str, list[str]]]:
        return zip(batch[f"text_{self._languages[1]}"].to_pylist(), batch[WARNINGS].to_pylist(), strict=True)

    def _replayed(self, passages: Iterable[Passage]) -> Iterator[tuple[Passage, Translation]]:
        ours, theirs = tee(passages)
        results = chain.from_iterable(json.loads(self._path(part).read_bytes()) for part in _parts(ours))
        for passage, (translation, warnings) in zip(theirs, results, strict=True):
            yield passage, Translation(translation, warnings=tuple(warnings))

    def _path(self, part: list[str]) -> Path:
        return self._folder / digest(json.dumps([self._identity, part]))


def _batches(dataset: Any) -> Iterator[Any]:
    try:
        yield from dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
    except (ray.exceptions.RayError, ray.data.exceptions.SystemException) as error:
        cause = str(error).strip().splitlines()[-1]
        raise EngineError(f"The job failed on Ray; the same command resumes it. {cause}") from error


def _parts(passages: Iterable[Passage]) -> Iterator[list[str]]:
    part, characters = list[str](), 0
    for passage in passages:
        part.append(text := passage.written())
        characters += len(text)
        if len(part) == PART_TEXTS or characters >= PART_CHARACTERS:
            yield part
            part, characters = [], 0
    if part:
        yield part
