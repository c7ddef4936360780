"""One uploaded file on its way to a translation."""

import math
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import BinaryIO

import regex

from tolka.api.job_store import JobStatus
from tolka.api.service import Service
from tolka.documents.files import SourceFile, read_file, written
from tolka.documents.options import FileOptions
from tolka.errors import InputError
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.passage import Passage, plain
from tolka.pipeline.request import Translation
from tolka_models.languages import standard_code

MAX_WARNINGS = 100
MAX_NAME = 255  # Characters, as in any file system.
UNCHANGED = "Nothing was translated: the file has no text to translate, or is already in the target language"


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    name: str
    options: FileOptions
    source: str
    target: str
    glossary: Glossary | None = None

    def result_name(self) -> str:
        """Its own, with the language before the extension, and with no character that a file system refuses."""
        path = PureWindowsPath(self.name)  # Which knows both kinds of slash.
        if len(path.name) > MAX_NAME:
            raise InputError(f"The file's name has more than {MAX_NAME} characters")
        name = f"{path.stem}.{standard_code(self.target)}{path.suffix.lower()}"
        return regex.sub(r'[<>:"/\\|?*\p{Cc}\p{Cs}\p{Bidi_Control}]', "_", name)


class FileJob:
    """`read` and `write` run on a thread, while the event loop asks for its `status`."""

    def __init__(self, service: Service, upload: Upload, client: str) -> None:
        self._service, self._upload, self._client = service, upload, client
        self._status = JobStatus(name=upload.result_name())
        self.id, self.characters = self._status.id, 0
        self._stop = Future[None]()
        self._start: float | None = None
        self._has_changed = False
        self._in_sentences, self._in_passages = 0.0, 0  # Finished characters. Passages come a block at a time.

    def status(self) -> JobStatus:
        status = self._status.model_copy(update={"characters": self.characters}, deep=True)
        if self._start:
            share = min(max(self._in_sentences, self._in_passages) / max(self.characters, 1), 0.99)
            status.status, status.progress = "translating", round(share, 3)
            status.seconds_remaining = math.ceil((time.monotonic() - self._start) * (1 / share - 1)) if share else None
        return status

    def read(self) -> SourceFile:
        """All that can refuse a file comes before its first sentence."""
        upload = self._upload
        file = read_file(upload.file, upload.name, upload.options, upload.source, upload.target)
        self.characters = sum(len(plain(passage.items)) for passage in file.passages())
        upload.file.seek(0)
        return file

    def write(self, file: SourceFile) -> BinaryIO:
        """Returns an open temporary file."""
        self._start = time.monotonic()
        output = tempfile.TemporaryFile()  # noqa: SIM115  (The store keeps it open.)
        try:
            output.writelines(written(file, self._translations(file), self._warn))
        except BaseException:
            output.close()
            raise
        self._status.unchanged = not self._has_changed
        self._status.warnings[:0] = [UNCHANGED] * self._status.unchanged
        return output

    def stop(self) -> None:
        self._stop.set_result(None)

    def _translations(self, file: SourceFile) -> Iterator[tuple[Passage, Translation]]:
        upload = self._upload
        for passage, translation in self._service.translator.stream(
            file.passages(),
            upload.source,
            upload.target,
            stop=self._stop,
            progress=self._advance,
            glossary=upload.glossary,
            client=self._client,
        ):
            self._service.metrics.count_damage(translation)
            self._in_passages += len(text := plain(passage.items))
            self._has_changed = self._has_changed or plain(translation.items) != text
            if translation.detected and not self._status.detected_language:
                self._status.detected_language = translation.detected.language
            yield passage, translation

    def _advance(self, characters: float) -> None:
        self._in_sentences += characters

    def _warn(self, warning: str) -> None:
        if len(self._status.warnings) < MAX_WARNINGS:
            self._status.warnings.append(warning)
