"""The model store: converted bundles, which of them are installed, and what is derived from them."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tolka_models.bundle import MANIFEST, Bundle, Model, Origin
from tolka_models.errors import DamagedError, ModelError, NotBuiltError
from tolka_models.files import (
    atomic_file,
    digest,
    make_once,
    matches_checksum,
    remove_drafts,
    remove_folder,
    write_checksum,
)
from tolka_models.importers import IMPORTER_VERSION
from tolka_models.languages import parse_pair
from tolka_models.sources import Source, hub, index
from tolka_models.sources.local import DEFAULT_MODEL, OVERLAYS, local_source
from tolka_models.weights import Storage

ALIASES = {"t5-small": "google-t5/t5-small"}
DERIVED_FROM = "derived-from.json"

log = logging.getLogger("tolka")


class Store:
    """A folder, by default TOLKA_HOME or ~/.cache/tolka. Unless it `builds`, what is missing is a NotBuiltError."""

    def __init__(self, home: str | os.PathLike[str] | None = None, builds: bool = True) -> None:
        self.home = Path(home or os.environ.get("TOLKA_HOME") or "~/.cache/tolka").expanduser()
        self._builds = builds

    def open(self, model: str | os.PathLike[str] | None = None) -> Bundle:
        """The bundle for any name that docs/models.md lists. What the store has is not looked up on the hub again."""
        name = DEFAULT_MODEL if model is None else os.fspath(model)
        if bundle := self.bundle_at(name):
            return bundle
        if name in OVERLAYS and (kept := self.versions(name)):  # Even an earlier release's, until it is pulled again.
            return kept[0]
        if source := local_source(name):
            return self._converted(source)
        if bundle := next((bundle for each in self._names(name) for bundle in self.versions(each)), None):
            return bundle
        self._check_builds()
        return self._converted(self.source(name))

    def bundle_at(self, name: str) -> Bundle | None:
        """If `name` is a bundle's folder, or was one when it was installed."""
        folder = Path(name).expanduser()
        is_bundle = (folder / MANIFEST).exists() or (folder in self.installed() and not local_source(name))
        return Bundle(folder) if is_bundle and name not in OVERLAYS else None

    def source(self, name: str) -> Source:
        """Where the latest revision of a model is."""
        if source := local_source(name):
            return source
        name = ALIASES.get(name, name)
        if not Path(name).exists() and hub.NAME.fullmatch(name):
            return hub.hub_source(name)
        if pair := parse_pair(name):
            return hub.opus_source("-".join(pair))
        if pair := parse_pair(name.removeprefix(index.PREFIX)):
            raise ModelError(f"{name} is not installed. To install it, run: tolka pull {'-'.join(pair)}")
        raise ModelError(
            f"No model {name!r}: it is not a built-in name ({', '.join([*OVERLAYS, *ALIASES])}), a language pair "
            "(de-en), a hub name (owner/model), or a folder with a bundle, a checkpoint or Firefox's files"
        )

    def is_outdated(self, bundle: Bundle) -> bool:
        """Whether an earlier release's importer made it. A built-in model is what its overlay says, whoever made it."""
        imported = bundle.folder.parent == self.home / "bundles" and bundle.description.name not in OVERLAYS
        return imported and (not bundle.origin or bundle.origin.importer < IMPORTER_VERSION)

    def versions(self, name: str) -> list[Bundle]:
        """The readable bundles of a model, the latest first."""
        bundles = []
        for folder in sorted(self._folders("bundles", _label(name)), key=lambda path: -path.stat().st_mtime_ns):
            with suppress(DamagedError):
                bundles.append(Bundle(folder))
        return [bundle for bundle in bundles if bundle.description.name == name]

    def add(self, load: Callable[[Path], Model], name: str, origin: Origin, storage: Storage) -> Bundle:
        """The bundle with this origin. If it is missing or damaged, `load` is called with a folder to work in."""

        def is_whole(folder: Path) -> bool:
            with suppress(DamagedError):
                Bundle(folder).verify()
                return True
            return False

        def fill(draft: Path) -> None:
            with TemporaryDirectory(dir=draft) as scratch:
                model = load(Path(scratch))
            model.write(draft, storage, origin)

        return Bundle(self._make(self._folder("bundles", name, origin.model_dump_json()), fill, is_whole))

    def derive(self, kind: str, name: str, version: str, fill: Callable[[Path], None]) -> Path:
        """The folder that holds one version of something. It is made on first use, and again if it is damaged."""

        def checked_fill(draft: Path) -> None:
            fill(draft)
            write_checksum(draft)

        return self._make(self._folder(kind, name, version), checked_fill, matches_checksum)

    def converted(self) -> list[Path]:
        """The folder of each bundle in the store."""
        return sorted(path.parent for path in self.home.glob(f"bundles/[!.]*/{MANIFEST}"))

    def installed(self) -> list[str | Path]:
        """What is served when no model is named: all that was installed, the latest first, then the default model."""
        records = []
        for path in self.home.glob("installed/[!.]*"):
            with suppress(FileNotFoundError):
                records.append((-path.stat().st_mtime_ns, self.home / path.read_text(encoding="utf-8")))
        models: list[str | Path] = [folder for _, folder in sorted(records)]
        return [*models, DEFAULT_MODEL] if self._folders("bundles", DEFAULT_MODEL) or not models else models

    def installed_stamp(self) -> object:
        """It changes whenever a model is installed or removed. Times alone are too coarse for that."""
        stamp: list[object] = []
        with suppress(OSError):
            stamp.append((self.home / "bundles").stat().st_mtime_ns)
        with suppress(OSError), os.scandir(records := self.home / "installed") as entries:
            stamp += [records.stat().st_mtime_ns, *((entry.name, entry.inode()) for entry in entries)]
        return stamp

    def install(self, bundle: Bundle) -> None:
        """It takes the place of any installed model with its name, and of its own earlier versions."""
        name, folder, home = bundle.description.name, bundle.folder.resolve(), self.home.resolve()
        with self._writing():
            if name != DEFAULT_MODEL:
                self._record(name).parent.mkdir(parents=True, exist_ok=True)
                with atomic_file(self._record(name)) as file:
                    file.write(str(folder.relative_to(home) if folder.is_relative_to(home) else folder).encode())
            for other in self.versions(name) if folder.is_relative_to(home) else ():
                if other.folder.resolve() != folder:
                    remove_folder(other.folder)
            self.remove_stale()

    def remove(self, name: str) -> None:
        """Uninstall a model, and delete what the store holds of it."""
        names = self._names(name)
        records = [record for record in map(self._record, names) if record.exists()]
        labels = rf"({'|'.join(map(_label, names))})(-(cut|whole)-\w+)?"
        folders = [*self._folders("bundles", labels), *self._folders("graphs", labels)]
        if not records and not folders:
            raise ModelError(f"No model {name!r} is in {self.home}")
        for record in records:
            record.unlink()
        for folder in folders:
            remove_folder(folder)

    def remove_stale(self) -> None:
        """Delete killed processes' drafts, and graphs of another release or of a bundle that has changed or gone."""
        for kind in ("bundles", "graphs", "shared"):
            remove_drafts(self.home / kind)
        for folder in self._folders("graphs", ".*"):
            with suppress(OSError, ValueError, DamagedError):
                bundle, version = json.loads((folder / DERIVED_FROM).read_bytes())
                if Bundle(Path(bundle)).graph_version() == version:
                    continue
            remove_folder(folder)

    def _names(self, name: str) -> list[str]:
        """The names of the models that `name` may mean."""
        pair = parse_pair(name)
        return [ALIASES.get(name, name), *([index.model_name(*pair), *hub.opus_names("-".join(pair))] if pair else ())]

    def _converted(self, source: Source) -> Bundle:
        for bundle in self.versions(source.name):
            # Formats 1 to 3 have no origin, but their folder's name ends in the start of their revision.
            revision = bundle.origin.revision if bundle.origin else bundle.folder.name[-12:]
            if source.revision.startswith(revision) and not self.is_outdated(bundle):
                return bundle
        origin = Origin(revision=source.revision, importer=IMPORTER_VERSION)
        return self.add(lambda _: source.load(), source.name, origin, source.storage)

    def _make(self, folder: Path, fill: Callable[[Path], None], is_whole: Callable[[Path], bool]) -> Path:
        if is_whole(folder):
            return folder
        self._check_builds()
        if folder.exists():
            log.warning("%s is damaged, and is made again", folder)
        with self._writing():
            self.remove_stale()
            return make_once(folder, fill, is_whole)

    def _check_builds(self) -> None:
        if not self._builds:
            raise NotBuiltError(f"The model store {self.home} lacks what was just written to it")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ModelError(f"Cannot write to the model store {self.home} (TOLKA_HOME): {error}") from error

    def _folders(self, kind: str, labels: str) -> list[Path]:
        """`labels` is a regular expression."""
        return [path for path in self.home.glob(f"{kind}/[!.]*") if re.fullmatch(labels + "-[0-9a-f]{12}", path.name)]

    def _folder(self, kind: str, name: str, version: str) -> Path:
        return self.home / kind / f"{_label(name)}-{digest(version)[:12]}"

    def _record(self, name: str) -> Path:
        return self.home / "installed" / _label(name)


def _label(name: str) -> str:
    return re.sub(r"[^\w-]+", "--", name)[:80]
