"""The statuses and results of file jobs, kept for a while under ids that cannot be guessed."""

import re
import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, Field

from tolka.engine.fairness import admits
from tolka.errors import OverloadedError
from tolka_models.files import atomic_file

LIFETIME = 30 * 60  # Seconds.
SILENCE = 60  # Seconds without a report, after which the server of an unfinished job is taken to be gone.
MAX_BYTES = 1_000_000_000  # Of all results together.
MIN_BYTES = 100_000  # What any job counts as, since it takes memory and an open file.
CHUNK = 2**18

_ID = re.compile(r"[0-9a-f]{40}")
_STATUS, _RESULT, _REMOVED = ".json", ".result", ".removed"


class JobStatus(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(20), description="Whoever has it can get the result.")
    status: Literal["queued", "translating", "done", "error"] = "queued"
    name: str = Field(description="To save the result under.")
    progress: float = Field(0, description="From 0 to 1.")
    seconds_remaining: int | None = None
    characters: int = Field(0, description="Of the file's text, once it has been read.")
    detected_language: str | None = None
    unchanged: bool = Field(False, description="Whether all its text came back as it was.")
    warnings: list[str] = []
    error: str | None = None
    code: str | None = Field(None, description="The error's.")

    @property
    def has_ended(self) -> bool:
        return self.status in ("done", "error")


@dataclass
class _Kept:
    status: JobStatus
    client: str
    changed: float
    size: int = 0
    file: BinaryIO | None = None  # None if it is in the folder.
    fetched: bool = False


@dataclass(frozen=True)
class Download:
    name: str
    size: int
    chunks: Iterator[bytes]


class JobStore:
    """Without a `folder` results have no name on disk, so even a killed server leaves none behind.

    Replicas may share a folder, and then each can answer for any job. Files in it that are not ours are left alone.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._kept: dict[str, _Kept] = {}  # This server's jobs.
        if folder:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def outlasts_the_server(self) -> bool:
        return self._folder is not None

    def add(self, status: JobStatus, client: str, size: int) -> None:
        """`size` is about that of its result."""
        in_folder, held = self.sweep(), Counter[str]()
        for kept in self._kept.copy().values():
            held[kept.client] += max(kept.size, MIN_BYTES)
        if in_folder > 2 * MAX_BYTES or not admits(held, client, size, MAX_BYTES):
            raise OverloadedError("There is no room for another translated file; try again later")
        self._kept[status.id] = _Kept(status, client, time.time(), size)
        self.update(status)

    def update(self, status: JobStatus, result: BinaryIO | None = None) -> bool:
        """Takes over `result`, an open temporary file. Returns False if the job has been removed."""
        if kept := self._kept.get(status.id):
            if result:
                kept.size, kept.file = result.tell(), None if self._folder else result
            if self._folder:
                _write(self._folder / status.id, status, result)
            kept.status, kept.changed = status, time.time()
        if not kept or (self._folder and (self._folder / (status.id + _REMOVED)).exists()):
            self._forget(status.id)
            return False
        return True

    def status(self, id: str) -> JobStatus | None:
        if not self._folder:
            return kept.status if (kept := self._kept.get(id)) and _age(kept.changed) < LIFETIME else None
        with suppress(FileNotFoundError):
            path = self._folder / (id + _STATUS)
            if _ID.fullmatch(id) and (age := _age(path.stat().st_mtime)) < LIFETIME:
                status = JobStatus.model_validate_json(path.read_bytes())
                lost = {"status": "error", "error": "The server that had this file has stopped; send it again"}
                return status if status.has_ended or age < SILENCE else status.model_copy(update=lost)
        return None

    def result(self, id: str) -> Download | None:
        if not (status := self.status(id)) or status.status != "done":
            return None
        if self._folder:
            with suppress(FileNotFoundError):
                path = self._folder / (id + _RESULT)
                return Download(status.name, path.stat().st_size, self._chunks(path.open("rb")))
        elif (kept := self._kept.get(id)) and kept.file:
            kept.fetched = True
            return Download(status.name, kept.size, self._chunks(kept.file))
        return None

    def remove(self, id: str) -> None:
        """The server that is translating it learns of that when it next reports."""
        if self._folder and _ID.fullmatch(id):
            (self._folder / (id + _REMOVED)).touch()
        self._forget(id)

    def awaited(self, seconds: float) -> bool:
        """Whether a result of the last `seconds` has not been fetched."""
        return any(kept.file and not kept.fetched and _age(kept.changed) < seconds for kept in [*self._kept.values()])

    def sweep(self) -> int:
        """Delete what has expired. Returns the size of the rest in the folder."""
        for id, kept in self._kept.copy().items():
            if _age(kept.changed) >= LIFETIME:
                self._forget(id)
        size = 0
        for path in self._folder.iterdir() if self._folder else ():
            with suppress(FileNotFoundError):
                if _ID.fullmatch(path.name.partition(".")[0]) and path.suffix:
                    if _age((found := path.stat()).st_mtime) < LIFETIME:
                        size += found.st_size
                    else:
                        path.unlink()
        return size

    def _forget(self, id: str) -> None:
        self._kept.pop(id, None)  # Its file closes when no download reads it any more.
        if self._folder and _ID.fullmatch(id):
            for suffix in (_STATUS, _RESULT):
                (self._folder / (id + suffix)).unlink(missing_ok=True)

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


def _write(stem: Path, status: JobStatus, result: BinaryIO | None) -> None:
    if result:
        with result, atomic_file(stem.with_suffix(_RESULT)) as copy:
            result.seek(0)
            shutil.copyfileobj(result, copy)
    with atomic_file(stem.with_suffix(_STATUS)) as file:
        file.write(status.model_dump_json().encode())


def _age(changed: float) -> float:
    return time.time() - changed
