"""Translating uploaded files: a few at a time, shared fairly among clients."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from tolka.api.admission import Quota
from tolka.api.downloads import Downloads
from tolka.api.service import Call, Service
from tolka.documents.files import SourceFile, read_file, written
from tolka.documents.options import FileOptions
from tolka.errors import OverloadedError
from tolka.pipeline.passage import Passage, plain
from tolka.pipeline.request import Translation
from tolka.pipeline.threads import FairThreads, to_its_end

AT_ONCE = 2  # Small files, and large ones. A document is held whole, and one fills the batches.
MAX_FILES = 52
MAX_WARNINGS = 100
LINGER = 15  # Seconds that a stopping server waits for a link to be followed.


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    name: str
    options: FileOptions
    source: str
    target: str


class FileJobs:
    def __init__(self, service: Service) -> None:
        self.downloads = Downloads(service.settings.downloads)
        self._service, self._stopping = service, False
        self._accepted, self._threads = Quota(MAX_FILES, "files"), FairThreads(AT_ONCE)

    def wind_down(self) -> bool:
        """Take no more files whose links would die with the server. Returns whether it may now close its port."""
        self._stopping = not self.downloads.outlast_the_server
        return not (self._stopping and (self._accepted.held or self.downloads.awaited(LINGER)))

    async def translate(self, call: Call, upload: Upload) -> tuple[str, list[str]]:
        """The download's name, and the first warnings."""
        if self._stopping:
            raise OverloadedError("The server is stopping; try again shortly")
        client, stop = call.caller.name, Future[None]()
        with self._accepted.hold(client):
            async with self._threads.place(client, call.size):
                file, characters = await to_its_end(partial(self._read, upload, client, call.size))
                await self._service.charge(call, [characters])
                result = await to_its_end(
                    partial(self._write, file, upload, client, stop), partial(stop.set_result, None)
                )
        self._service.characters[call.caller.account] += characters
        return result

    def _read(self, upload: Upload, client: str, size: int) -> tuple[SourceFile, int]:
        """All that can refuse a file comes before its first sentence."""
        self.downloads.check_room(client, size)
        self._service.translator.stream([], upload.source, upload.target)  # Refuses a pair that is not installed.
        file = read_file(upload.file, upload.name, upload.options, upload.source, upload.target)
        characters = sum(len(plain(passage.items)) for passage in file.passages())
        upload.file.seek(0)
        return file, characters

    def _write(self, file: SourceFile, upload: Upload, client: str, stop: Future[None]) -> tuple[str, list[str]]:
        warnings: list[str] = []

        def warn(warning: str) -> None:
            warnings.extend([warning][: MAX_WARNINGS - len(warnings)])

        def translations() -> Iterator[tuple[Passage, Translation]]:
            for passage, translation in self._service.translator.stream(
                file.passages(), upload.source, upload.target, None, stop, client=client
            ):
                self._service.metrics.count_damage(translation)
                yield passage, translation

        output = tempfile.TemporaryFile()  # noqa: SIM115  (Downloads keeps it open.)
        try:
            output.writelines(written(file, translations(), warn))
            return self.downloads.keep(output, upload.name, upload.target, client), warnings
        except BaseException:
            output.close()
            raise
