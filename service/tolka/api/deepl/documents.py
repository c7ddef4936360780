"""DeepL's protocol for documents. A job's id is the document's id followed by its key."""

from pathlib import PurePath

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from tolka.api.deepl.common import KEY_SCHEME, TranslationFields
from tolka.api.errors import ApiError
from tolka.api.file_jobs import FileJobs
from tolka.api.files import FileFields, attachment
from tolka.api.glossary_store import GlossaryStore
from tolka.api.job_store import JobStatus
from tolka.api.parameters import MULTIPART, checked, documented
from tolka.api.service import Service
from tolka.documents.formats import FORMAT_OF
from tolka.errors import InputError

ID_LENGTH = 16


class DocumentRequest(FileFields, TranslationFields):
    output_format: str | None = Field(None, max_length=32, description="Only the file's own.")


class Key(BaseModel):
    document_key: str = Field(max_length=64)


class Handle(Key):
    document_id: str


class DocumentStatus(BaseModel):
    document_id: str
    status: str
    seconds_remaining: int | None
    billed_characters: int | None
    error_message: str | None
    warnings: list[str] | None = Field(description="Present when a text was damaged.")


def routes(service: Service, store: GlossaryStore, jobs: FileJobs) -> APIRouter:
    router = APIRouter(prefix="/v2/document")

    async def job_of(request: Request, document_id: str) -> JobStatus:
        async with service.admit(request, KEY_SCHEME) as call:
            return await jobs.status((document_id + checked(call.fields, Key).document_key).lower())

    @router.post("", openapi_extra=documented(DocumentRequest, MULTIPART))
    async def upload_document(request: Request) -> Handle:
        """Start translating a document."""
        async with service.admit(request, KEY_SCHEME, upload=True) as call:
            asked = checked(call.fields, DocumentRequest)
            glossary = await asked.glossary(service, store, call)
            upload = asked.upload(service, asked.source_lang, asked.target_lang, glossary)
            own = PurePath(upload.name).suffix.lower()
            if asked.output_format and FORMAT_OF.get(f".{asked.output_format.lower()}") != FORMAT_OF.get(own):
                raise InputError(f"output_format: a {own} file can come back only as {own}")
            id = (await jobs.start(call, upload, asked.file)).id
        return Handle(document_id=id[:ID_LENGTH], document_key=id[ID_LENGTH:])

    @router.post("/{document_id}", response_model_exclude_none=True, openapi_extra=documented(Key))
    async def document_status(request: Request, document_id: str) -> DocumentStatus:
        """How far it is."""
        job = await job_of(request, document_id)
        return DocumentStatus(
            document_id=document_id,
            status=job.status,
            seconds_remaining=job.seconds_remaining,
            billed_characters=job.characters if job.status == "done" else None,
            error_message=job.error,
            warnings=job.warnings or None,
        )

    @router.post("/{document_id}/result", response_class=StreamingResponse, openapi_extra=documented(Key))
    async def document_result(request: Request, document_id: str) -> StreamingResponse:
        """The translated document, or 503 while it is not ready."""
        if (job := await job_of(request, document_id)).error:
            raise ApiError(400, job.error, job.code)
        if not job.has_ended:
            raise ApiError(503, "The document is not ready", headers={"Retry-After": "5"})
        return attachment(await jobs.result(job.id))

    return router
