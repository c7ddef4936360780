"""LibreTranslate's /translate_file, and its download."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path, PurePath
from typing import Annotated, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from starlette.datastructures import UploadFile

from tolka.api.desk import Desk, while_connected
from tolka.api.downloads import Downloads
from tolka.api.libretranslate import DIALECT, ERRORS, Code
from tolka.api.parameters import MULTIPART, checked, documented
from tolka.documents.files import EXTENSIONS
from tolka.errors import InputError, OverloadedError
from tolka.pending import Pending

AT_ONCE = 2  # A document is held whole, and one fills the batches.
MAX_WAITING = 50
MAX_WARNINGS = 100


class FileRequest(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
    source: Code
    target: Code
    encoding: str = Field("utf-8-sig", pattern=r"^[\w-]{1,32}$", description="Of a text format.")


class FileReply(BaseModel):
    translatedFileUrl: str
    warnings: list[str] | None = Field(None, description=f"The first {MAX_WARNINGS}, if a text was damaged.")


def routes(desk: Desk, downloads: Downloads) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"], responses=ERRORS)
    threads, places = ThreadPoolExecutor(AT_ONCE, "tolka-file"), asyncio.Semaphore(AT_ONCE + MAX_WAITING)

    def translate(asked: FileRequest, output: Path, on_submit: Callable[[Pending], None]) -> list[str]:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(asked.file.file, copy)
            copy.seek(0)
            warnings = desk.translator.stream_file(
                _named(copy, asked.file.filename or ""),
                output,
                asked.source,
                asked.target,
                encoding=asked.encoding,
                on_submit=on_submit,
            )
            return [warning for number, warning in enumerate(warnings) if number < MAX_WARNINGS]

    @router.post("/translate_file", response_model_exclude_none=True, openapi_extra=documented(FileRequest, MULTIPART))
    async def translate_file(request: Request) -> FileReply:
        """Translate a document. The reply comes when it is done."""
        if places.locked():
            raise OverloadedError(f"{MAX_WAITING} files are waiting, which is the limit; try again shortly")
        async with places, desk.visit(request, DIALECT, desk.settings.max_file_bytes) as visit:
            asked = checked(visit.fields, FileRequest)
            if PurePath(name := asked.file.filename or "").suffix.lower() not in EXTENSIONS:
                raise InputError(f"The file's name must end in one of {', '.join(EXTENSIONS)}")
            output = await desk.run(visit, 1, lambda: downloads.reserve(name, asked.target))
            wanted: Future[None] = Future()

            def on_submit(pending: Pending) -> None:
                wanted.add_done_callback(lambda _: pending.future.cancel())
                pending.future.add_done_callback(desk.metrics.count_damage)

            try:
                work = asyncio.wrap_future(threads.submit(translate, asked, output, on_submit))
                warnings = await while_connected(request, work)
            finally:
                wanted.cancel()
        url = request.url_for("download_file", name=quote(output.name))
        return FileReply(translatedFileUrl=str(url), warnings=warnings or None)

    @router.get("/download_file/{name}", response_class=FileResponse)
    def download_file(name: str) -> FileResponse:
        """A translated file. It expires after 30 minutes."""
        if not (found := downloads.find(name)):
            raise HTTPException(404, "There is no such file, or it has expired")
        headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, no-store"}
        return FileResponse(found[0], headers=headers, media_type="application/octet-stream", filename=found[1])

    return router


def _named(file: BinaryIO, name: str) -> BinaryIO:
    """The name gives a file's format, and stands in its errors."""
    file.raw.name = name  # type: ignore[attr-defined]
    return file
