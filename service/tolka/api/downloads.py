"""Translated files, kept for a while under names that cannot be guessed."""

import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import regex

from tolka.engine.fairness import admits
from tolka.errors import OverloadedError
from tolka_models.files import atomic_file

LIFETIME = 30 * 60  # Seconds.
MAX_BYTES = 1_000_000_000  # Of all files together.
MIN_BYTES = 100_000  # What a smaller file counts as, since it stays open.
CHUNK = 2**18

_NAME = regex.compile(r"[0-9a-f]{40}\.([\w.-]{1,60})")


@dataclass
class _Kept:
    client: str
    size: int
    made: float
    file: BinaryIO | None  # None if it is in the folder.
    fetched: bool = False


@dataclass(frozen=True)
class Download:
    name: str  # To save it under.
    size: int
    chunks: Iterator[bytes]


class Downloads:
    """Without a `folder` the files have no name on disk, so even a killed server leaves none behind.

    Replicas may share a folder. Files in it that are not named as ours are left alone.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._kept: dict[str, _Kept] = {}
        if folder:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def outlast_the_server(self) -> bool:
        return self._folder is not None

    def check_room(self, client: str, size: int) -> None:
        in_folder, held = self.sweep(), Counter[str]()
        for kept in self._kept.copy().values():
            held[kept.client] += max(kept.size, MIN_BYTES)
        if in_folder > 2 * MAX_BYTES or not admits(held, client, size, MAX_BYTES):
            raise OverloadedError("There is no room for another translated file; try again later")

    def keep(self, file: BinaryIO, upload: str, language: str, client: str) -> str:
        """Take over an open temporary file, the translation of a file named `upload`. Returns its name here."""
        path = PureWindowsPath(upload)  # Which knows both kinds of slash.
        label = regex.sub(r"[^\w.-]+", "_", f"{path.stem[:32]}.{language[:12]}{path.suffix[:9].lower()}")
        name, size = f"{secrets.token_hex(20)}.{label}", file.tell()
        if self._folder:
            with file, atomic_file(self._folder / name) as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy)
        self._kept[name] = _Kept(client, size, time.time(), None if self._folder else file)
        return name

    def find(self, name: str) -> Download | None:
        if not (match := _NAME.fullmatch(name)):
            return None
        if self._folder:
            with suppress(OSError):
                if _is_fresh((status := (self._folder / name).stat()).st_mtime):
                    return Download(match[1], status.st_size, self._chunks((self._folder / name).open("rb")))
        elif (kept := self._kept.get(name)) and kept.file and _is_fresh(kept.made):
            kept.fetched = True
            return Download(match[1], kept.size, self._chunks(kept.file))
        return None

    def awaited(self, seconds: float) -> bool:
        """Whether a link of the last `seconds` has not been followed."""
        return any(not kept.fetched and time.time() - kept.made < seconds for kept in self._kept.copy().values())

    def sweep(self) -> int:
        """Delete what has expired. Returns the size of the rest in the folder."""
        for name, kept in self._kept.copy().items():
            if not _is_fresh(kept.made):
                self._kept.pop(name, None)  # Its file closes when no download reads it any more.
        size = 0
        for path in self._folder.iterdir() if self._folder else ():
            with suppress(FileNotFoundError):
                if _NAME.fullmatch(path.name) and _is_fresh((status := path.stat()).st_mtime):
                    size += status.st_size
                elif _NAME.fullmatch(path.name):
                    path.unlink()
        return size

    def _chunks(self, file: BinaryIO) -> Iterator[bytes]:
        """Several downloads may read one file at once."""
        position = 0
        while True:
            with self._lock:
                file.seek(position)
                chunk = file.read(CHUNK)
            if not chunk:
                return
            position += len(chunk)
            yield chunk


def _is_fresh(made: float) -> bool:
    return time.time() - made < LIFETIME
