"""Files translated on Ray: the driver reads parts and keeps their results, then writes the files from those.

A part's result is named by a digest of its texts and of all that decides their translation. So the same command
resumes, and a changed file, model or setting never gets an old result.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow
import ray
from tqdm import tqdm

from tolka.catalogue import Catalogue
from tolka.cluster.actor import WARNINGS, TranslateBatch, share
from tolka.documents.files import Reading, stream_texts, translate_file
from tolka.documents.plain import write_bytes
from tolka.errors import EngineError, InputError
from tolka.text.detection import AUTO
from tolka.text.inline import Passage, plain
from tolka.translation import Translation
from tolka_models.store import Store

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
        store = Store(home)
        catalogue = Catalogue(store, model or store.installed())
        bundles = [leg.bundle for leg in catalogue.legs(source, target)] or [*catalogue.bundles.values()]
        self._bundles = {bundle.description.name: bundle for bundle in bundles}.values()
        self._cpus = options.pop("workers") or 1
        self._folder, self._languages, self._options = folder, (source, target), options
        self._identity = repr((version("tolka"), [bundle.manifest for bundle in bundles], source, target, options))

    def run(self, files: Sequence[tuple[Path, Path]], reading: Reading) -> Iterator[str]:
        """Translate each file into its output, and yield the warnings."""
        parts = (part for path, _ in files for part in _parts(stream_texts(path, self._languages[1], reading)))
        self._translate(part for part in parts if not self._path(part).exists())
        for path, output in files:
            with path.open("rb") as file:
                yield from translate_file(file, output, self._replayed, self._languages, reading)
        shutil.rmtree(self._folder, ignore_errors=True)  # Empty input makes none.

    def _translate(self, parts: Iterator[list[str]]) -> None:
        gpus, resources = int(self._options.get("device") == "cuda"), ray.cluster_resources()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        actors = int(resources.get("GPU", 0) if gpus else sum(node.get("CPU", 0) // self._cpus for node in nodes))
        if not actors:
            raise InputError(f"No node of the cluster has {'a GPU' if gpus else f'{self._cpus} CPUs'}")
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        models = [share(bundle) for bundle in self._bundles]
        with tqdm(unit=" lines", delay=1, disable=None) as bar:
            while window := list(islice(parts, WINDOW * actors)):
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
                    with write_bytes(self._path(part)) as write:
                        write(json.dumps(list(islice(rows, len(part)))).encode())
                    bar.update(len(part))

    def _rows(self, batch: Any) -> Iterable[tuple[str, list[str]]]:
        return zip(batch[f"text_{self._languages[1]}"].to_pylist(), batch[WARNINGS].to_pylist(), strict=True)

    def _replayed(self, passages: Iterable[Passage]) -> Iterator[tuple[Passage, Translation]]:
        for part in _parts(plain(passage.items) for passage in passages):
            for text, (translation, warnings) in zip(part, json.loads(self._path(part).read_bytes()), strict=True):
                yield Passage([text]), Translation(translation, warnings=tuple(warnings))

    def _path(self, part: list[str]) -> Path:
        return self._folder / hashlib.sha256(json.dumps([self._identity, part]).encode()).hexdigest()


def _batches(dataset: Any) -> Iterator[Any]:
    try:
        yield from dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
    except (ray.exceptions.RayError, ray.data.exceptions.SystemException) as error:
        cause = str(error).strip().splitlines()[-1]
        raise EngineError(f"The job failed on Ray; the same command resumes it. {cause}") from error


def _parts(texts: Iterable[str]) -> Iterator[list[str]]:
    part, characters = list[str](), 0
    for text in texts:
        part.append(text)
        characters += len(text)
        if len(part) == PART_TEXTS or characters >= PART_CHARACTERS:
            yield part
            part, characters = [], 0
    if part:
        yield part
