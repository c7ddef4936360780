"""Our own weights for a hub model, stored without those that it has already."""

import hashlib
from pathlib import Path

import numpy as np

from tolka_models.bundle import Model
from tolka_models.description import Description
from tolka_models.errors import ModelError
from tolka_models.spec import Record, Weights
from tolka_models.weights import Storage, read_weights, write_weights

RECORD = "overlay.json"
TABLES = "tables.safetensors"


class Overlay(Record):
    base: str
    base_sha256: str
    model: Description


def fingerprint(model: Model) -> str:
    """SHA-256 of a model's vocabulary and weight values, whatever files they came in."""
    digest = hashlib.sha256(b"".join(model.vocabulary[name] for name in sorted(model.vocabulary)))
    for name in sorted(model.weights):
        digest.update(name.encode() + model.weights[name].tobytes())
    return digest.hexdigest()


def shares_encoder(model: Model, base: Model) -> bool:
    return not any(name.startswith("encoder.") for name in _own(model, base))


def _own(model: Model, base: Model) -> Weights:
    return {
        name: array for name, array in model.weights.items() if not np.array_equal(array, base.weights.get(name, ()))
    }


def write_overlay(folder: Path, model: Model, base: Model, storage: Storage = "float32") -> None:
    """Store the weights that `model` adds to `base` or changes."""
    write_weights(folder / TABLES, _own(model, base), storage)
    overlay = Overlay(base=base.description.name, base_sha256=fingerprint(base), model=model.description)
    (folder / RECORD).write_text(overlay.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_overlay(folder: Path) -> Overlay:
    return Overlay.model_validate_json((folder / RECORD).read_bytes())


def apply_overlay(folder: Path, base: Model) -> Model:
    overlay = read_overlay(folder)
    if fingerprint(base) != overlay.base_sha256:
        raise ModelError(
            f"The downloaded {overlay.base} is not the one that {overlay.model.name} was fitted to. "
            "Delete it from the Hugging Face cache and try again."
        )
    description = overlay.model.model_copy(update={"licence": base.description.licence})
    weights = {**base.weights, **read_weights(folder / TABLES)}
    return Model(description, {name: weights[name] for name, _ in description.spec.shapes()}, base.vocabulary)
