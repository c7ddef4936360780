"""Transformers checkpoints → Model. An importer only maps names and settings onto the spec."""

import json
from pathlib import Path

from tolka_models.bundle import Model
from tolka_models.errors import ModelError, describe
from tolka_models.importers.t5 import import_t5
from tolka_models.spec import Array
from tolka_models.weights import read_weights

CONFIG = "config.json"
FILES = [CONFIG, "model*.safetensors", "spiece.model", "tokenizer.json"]
IMPORTERS = {"t5": import_t5}


def import_model(folder: Path, name: str) -> Model:
    """Read a checkpoint folder. No code in it is ever run."""
    try:
        config = dict(json.loads((folder / CONFIG).read_bytes()))
        kind = config.get("model_type")
        if kind not in IMPORTERS:
            raise ValueError(f"its architecture is {kind!r}, and Tolka imports {', '.join(IMPORTERS)}")
        tensors: dict[str, Array] = {}
        for path in sorted(folder.glob("model*.safetensors")):
            tensors |= read_weights(path)
        if not tensors:
            raise ValueError("it has no model.safetensors")
        return IMPORTERS[kind](name, folder, config, tensors)
    except KeyError as error:
        raise ModelError(f"Cannot import {name}: its settings lack {error}") from error
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"Cannot import {name}: {describe(error)}") from error
