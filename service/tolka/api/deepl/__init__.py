"""DeepL's protocol: version 2, and version 3 of its languages and glossaries."""

from fastapi import APIRouter
from pydantic import BaseModel

from tolka.api.deepl import documents, glossaries, languages, text
from tolka.api.file_jobs import FileJobs
from tolka.api.glossary_store import GlossaryStore
from tolka.api.schemas import error_replies
from tolka.api.service import Service


class ErrorReply(BaseModel):
    message: str


def routes(service: Service, jobs: FileJobs) -> APIRouter:
    router = APIRouter(tags=["DeepL"], responses=error_replies(ErrorReply))
    store = GlossaryStore(service.settings.glossary_store)
    router.include_router(text.routes(service, store))
    router.include_router(documents.routes(service, store, jobs))
    router.include_router(languages.routes(service))
    router.include_router(glossaries.routes(service, store))
    return router
