"""Models that are described on this machine: the built-in ones, and folders."""

import json
import re
from functools import partial
from pathlib import Path

from tolka_models.bundle import Model
from tolka_models.files import digest, sha256
from tolka_models.importers import import_model, naming
from tolka_models.importers.checkpoint import CONFIG, PICKLES, SAFETENSORS, SMALL_FILES
from tolka_models.importers.firefox import import_firefox
from tolka_models.languages import standard_code
from tolka_models.overlay import RECORD, TABLES, apply_overlay, read_overlay
from tolka_models.sources import Source, unzipped
from tolka_models.sources.hub import hub_source
from tolka_models.tokenizer import Pair

FIREFOX_MODEL = "model.*.bin*"
METADATA = "metadata.json"
DEFAULT_MODEL = "t5-small-pvq"
OVERLAYS = {
    DEFAULT_MODEL: Path(__file__).parents[1] / "default",
    "tolka-fast-en-de": Path(__file__).parents[1] / "fast",
}


def local_source(name: str) -> Source | None:
    if name in OVERLAYS:
        overlay = OVERLAYS[name]
        return Source(name, digest(sha256(overlay / RECORD) + sha256(overlay / TABLES)), partial(_overlaid, overlay))
    folder = Path(name).expanduser().resolve()
    if (folder / CONFIG).exists():
        revision = _revision(folder, *SMALL_FILES, SAFETENSORS, PICKLES)
        return Source(folder.name, revision, partial(import_model, folder, folder.name))
    if folder.is_dir() and any(folder.glob(FIREFOX_MODEL)):
        revision = _revision(folder, FIREFOX_MODEL, "*vocab*.spm*", METADATA)
        return Source(folder.name, revision, partial(_firefox_folder, folder), "int8")
    return None


def _firefox_folder(folder: Path) -> Model:
    def only(*patterns: str) -> Path:
        """The file for the first pattern that has any. One beside its own gzip counts once."""
        found = next(filter(None, (sorted(folder.glob(pattern), reverse=True) for pattern in patterns)), [])
        paths = {path.name.removesuffix(".gz"): path for path in found if path.suffix in (".bin", ".spm", ".gz")}
        if len(paths) != 1:
            raise ValueError(f"it must have one file named {patterns[-1]}, and has {len(paths)}")
        return paths.popitem()[1]

    with naming(folder.name):
        paths = only(FIREFOX_MODEL), only("srcvocab*.spm*", "vocab*.spm*"), only("trgvocab*.spm*", "vocab*.spm*")
        files = (unzipped(path.read_bytes(), path.name) for path in paths)
        return import_firefox(folder.name, _firefox_pair(paths[0]), *files)


def _firefox_pair(model: Path) -> Pair:
    """From metadata.json, or else from a name such as model.ende.intgemm.alphas.bin."""
    if model.with_name(METADATA).exists():
        metadata = json.loads(model.with_name(METADATA).read_bytes())
        codes = metadata["sourceLanguage"], metadata["targetLanguage"]
    elif match := re.match(r"model\.(\w\w(?:_\w{4})?)-?(\w\w(?:_\w{4})?)\.", model.name):
        codes = match[1], match[2]
    else:
        raise ValueError(f"{model.name} does not name its languages, as model.ende.bin would")
    return Pair(source=standard_code(codes[0]), target=standard_code(codes[1]))


def _overlaid(overlay: Path) -> Model:
    return apply_overlay(overlay, hub_source(read_overlay(overlay).base).load())


def _revision(folder: Path, *patterns: str) -> str:
    files = sorted(path for pattern in patterns for path in folder.glob(pattern))
    return digest(repr([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]))
