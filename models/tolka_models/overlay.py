"""Our own tables for a hub model, stored without that model's weights."""

import hashlib
from pathlib import Path

from tolka_models.bundle import Description, Model
from tolka_models.errors import ModelError
from tolka_models.spec import Record
from tolka_models.weights import read_weights, write_weights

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


def write_overlay(folder: Path, model: Model, base: Model) -> None:
    """Store the weights that `model` adds to `base`."""
    added = {name: array for name, array in model.weights.items() if name not in base.weights}
    write_weights(folder / TABLES, added)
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
    return Model(description, {**base.weights, **read_weights(folder / TABLES)}, base.vocabulary)
