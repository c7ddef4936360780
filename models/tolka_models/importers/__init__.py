"""Transformers checkpoints → Model. An importer only maps names and settings onto the spec."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tolka_models.bundle import Model
from tolka_models.errors import DownloadError, ModelError, describe
from tolka_models.importers.checkpoint import CONFIG, PICKLES, SAFETENSORS, SMALL_FILES, Checkpoint, require_torch
from tolka_models.importers.m2m import import_m2m
from tolka_models.importers.marian import import_marian
from tolka_models.importers.t5 import import_t5

IMPORTERS = {"marian": import_marian, "m2m_100": import_m2m, "t5": import_t5}
REVISIONS = {"google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"}

log = logging.getLogger("tolka")


def import_model(folder: Path, name: str) -> Model:
    with _named(name):
        checkpoint = Checkpoint(folder, name)
        model = _importer(checkpoint)(checkpoint)
        licence = ", ".join(checkpoint.listed("license"))
    return Model(model.description.model_copy(update={"licence": licence}), model.weights, model.vocabulary)


def download_model(name: str) -> Model:
    """Weights are fetched last, once it is known that they can be used."""
    from huggingface_hub import snapshot_download  # Slow to import, and needed once.

    def fetch(*patterns: str) -> Path:
        try:
            return Path(snapshot_download(name, revision=REVISIONS.get(name), allow_patterns=list(patterns)))
        except Exception as error:  # The hub client's failures share no narrower base.
            raise DownloadError(f"Cannot download {name} from the Hugging Face hub: {describe(error)}") from error

    with _named(name):
        checkpoint = Checkpoint(fetch(CONFIG, "README.md"), name)
        _importer(checkpoint)
        log.info("Downloading %s (licence: %s)", name, ", ".join(checkpoint.listed("license")) or "not stated")
        folder = fetch(*SMALL_FILES, SAFETENSORS)
        if not any(folder.glob(SAFETENSORS)):
            require_torch()
            folder = fetch(*SMALL_FILES, PICKLES)
    return import_model(folder, name)


def _importer(checkpoint: Checkpoint) -> Callable[[Checkpoint], Model]:
    if (kind := checkpoint.config.get("model_type")) not in IMPORTERS:
        raise ValueError(f"its architecture is {kind!r}, and Tolka imports {', '.join(IMPORTERS)}")
    return IMPORTERS[kind]


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ModelError(f"Cannot import {name}: it lacks {error}") from error
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"Cannot import {name}: {describe(error)}") from error
