"""A Ray Data actor that holds a translator, and the way a model reaches it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
import ray

from tolka.documents.texts import cell_passage
from tolka.registry.builder import PathName
from tolka.translator import Translator
from tolka_models.bundle import Bundle
from tolka_models.store import Store

WARNINGS = "warnings"


@dataclass(frozen=True)
class SharedModel:
    """A bundle's files in Ray's object store."""

    name: str
    version: str
    files: Mapping[str, Any]

    def folder(self, store: Store) -> Path:
        """Its copy in this machine's store, which is fetched once."""
        return store.derive("shared", self.name, self.version, partial(_fetch, self.files))


def share(model: PathName | Bundle | None = None) -> SharedModel:
    """Make a model that the driver can open reach workers that have neither its disk nor the hub."""
    bundle = model if isinstance(model, Bundle) else Store().open(model)
    files = {path.name: ray.put(path.read_bytes()) for path in bundle.files()}
    return SharedModel(bundle.description.name, bundle.version, files)


def _fetch(files: Mapping[str, Any], folder: Path) -> None:
    for name, reference in files.items():
        (folder / name).write_bytes(ray.get(reference))


class TranslateBatch:
    """For `map_batches`, in any batch format. It adds the columns `<column>_<target>` and `warnings`.

    The translator has a worker for each of the actor's CPUs, and takes `options`.
    """

    def __init__(
        self,
        models: Sequence[SharedModel],
        source: str,
        target: str,
        column: str = "text",
        beam: int | None = None,
        format: str | None = "text",
        glossary: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        resources = ray.get_runtime_context().get_assigned_resources()
        if "GPU" not in resources and options.get("device", "auto") == "auto":
            options["device"] = "cpu"  # Ray lets an actor see GPUs that it was not given.
        options.setdefault("workers", None if "GPU" in resources else max(int(resources.get("CPU", 1)), 1))
        translator = Translator([model.folder(Store(options.get("home"))) for model in models], **options)
        self._submit = partial(translator.submit, source=source, target=target, beam=beam, glossary=glossary)
        self._format = format
        self._column, self._new_column = column, f"{column}_{target}"

    def __call__(self, batch: Any) -> Any:
        texts = pyarrow.array(batch[self._column], from_pandas=True).to_pylist()
        results = self._submit([cell_passage(text or "", self._format, "") for text in texts]).result()
        translations = [None if text is None else result.text for text, result in zip(texts, results, strict=True)]
        added = {
            self._new_column: pyarrow.array(translations, pyarrow.string()),
            WARNINGS: pyarrow.array([result.warnings for result in results], pyarrow.list_(pyarrow.string())),
        }
        return {name: batch[name] for name in getattr(batch, "column_names", batch)} | added
