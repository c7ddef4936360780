"""Mozilla's index of Firefox's models, or a mirror of it."""

import hashlib
import io
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urljoin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from tolka_models.bundle import Model
from tolka_models.errors import DamagedError, DownloadError, describe
from tolka_models.files import digest
from tolka_models.importers import naming
from tolka_models.importers.firefox import LICENCE, import_firefox
from tolka_models.languages import closest, standard_code
from tolka_models.sources import MAX_FILE_BYTES, Source, unzipped
from tolka_models.sources.retries import with_retries
from tolka_models.tokenizer import Pair

MOZILLA = "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data/db/models.json"
PREFIX = "firefox-"
ARCHITECTURES = ("tiny", "base-memory", "base")  # The weakest first.
SCORES = {"comet22": "COMET", "bleu": "BLEU", "spbleu": "spBLEU", "chrf": "chrF", "chrfpp": "chrF++"}
TIMEOUT = 30  # Seconds of silence.

log = logging.getLogger("tolka")


class _Fields(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel)


class _File(_Fields):
    path: str


class _ModelFile(_File):
    uncompressed_hash: str


class _Files(_Fields):
    model: _ModelFile
    vocab: _File | None = None
    src_vocab: _File | None = None
    trg_vocab: _File | None = None


class _Entry(_Fields):
    architecture: str = ""
    release_status: str = Field(pattern="^Release")
    source_language: str = Field(pattern=r"^[\w-]{2,16}$")
    target_language: str = Field(pattern=r"^[\w-]{2,16}$")
    files: _Files
    metrics: dict[str, Any] | None = None


class _Index(_Fields):
    base_url: str
    models: dict[str, list[Any]]


@dataclass(frozen=True)
class IndexedModel:
    """A released model in the index."""

    entry: _Entry
    base_url: str

    @property
    def pair(self) -> tuple[str, str]:
        return standard_code(self.entry.source_language), standard_code(self.entry.target_language)

    @property
    def scores(self) -> dict[str, float]:
        """As published, on FLORES."""
        scores = (self.entry.metrics or {}).get("flores200-plus") or {}
        return {label: scores[key] for key, label in SCORES.items() if isinstance(scores.get(key), int | float)}

    def source(self) -> Source:
        scores = ", ".join(f"{label} {score:.4g}" for label, score in self.scores.items()) or "none"
        note = f"Published scores on FLORES ({self.entry.architecture}): {scores}"
        return Source(model_name(*self.pair), digest(self.entry.files.model_dump_json()), self._load, "int8", note)

    def _load(self) -> Model:
        files, name, (source, target) = self.entry.files, model_name(*self.pair), self.pair
        log.info("Downloading %s (licence: %s)", name, LICENCE)
        with naming(name):
            vocabularies = [files.src_vocab or files.vocab, files.trg_vocab or files.vocab]
            if not (paths := [file.path for file in vocabularies if file])[1:]:
                raise ValueError("the index names no vocabulary for it")
            pieces = {path: self._file(path) for path in dict.fromkeys(paths)}
            if (
                hashlib.sha256(data := self._file(files.model.path)).hexdigest()
                != files.model.uncompressed_hash.lower()
            ):
                raise DamagedError(f"The download of {name} is damaged: its SHA-256 differs from the index's")
            return import_firefox(name, Pair(source=source, target=target), data, *(pieces[path] for path in paths))

    def _file(self, path: str) -> bytes:
        return unzipped(_download(self.base_url + path.lstrip("/"), progress=True), path.rpartition("/")[2])


def model_name(source: str, target: str) -> str:
    return f"{PREFIX}{standard_code(source)}-{standard_code(target)}"


def read_index(url: str | None = None) -> list[IndexedModel]:
    """The best released model of each pair. A mirror's `baseUrl` may be relative to the index."""
    url = url or os.environ.get("TOLKA_MODEL_INDEX") or MOZILLA
    try:
        index = _Index.model_validate_json(_download(url))
    except ValidationError as error:
        raise DownloadError(f"{url} is not an index of models: {describe(error)}") from None
    pairs: dict[tuple[str, str], list[IndexedModel]] = {}
    for entry in (entry for entries in index.models.values() for entry in entries):
        with suppress(ValidationError):  # It is not released, or is of a kind that we do not know.
            model = IndexedModel(_Entry.model_validate(entry), urljoin(url, index.base_url or ".").rstrip("/") + "/")
            pairs.setdefault(model.pair, []).append(model)
    return [*map(_best, pairs.values())]


def find_pair(models: Sequence[IndexedModel], source: str, target: str) -> IndexedModel | None:
    own = closest(source, [model.pair[0] for model in models])
    by_target = {model.pair[1]: model for model in models if model.pair[0] == own}
    return by_target.get(closest(target, by_target) or "")


def _best(models: Sequence[IndexedModel]) -> IndexedModel:
    """By the first score that all have, or else by size."""
    common = [label for label in SCORES.values() if all(label in model.scores for model in models)]

    def rank(model: IndexedModel) -> tuple[float, ...]:
        architecture = model.entry.architecture
        size = ARCHITECTURES.index(architecture) if architecture in ARCHITECTURES else -1
        return *(model.scores[label] for label in common), size

    return max(models, key=rank)


def _download(url: str, progress: bool = False) -> bytes:
    import httpx2  # Slow to import, and seldom needed.

    try:
        return with_retries(partial(_get, url, progress))
    except httpx2.HTTPStatusError as error:
        raise DownloadError(f"Cannot download {url}: the server answered {error.response.status_code}") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DownloadError(f"Cannot download {url}: {describe(error) or type(error).__name__}") from error


def _get(url: str, progress: bool) -> bytes:
    import httpx2
    from tqdm import tqdm

    data = io.BytesIO()
    with httpx2.stream("GET", url, follow_redirects=True, timeout=TIMEOUT) as response:
        total = int(response.raise_for_status().headers.get("content-length", 0)) or None
        name, disable = url.rpartition("/")[2], None if progress else True
        with tqdm(desc=name, total=total, unit="B", unit_scale=True, leave=False, disable=disable) as bar:
            for chunk in response.iter_bytes():
                bar.update(data.write(chunk))
                if data.tell() > MAX_FILE_BYTES:
                    raise DownloadError(f"{url} has more than {MAX_FILE_BYTES} bytes")
    return data.getvalue()
