"""The model store: from a model's name to its bundle, downloading and converting once."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from tolka_models.bundle import MANIFEST, Bundle, Model
from tolka_models.errors import DownloadError, ModelError
from tolka_models.files import make_once, sha256
from tolka_models.importers import download_model, import_model
from tolka_models.importers.checkpoint import CONFIG, PICKLES, SAFETENSORS, SMALL_FILES
from tolka_models.overlay import RECORD, TABLES, apply_overlay, read_overlay

DEFAULT_MODEL = "t5-small-pvq"
OVERLAYS = {DEFAULT_MODEL: Path(__file__).parent / "default", "tolka-fast-en-de": Path(__file__).parent / "fast"}
ALIASES = {"t5-small": "google-t5/t5-small"}
OPUS_NAMES = ("Helsinki-NLP/opus-mt-{}", "Helsinki-NLP/opus-mt-tc-big-{}")  # Some pairs have only the second.


class Store:
    """A folder of converted bundles and their derived graphs; by default TOLKA_HOME or ~/.cache/tolka."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self.home = Path(home or os.environ.get("TOLKA_HOME") or "~/.cache/tolka").expanduser()

    def open(self, model: str | os.PathLike[str] | None = None) -> Bundle:
        """The bundle for a built-in name, a bundle folder, a Transformers folder, a hub name or a language pair."""
        name = DEFAULT_MODEL if model is None else os.fspath(model)
        folder = Path(name).expanduser()
        if name in OVERLAYS:
            overlay = OVERLAYS[name]
            version = sha256(overlay / RECORD) + sha256(overlay / TABLES)
            return self._convert(
                name, version, lambda: apply_overlay(overlay, download_model(read_overlay(overlay).base))
            )
        if (folder / MANIFEST).exists() or (folder in self.installed() and not (folder / CONFIG).exists()):
            return Bundle(folder)
        if (folder / CONFIG).exists():
            folder = folder.resolve()
            files = sorted(path for pattern in (*SMALL_FILES, SAFETENSORS, PICKLES) for path in folder.glob(pattern))
            version = repr([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files])
            return self._convert(folder.name, version, lambda: import_model(folder, folder.name))
        name = ALIASES.get(name, name)
        if not folder.exists() and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
            return self._convert(name, name, lambda: download_model(name))
        if re.fullmatch(r"[a-z]{2,3}-[a-z]{2,3}", name):
            return self._open_pair(name)
        raise ModelError(
            f"No model {name!r}: it is not a built-in name ({', '.join([*OVERLAYS, *ALIASES])}), a language pair "
            f"(de-en), a folder with {MANIFEST} or {CONFIG}, or a hub name (owner/model)"
        )

    def converted(self) -> list[Path]:
        """The folder of each bundle in the store."""
        return sorted(path.parent for path in self.home.glob(f"bundles/[!.]*/{MANIFEST}"))

    def installed(self) -> list[str | Path]:
        """What is served when no model is named: all that was installed, the latest first, then the default model."""
        records = sorted(self.home.glob("installed/*"), key=lambda path: -path.stat().st_mtime_ns)
        models: list[str | Path] = [self.home / path.read_text(encoding="utf-8") for path in records]
        has_default = any(self.home.glob(f"bundles/{DEFAULT_MODEL}-*"))
        return [*models, DEFAULT_MODEL] if has_default or not models else models

    def install(self, bundle: Bundle) -> None:
        """It takes the place of any installed model with its name."""
        if bundle.description.name != DEFAULT_MODEL:
            folder, home = bundle.folder.resolve(), self.home.resolve()
            record = self._record(bundle.description.name)
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(
                str(folder.relative_to(home) if folder.is_relative_to(home) else folder), encoding="utf-8"
            )

    def remove(self, name: str) -> None:
        """Uninstall a model, and delete what the store holds of it."""
        names = [ALIASES.get(name, name), *(pattern.format(name) for pattern in OPUS_NAMES)]
        records = [record for record in map(self._record, names) if record.exists()]
        own = re.compile(rf"({'|'.join(map(_label, names))})(-(cut|whole)-\w+)?-[0-9a-f]{{12}}")
        folders = [
            path for kind in ("bundles", "graphs") for path in self.home.glob(f"{kind}/*") if own.fullmatch(path.name)
        ]
        if not records and not folders:
            raise ModelError(f"No model {name!r} is in {self.home}")
        for record in records:
            record.unlink()
        for folder in folders:
            shutil.rmtree(folder)

    def derive(self, kind: str, name: str, version: str, fill: Callable[[Path], None]) -> Path:
        """The folder that holds one version of something, made on first use."""
        try:
            return make_once(self._folder(kind, name, version), fill)
        except OSError as error:
            raise ModelError(f"Cannot write to the model store {self.home} (TOLKA_HOME): {error}") from error

    def _open_pair(self, pair: str) -> Bundle:
        names, problems = [pattern.format(pair) for pattern in OPUS_NAMES], []
        for name in sorted(names, key=lambda name: not self._folder("bundles", name, name).exists()):
            try:
                return self.open(name)
            except DownloadError as error:
                problems.append(str(error))
        raise ModelError("\n".join([f"Found no OPUS-MT model for {pair}.", *problems]))

    def _folder(self, kind: str, name: str, version: str) -> Path:
        return self.home / kind / f"{_label(name)}-{hashlib.sha256(version.encode()).hexdigest()[:12]}"

    def _record(self, name: str) -> Path:
        return self.home / "installed" / _label(name)

    def _convert(self, name: str, version: str, load: Callable[[], Model]) -> Bundle:
        return Bundle(self.derive("bundles", name, version, lambda draft: load().write(draft)))


def _label(name: str) -> str:
    return re.sub(r"[^\w-]+", "--", name)[:80]
