"""Published files → Model. An importer only maps names and settings onto the spec."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tolka_models.bundle import Model
from tolka_models.errors import ModelError, describe
from tolka_models.importers.checkpoint import Checkpoint
from tolka_models.importers.m2m import import_m2m
from tolka_models.importers.marian import import_marian
from tolka_models.importers.t5 import import_t5
from tolka_models.importers.vocabulary import check_coverage

IMPORTER_VERSION = 1  # Raise it when an importer's result changes. `tolka pull` then renews what users have.
IMPORTERS = {"marian": import_marian, "m2m_100": import_m2m, "t5": import_t5}


def import_model(folder: Path, name: str) -> Model:
    """From a Transformers checkpoint."""
    with naming(name):
        checkpoint = Checkpoint(folder, name)
        check_architecture(checkpoint)
        model = IMPORTERS[checkpoint.config["model_type"]](checkpoint)
        check_coverage(model)
        licence = ", ".join(checkpoint.listed("license"))
    return replace(model, description=model.description.model_copy(update={"licence": licence}))


def check_architecture(checkpoint: Checkpoint) -> None:
    if (kind := checkpoint.config.get("model_type")) not in IMPORTERS:
        raise ValueError(f"its architecture is {kind!r}, and Tolka imports {', '.join(IMPORTERS)}")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turns what goes wrong in reading a model's files into an error that names the model."""
    try:
        yield
    except KeyError as error:
        raise ModelError(f"Cannot import {name}: it lacks {error}") from error
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"Cannot import {name}: {describe(error)}") from error
