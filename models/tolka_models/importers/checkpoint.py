"""The files of a Transformers checkpoint. No code in one is ever run."""

import json
import logging
import pickle
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tolka_models.description import SearchDefaults
from tolka_models.spec import MAX_BEAM, Array, Spec
from tolka_models.tokenizer import SpecialTokens
from tolka_models.weights import read_weights

CONFIG = "config.json"
SAFETENSORS = "model*.safetensors"
PICKLES = "pytorch_model*.bin"
SMALL_FILES = [
    *("*config.json", "README.md", "tokenizer.json", "*vocab.json"),
    *("source.spm", "target.spm", "spiece.model", "sentencepiece.bpe.model"),
]

ACTIVATIONS = {"gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "silu": "swish"}

log = logging.getLogger("tolka")


class Checkpoint:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name
        self.config = self.settings(CONFIG)
        self.generation = self.config | self.optional_settings("generation_config.json")

    def settings(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / file).read_bytes()))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{file} is no JSON object ({error})") from None

    def optional_settings(self, file: str) -> dict[str, Any]:
        return self.settings(file) if (self.folder / file).exists() else {}

    @cached_property
    def readme(self) -> str:
        path = self.folder / "README.md"
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""

    @cached_property
    def card(self) -> dict[str, Any]:
        """The model card's front matter."""
        import yaml

        try:
            # With the base loader every value is a string, and `no` is Norwegian.
            front = (match := re.match(r"(?s)\s*---\n(.*?)\n---", self.readme)) and yaml.load(match[1], yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(f"the front matter of README.md is not valid ({error})") from None
        return front if isinstance(front, dict) else {}

    def listed(self, key: str) -> list[str]:
        """An entry of the model card, which may be one value or several."""
        value = self.card.get(key, [])
        return [str(each) for each in (value if isinstance(value, list) else [value])]

    def tensors(self, renames: Iterable[tuple[str, str]]) -> dict[str, Array]:
        """All weights, each name rewritten by every pattern in turn."""
        import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 of many checkpoints, and is slow to import)

        paths = sorted(self.folder.glob(SAFETENSORS)) or sorted(self.folder.glob(PICKLES))
        if not paths:
            raise ValueError("it has no model.safetensors or pytorch_model.bin")
        tensors = {}
        for path in paths:
            for name, tensor in (read_weights if path.suffix == ".safetensors" else _unpickled)(path).items():
                for pattern, replacement in renames:
                    name = re.sub(pattern, replacement, name)
                tensors[name] = tensor
        return tensors

    def special_tokens(self, start: int, end: int) -> SpecialTokens:
        """`start` and `end` stand in for settings that are missing."""
        settings = _given(self.generation)
        ends = settings.get("eos_token_id", end)
        banned = [words[0] for words in settings.get("bad_words_ids", []) if len(words) == 1]
        return SpecialTokens(
            start=settings.get("decoder_start_token_id", start),
            end=ends[0] if isinstance(ends, list) else ends,
            banned=(*banned, *settings.get("suppress_tokens", [])),
        )

    def search(self, family: SearchDefaults, overrides: Mapping[str, Any] | None = None) -> SearchDefaults:
        """Its family's defaults, with its own beam, length penalty and `max_length`."""
        settings = _given({**self.generation, **(overrides or {})})
        neutral = {"repetition_penalty": 1, "no_repeat_ngram_size": 0, "do_sample": False}
        if ignored := [key for key, value in neutral.items() if settings.get(key, value) != value]:
            log.warning("%s asks for %s; Tolka searches plainly and repairs loops", self.name, ", ".join(ignored))
        beam = min(settings.get("num_beams", family.beam), MAX_BEAM)
        longest = max(settings.get("max_length", 0), family.max_target_tokens)
        own = {"beam": beam, "length_penalty": settings.get("length_penalty", 1.0), "max_target_tokens": longest}
        return SearchDefaults.model_validate(dict(family) | own)


def wanted(tensors: Mapping[str, Array], spec: Spec) -> dict[str, Array]:
    return {name: tensors[name] for name, _ in spec.shapes() if name in tensors}


def require_torch() -> None:
    if not find_spec("torch"):
        raise ValueError(
            "its weights are in pytorch_model.bin, which only PyTorch reads. Install the convert extra "
            "(pip install '.[convert]'), or with Docker use: docker compose run --rm pull MODEL"
        )


def _unpickled(path: Path) -> dict[str, Array]:
    require_torch()
    import torch

    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        return {name: tensor.detach().float().numpy() for name, tensor in tensors.items()}
    except (AttributeError, EOFError, IndexError, KeyError, RuntimeError, pickle.UnpicklingError) as error:
        raise ValueError(f"{path.name} is damaged, or holds more than tensors") from error


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
