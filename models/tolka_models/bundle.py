"""The stored form of a model: a folder with a manifest, weights and a vocabulary."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, PositiveFloat

from tolka_models.errors import ModelError, describe
from tolka_models.files import sha256
from tolka_models.positions import MAX_POSITIONS
from tolka_models.spec import MAX_BEAM, TABLE_NAMES, Record, Spec, Weights
from tolka_models.tokenizer import Pair, SpecialTokens, Tokenizer
from tolka_models.weights import Storage, read_weights, write_weights

FORMAT_VERSION = 2  # Each version only adds to the last, so all are read alike.
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
VOCABULARY = "vocabulary.spm"


class SearchDefaults(Record):
    """How a model is best searched. docs/architecture.md explains each setting."""

    beam: int = Field(4, ge=1, le=MAX_BEAM)
    length_penalty: float = Field(1.0, ge=0)
    margin: PositiveFloat | None = 1.5
    length_ratio: float = Field(3.0, gt=0, le=3.5)
    length_extra: int = Field(16, ge=1, le=128)
    max_source_tokens: int = Field(96, ge=16, le=256)

    def length_limit(self, source_tokens: int) -> int:
        return min(int(self.length_ratio * source_tokens) + self.length_extra, MAX_POSITIONS)


class Description(Record):
    """All that a model is, besides its weights and vocabulary."""

    name: str = Field(min_length=1)
    pairs: tuple[Pair, ...] = Field(min_length=1)
    spec: Spec
    special_tokens: SpecialTokens
    search: SearchDefaults = SearchDefaults()


class Manifest(Record):
    format_version: int
    model: Description
    sha256: dict[str, str]


@dataclass(frozen=True)
class Model:
    """A whole model in memory."""

    description: Description
    weights: Weights
    vocabulary: bytes

    def __post_init__(self) -> None:
        self.description.spec.check(self.weights)

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.vocabulary, self.description.special_tokens)

    def write(self, folder: Path, storage: Storage = "float32") -> None:
        """Fill `folder` with this model's bundle. Use it through `make_once`."""
        write_weights(folder / WEIGHTS, self.weights, storage)
        (folder / VOCABULARY).write_bytes(self.vocabulary)
        digests = {name: sha256(folder / name) for name in (WEIGHTS, VOCABULARY)}
        manifest = Manifest(format_version=FORMAT_VERSION, model=self.description, sha256=digests)
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


class Bundle:
    """A bundle on disk. Each file is checked against the manifest when it is read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            fields = json.loads((folder / MANIFEST).read_bytes())
            if isinstance(fields, dict) and fields.get("format_version") not in range(1, FORMAT_VERSION + 1):
                raise ValueError(
                    f"it has format version {fields.get('format_version')}, "
                    f"and this release of Tolka reads versions 1 to {FORMAT_VERSION}"
                )
            self.manifest = Manifest.model_validate(fields)
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot read {folder / MANIFEST}: {describe(error)}") from error
        self.description = self.manifest.model

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._verified(VOCABULARY).read_bytes(), self.description.special_tokens)

    def load(self) -> Model:
        weights = read_weights(self._verified(WEIGHTS))
        return Model(self.description, weights, self._verified(VOCABULARY).read_bytes())

    def size(self) -> int:
        return sum(self._file(name).stat().st_size for name in (MANIFEST, WEIGHTS, VOCABULARY))

    def embedding_size(self) -> int:
        """Stored bytes of the embedding, output and PVQ tables."""
        with self._file(WEIGHTS).open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        tables = [name for name in header if name.startswith(TABLE_NAMES)]
        return sum(end - start for start, end in (header[name]["data_offsets"] for name in tables))

    def _file(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise ModelError(f"The bundle {self.folder} lacks {name}")
        return self.folder / name

    def _verified(self, name: str) -> Path:
        path = self._file(name)
        if sha256(path) != self.manifest.sha256.get(name):
            raise ModelError(f"{path} is damaged: its SHA-256 differs from the manifest's")
        return path
