"""The stored form of a model: a folder with a manifest, weights and a vocabulary."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from tolka_models.description import Description
from tolka_models.errors import DamagedError, describe
from tolka_models.files import digest, sha256
from tolka_models.pvq.expansion import dense_tables
from tolka_models.spec import TABLE_NAMES, Array, Record, Spec, Weights
from tolka_models.tokenizer import IDS, PIECES, TARGET_PIECES, Tokenizer, Vocabulary
from tolka_models.weights import SCALE, Storage, read_weights, write_weights

FORMAT_VERSION = 5  # Each version only adds to the last.
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"


class Origin(Record):
    """What an imported bundle was made of, and how. If any of it has changed, `tolka pull` makes the bundle anew."""

    revision: str
    importer: int
    fitted: bool = False  # Whether PVQ was fitted to it, or at least tried.
    compact: bool = False  # Whether residual PVQ was insisted on.
    checked: bool = False  # Whether its translations were tried.


class Manifest(Record):
    format_version: int
    model: Description
    origin: Origin | None = None
    sha256: dict[str, str]


@dataclass(frozen=True)
class Model:
    """A whole model in memory."""

    description: Description
    weights: Weights
    vocabulary: Vocabulary

    def __post_init__(self) -> None:
        self.description.spec.check(self.weights)

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.vocabulary, self.description.special_tokens)

    def output_table(self) -> Array:
        """[V, D], unscaled. A table of codes is expanded."""
        return dense_tables(self.description.spec, self.weights)[1]

    def output_bias(self) -> Array:
        """[V], zero for a model without one."""
        return self.weights.get("output_bias", np.zeros(self.description.spec.vocab_size, np.float32))

    def writable_words(self) -> Array:
        """The ids that a translation may hold."""
        size = self.description.spec.vocab_size
        return np.delete(np.arange(size), self.tokenizer().unwritable(size))

    def changed(self, spec: Spec, weights: Weights) -> Model:
        """With this spec, and those of `weights` that it calls for."""
        own = {name: weights[name] for name, _ in spec.shapes()}
        return Model(self.description.model_copy(update={"spec": spec}), own, self.vocabulary)

    def without_shortlist(self) -> Model:
        return self.changed(self.description.spec.without_shortlist(), self.weights)

    def dense(self) -> Model:
        """With no PVQ."""
        spec = self.description.spec
        embedding, output = dense_tables(spec, self.weights)
        return self.changed(
            spec.changed(pvq=None), {**self.weights, "embedding.weight": embedding, "output.weight": output}
        )

    def write(self, folder: Path, storage: Storage = "float32", origin: Origin | None = None) -> None:
        """Fill `folder` with this model's bundle. Use it through `make_once`."""
        write_weights(folder / WEIGHTS, self.weights, storage)
        for name, data in self.vocabulary.items():
            (folder / name).write_bytes(data)
        digests = {name: sha256(folder / name) for name in (WEIGHTS, *self.vocabulary)}
        manifest = Manifest(format_version=FORMAT_VERSION, model=self.description, origin=origin, sha256=digests)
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
            raise DamagedError(f"Cannot read {folder / MANIFEST}: {describe(error)}") from error
        self.description, self.origin = self.manifest.model, self.manifest.origin
        self.version = digest(self.manifest.model_dump_json())
        self._vocabulary_files = [PIECES, *(name for name in (TARGET_PIECES, IDS) if name in self.manifest.sha256)]

    def check(self) -> None:
        """Find what damage shows without reading the weights."""
        self.vocabulary()
        try:
            safe_open(self._file(WEIGHTS), "numpy")
        except (OSError, SafetensorError) as error:
            raise DamagedError(f"{self.folder / WEIGHTS} is damaged: {error}") from error

    def verify(self) -> None:
        for name in (WEIGHTS, *self._vocabulary_files):
            self._verified(name)

    def graph_version(self) -> str:
        """It changes with the bundle, and with the code that builds graphs."""
        return digest(self.version + _package_version())

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.vocabulary(), self.description.special_tokens)

    def load(self) -> Model:
        return Model(self.description, read_weights(self._verified(WEIGHTS)), self.vocabulary())

    def files(self) -> list[Path]:
        return [self._file(name) for name in (MANIFEST, WEIGHTS, *self._vocabulary_files)]

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files())

    def embedding_size(self) -> int:
        """Stored bytes of the embedding, output and PVQ tables."""
        header = self._header()
        tables = [name for name in header if name.startswith(TABLE_NAMES)]
        return sum(end - start for start, end in (header[name]["data_offsets"] for name in tables))

    def storage(self) -> Storage:
        return (
            "int8"
            if any(name.startswith("encoder.") and name.endswith(SCALE) for name in self._header())
            else "float32"
        )

    def vocabulary(self) -> Vocabulary:
        return {name: self._verified(name).read_bytes() for name in self._vocabulary_files}

    def _header(self) -> Any:
        with self._file(WEIGHTS).open("rb") as file:
            return json.loads(file.read(int.from_bytes(file.read(8), "little")))

    def _file(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise DamagedError(f"The bundle {self.folder} lacks {name}")
        return self.folder / name

    def _verified(self, name: str) -> Path:
        path = self._file(name)
        if sha256(path) != self.manifest.sha256.get(name):
            raise DamagedError(f"{path} is damaged: its SHA-256 differs from the manifest's")
        return path


@cache
def _package_version() -> str:
    import onnxruntime  # Which optimises the graphs.

    return str(onnxruntime.__version__) + "".join(map(sha256, sorted(Path(__file__).parent.rglob("*.py"))))
