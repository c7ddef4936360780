"""Files: LibreTranslate's /translate_file, Tolka's own /jobs, and their downloads."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Json, WithJsonSchema
from starlette.datastructures import UploadFile

from tolka.api.file_job import MAX_WARNINGS, Upload
from tolka.api.file_jobs import FileJobs
from tolka.api.job_store import Download, JobStatus
from tolka.api.libretranslate import KEY_SCHEME
from tolka.api.parameters import MULTIPART, checked, documented
from tolka.api.schemas import Code, error_replies, listed
from tolka.api.service import Call, Service, while_connected
from tolka.documents.options import FileOptions
from tolka.pipeline.glossary import Glossary


class FileFields(BaseModel):
    """What an upload has in any protocol."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
    filename: str | None = Field(None, description="In place of the file's own name.")
    encoding: str | None = Field(None, pattern=r"^[\w-]{1,32}$", description="Of a file that states none.")
    column: Annotated[list[str], BeforeValidator(listed)] = Field([], description="Of CSV or TSV. May repeat.")

    def upload(self, service: Service, source: str, target: str, glossary: Glossary | None) -> Upload:
        marks = service.settings.max_marks
        options = FileOptions(None, self.encoding, tuple(self.column), marks, spelling="the field `{}`")
        return Upload(self.file.file, self.filename or self.file.filename or "", options, source, target, glossary)


class FileRequest(FileFields):
    source: Code
    target: Code
    glossary: Json[dict[str, str]] | None = Field(None, description="A JSON object of terms and their translations.")


class FileReply(BaseModel):
    translatedFileUrl: str
    warnings: list[str] | None = Field(None, description=f"The first {MAX_WARNINGS}, if a text was damaged.")


def routes(service: Service, jobs: FileJobs) -> APIRouter:
    router = APIRouter(tags=["files"], responses=error_replies())
    body = documented(FileRequest, MULTIPART)

    def uploaded(call: Call) -> tuple[Upload, UploadFile]:
        asked = checked(call.fields, FileRequest)
        glossary = Glossary(asked.glossary) if asked.glossary else None
        return asked.upload(service, asked.source, asked.target, glossary), asked.file

    @router.post("/translate_file", response_model_exclude_none=True, openapi_extra=body)
    async def translate_file(request: Request) -> FileReply:
        """Translate a document. The reply comes when it is done."""
        async with service.admit(request, KEY_SCHEME, upload=True) as call:
            done = await while_connected(request, jobs.translate(call, *uploaded(call)))
        url = request.url_for("download_file", name=quote(f"{done.id}.{done.name}"))
        return FileReply(translatedFileUrl=str(url), warnings=done.warnings or None)

    @router.post("/jobs", status_code=202, response_model_exclude_none=True, openapi_extra=body)
    async def start_job(request: Request) -> JobStatus:
        """Start translating a document. The reply comes at once."""
        async with service.admit(request, KEY_SCHEME, upload=True) as call:
            return await jobs.start(call, *uploaded(call))

    @router.get("/jobs/{id}", response_model_exclude_none=True)
    async def job_status(id: str) -> JobStatus:
        """How far it is. When it is done, /download_file/{id} has the result."""
        return await jobs.status(id)

    @router.delete("/jobs/{id}", status_code=204)
    async def remove_job(id: str) -> None:
        """Cancel it, or delete its result."""
        await jobs.remove((await jobs.status(id)).id)

    @router.get("/download_file/{name}", response_class=StreamingResponse)
    async def download_file(name: str) -> StreamingResponse:
        """A translated file. It expires after 30 minutes."""
        return attachment(await jobs.result(name.partition(".")[0]))

    return router


def attachment(download: Download) -> StreamingResponse:
    is_plain = download.name.isascii() and "%" not in download.name
    saved_as = f'="{download.name}"' if is_plain else f"*=utf-8''{quote(download.name)}"
    headers = {
        "Content-Disposition": f"attachment; filename{saved_as}",
        "Content-Length": str(download.size),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",
    }
    return StreamingResponse(download.chunks, headers=headers, media_type="application/octet-stream")
