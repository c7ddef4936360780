"""Translated files, kept for a while under names that cannot be guessed."""

import secrets
import time
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import regex

from tolka.errors import OverloadedError

LIFETIME = 30 * 60  # Seconds.
MAX_BYTES = 1_000_000_000  # Of all files together.

_NAME = regex.compile(r"[0-9a-f]{40}\.([\w.-]{1,60})")


class Downloads:
    """Replicas may share the folder. Files in it that are not named as ours are left alone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def reserve(self, upload: str, language: str) -> Path:
        """Where the translation of a file of that name goes."""
        if self.sweep() > MAX_BYTES:
            raise OverloadedError("There is no room for another translated file; try again later")
        name = PureWindowsPath(upload)  # Which knows both kinds of slash.
        label = regex.sub(r"[^\w.-]+", "_", f"{name.stem[:32]}.{language[:12]}{name.suffix[:8].lower()}")
        return self._folder / f"{secrets.token_hex(20)}.{label}"

    def find(self, name: str) -> tuple[Path, str] | None:
        """A file, and the name to save it under."""
        with suppress(OSError):
            if (match := _NAME.fullmatch(name)) and time.time() - (self._folder / name).stat().st_mtime < LIFETIME:
                return self._folder / name, match[1]
        return None

    def sweep(self) -> int:
        """Delete what has expired. Returns the size of the rest."""
        size = 0
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if self.find(path.name):
                    size += path.stat().st_size
                elif _NAME.fullmatch(path.name):
                    path.unlink()
        return size
