"""LibreTranslate's /translate_file, and its download."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from starlette.datastructures import UploadFile

from tolka.api.file_jobs import MAX_WARNINGS, FileJobs, Upload
from tolka.api.libretranslate import KEY_SCHEME
from tolka.api.parameters import MULTIPART, checked, documented
from tolka.api.schemas import Code, error_replies, listed
from tolka.api.service import Service, while_connected
from tolka.documents.formats import check_upload
from tolka.documents.options import FileOptions


class FileRequest(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
    source: Code
    target: Code
    encoding: str | None = Field(None, pattern=r"^[\w-]{1,32}$", description="Of a file that states none.")
    column: Annotated[list[str], BeforeValidator(listed)] = Field([], description="Of CSV or TSV. May repeat.")


class FileReply(BaseModel):
    translatedFileUrl: str
    warnings: list[str] | None = Field(None, description=f"The first {MAX_WARNINGS}, if a text was damaged.")


def routes(service: Service, jobs: FileJobs) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"], responses=error_replies())

    @router.post("/translate_file", response_model_exclude_none=True, openapi_extra=documented(FileRequest, MULTIPART))
    async def translate_file(request: Request) -> FileReply:
        """Translate a document. The reply comes when it is done."""
        async with service.admit(request, KEY_SCHEME, upload=True) as call:
            asked = checked(call.fields, FileRequest)
            name, max_marks = asked.file.filename or "", service.settings.max_marks
            check_upload(name)
            options = FileOptions(None, asked.encoding, tuple(asked.column), max_marks, spelling="the field `{}`")
            upload = Upload(asked.file.file, name, options, asked.source, asked.target)
            download, warnings = await while_connected(request, jobs.translate(call, upload))
        url = request.url_for("download_file", name=quote(download))
        return FileReply(translatedFileUrl=str(url), warnings=warnings or None)

    @router.get("/download_file/{name}", response_class=StreamingResponse)
    def download_file(name: str) -> StreamingResponse:
        """A translated file. It expires after 30 minutes."""
        if not (download := jobs.downloads.find(name)):
            raise HTTPException(404, "There is no such file, or it has expired")
        saved_as = f'="{download.name}"' if download.name.isascii() else f"*=utf-8''{quote(download.name)}"
        headers = {
            "Content-Disposition": f"attachment; filename{saved_as}",
            "Content-Length": str(download.size),
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "private, no-store",
        }
        return StreamingResponse(download.chunks, headers=headers, media_type="application/octet-stream")

    return router
