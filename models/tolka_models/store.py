"""The model store: from a model's name to its bundle, downloading and converting once."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from tolka_models.bundle import MANIFEST, Bundle, Model
from tolka_models.errors import ModelError, describe
from tolka_models.files import make_once, sha256
from tolka_models.importers import CONFIG, FILES, import_model
from tolka_models.overlay import RECORD, TABLES, apply_overlay, read_overlay

DEFAULT_MODEL = "t5-small-pvq"
OVERLAYS = {DEFAULT_MODEL: Path(__file__).parent / "default"}
ALIASES = {"t5-small": "google-t5/t5-small"}
REVISIONS = {"google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"}

log = logging.getLogger("tolka")


class Store:
    """A folder of converted bundles and their derived graphs; by default TOLKA_HOME or ~/.cache/tolka."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self.home = Path(home or os.environ.get("TOLKA_HOME") or "~/.cache/tolka").expanduser()

    def open(self, model: str | os.PathLike[str] | None = None) -> Bundle:
        """The bundle for a built-in name, a bundle folder, a Transformers folder or a hub name."""
        name = DEFAULT_MODEL if model is None else os.fspath(model)
        folder = Path(name).expanduser()
        if name in OVERLAYS:
            overlay = OVERLAYS[name]
            version = sha256(overlay / RECORD) + sha256(overlay / TABLES)
            return self._convert(name, version, lambda: apply_overlay(overlay, _fetch(read_overlay(overlay).base)))
        if (folder / MANIFEST).exists():
            return Bundle(folder)
        if (folder / CONFIG).exists():
            folder = folder.resolve()
            files = sorted(path for pattern in FILES for path in folder.glob(pattern))
            version = repr([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files])
            return self._convert(folder.name, version, lambda: import_model(folder, folder.name))
        name = ALIASES.get(name, name)
        if not folder.exists() and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
            return self._convert(name, name, lambda: _fetch(name))
        raise ModelError(
            f"No model {name!r}: it is not a built-in name ({', '.join([*OVERLAYS, *ALIASES])}), "
            f"a folder with {MANIFEST} or {CONFIG}, or a hub name (owner/model)"
        )

    def installed(self) -> list[Path]:
        """The folder of each converted bundle."""
        return sorted(path.parent for path in self.home.glob(f"bundles/[!.]*/{MANIFEST}"))

    def derive(self, kind: str, name: str, version: str, fill: Callable[[Path], None]) -> Path:
        """The folder that holds one version of something, made on first use."""
        label = re.sub(r"[^\w-]+", "--", name)[:80]
        folder = self.home / kind / f"{label}-{hashlib.sha256(version.encode()).hexdigest()[:12]}"
        try:
            return make_once(folder, fill)
        except OSError as error:
            raise ModelError(f"Cannot write to the model store {self.home} (TOLKA_HOME): {error}") from error

    def _convert(self, name: str, version: str, load: Callable[[], Model]) -> Bundle:
        return Bundle(self.derive("bundles", name, version, lambda draft: load().write(draft)))


def _fetch(name: str) -> Model:
    from huggingface_hub import snapshot_download  # Slow to import, and needed once.

    log.info("Downloading %s", name)
    try:
        folder = snapshot_download(name, revision=REVISIONS.get(name), allow_patterns=FILES)
    except Exception as error:  # The hub client's failures share no narrower base.
        raise ModelError(f"Cannot download {name} from the Hugging Face hub: {describe(error)}") from error
    return import_model(Path(folder), name)
