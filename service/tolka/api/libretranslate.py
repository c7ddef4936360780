"""/translate and /languages, in LibreTranslate's shapes."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from tolka.api.limits import read_body
from tolka.api.metrics import Metrics
from tolka.errors import InputError
from tolka.settings import Limits
from tolka.translator import Translator
from tolka_models.errors import describe
from tolka_models.languages import language_name
from tolka_models.spec import MAX_BEAM


class TranslateRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "Good morning.", "source": "en", "target": "de"}]})

    q: str | list[str] = Field(description="A text, or a list of texts.")
    source: str = Field(max_length=32)
    target: str = Field(max_length=32)
    format: Literal["text", "html", ""] | None = None
    alternatives: Annotated[int, Field(lt=MAX_BEAM)] | None = None
    beam: Annotated[int, Field(ge=1, le=MAX_BEAM, strict=True)] | None = None
    model: Annotated[str, Field(max_length=256)] | None = Field(None, description="A name from /models.")
    glossary: dict[str, str] | None = Field(None, description="Terms, each with the translation that it must get.")

    @field_validator("q", mode="before")
    @classmethod
    def _texts(cls, q: object) -> object:
        if not q or not all(isinstance(text, str) for text in (q if isinstance(q, list) else [q])):
            raise ValueError("must be a non-empty string or a non-empty list of strings")
        return q


class TranslateReply(BaseModel):
    """For a list `q`, each field is a list with one entry a text."""

    translatedText: str | list[str]
    alternatives: list[str] | list[list[str]] | None = Field(None, description="Present when asked for.")
    warnings: list[str] | list[list[str]] | None = Field(None, description="Present when a text was damaged.")


class ErrorReply(BaseModel):
    error: str


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


def routes(translator: Translator, limits: Limits, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["translation"])
    body = {"required": True, "content": {"application/json": {"schema": TranslateRequest.model_json_schema()}}}

    @router.post(
        "/translate",
        response_model_exclude_none=True,
        responses={status: {"model": ErrorReply} for status in (400, 413, 500, 503)},
        openapi_extra={"requestBody": body},
    )
    async def translate(request: Request) -> TranslateReply:
        """Translate plain text or HTML. Line breaks and the white space around sentences are kept."""
        try:
            asked = TranslateRequest.model_validate_json(await read_body(request, limits.max_body_bytes))
        except ValidationError as error:
            raise InputError(describe(error)) from None
        texts = [asked.q] if isinstance(asked.q, str) else asked.q
        if len(texts) > limits.max_texts:
            raise InputError(f"q has {len(texts)} texts, and the limit is {limits.max_texts}")
        alternatives = max(asked.alternatives or 0, 0)
        pending = await run_in_threadpool(
            translator.submit,
            texts,
            asked.source,
            asked.target,
            asked.beam,
            alternatives=alternatives,
            model=asked.model,
            format=asked.format or "text",
            glossary=asked.glossary,
        )
        await asyncio.wrap_future(pending.future)
        results = await run_in_threadpool(pending.result)
        metrics.count_damage(results)

        def shaped(values: list[Any]) -> Any:
            return values[0] if isinstance(asked.q, str) else values

        warnings = [list(result.warnings) for result in results]
        return TranslateReply(
            translatedText=shaped([result.text for result in results]),
            alternatives=shaped([list(result.alternatives) for result in results]) if alternatives else None,
            warnings=shaped(warnings) if any(warnings) else None,
        )

    @router.get("/languages")
    async def languages() -> list[Language]:
        """Every language of a loaded pair, with the languages that it translates into."""
        pairs = translator.pairs
        return [
            Language(
                code=code, name=language_name(code), targets=[target for source, target in pairs if source == code]
            )
            for code in dict.fromkeys(code for pair in pairs for code in pair)
        ]

    return router
