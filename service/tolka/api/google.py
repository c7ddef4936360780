"""Google Translate's protocol, version 2."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tolka.api.errors import GOOGLE_PREFIX
from tolka.api.parameters import checked, documented
from tolka.api.schemas import Code, Options, error_replies, listed
from tolka.api.service import KeyScheme, Service
from tolka.languages.cldr import locale_of
from tolka.pipeline.detection import AUTO
from tolka.pipeline.threads import BRIEF
from tolka_models.languages import language_name

Reply = dict[Literal["data"], dict[str, list[Any]]]


class DetectRequest(Options):
    q: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]


class TranslateRequest(DetectRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": ["Good morning."], "target": "de"}]})

    target: Code
    source: Code = AUTO
    format: Literal["html", "text"] = "html"
    model: Literal["nmt", "base"] | None = None


class LanguagesRequest(Options):
    target: Code | None = None


class Problem(BaseModel):
    code: int
    message: str


class ErrorReply(BaseModel):
    error: Problem


def _key(request: Request, fields: dict[str, Any]) -> object:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return fields.get("key") or request.headers.get("x-goog-api-key") or token * (scheme.lower() == "bearer")


KEY_SCHEME = KeyScheme(_key, missing_key_status=403)


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix=GOOGLE_PREFIX, tags=["Google"], responses=error_replies(ErrorReply))
    translator = service.translator

    @router.post("", openapi_extra=documented(TranslateRequest))
    @router.get("", include_in_schema=False)
    @router.api_route("/", methods=["GET", "POST"], include_in_schema=False)
    async def translate(request: Request) -> Reply:
        """Translate HTML, or with `format=text` plain text."""
        async with service.admit(request, KEY_SCHEME) as call:
            asked = checked(call.fields, TranslateRequest)
            submit = partial(
                translator.submit, asked.q, asked.source, asked.target, format=asked.format, client=call.caller.name
            )
            results = await service.translate(call, asked.q, submit)
        translations = []
        for result in results:
            detected = result.detected and result.detected.language
            optional = {"detectedSourceLanguage": detected, "model": asked.model, "warnings": result.warnings}
            translations.append({"translatedText": result.text} | {name: own for name, own in optional.items() if own})
        return {"data": {"translations": translations}}

    @router.post("/detect", openapi_extra=documented(DetectRequest))
    @router.get("/detect", include_in_schema=False)
    async def detect(request: Request) -> Reply:
        """The language of each text."""
        async with service.admit(request, KEY_SCHEME) as call:
            service.check_count(texts := checked(call.fields, DetectRequest).q)
            await service.charge(call, [1] * len(texts))
            work = BRIEF * len(texts)  # Even a short text takes a millisecond, and the first loads the detector.
            found = await service.run(call, lambda: [translator.detect([text])[0] for text in texts], work)
        detections = [
            [{"language": each.language, "confidence": round(each.confidence / 100, 3), "isReliable": False}]
            for each in found
        ]
        return {"data": {"detections": detections}}

    @router.get("/languages")
    @router.post("/languages", include_in_schema=False)
    async def languages(request: Request) -> Reply:
        """With `target`, each has its name in that language."""
        async with service.admit(request, KEY_SCHEME) as call:
            target = checked(call.fields, LanguagesRequest).target
        names = locale.languages if target and (locale := locale_of(target)) else {}
        found = [
            {"language": code} | ({"name": names.get(code.replace("-", "_"), language_name(code))} if target else {})
            for code in translator.catalogue.routes.languages()
        ]
        return {"data": {"languages": found}}

    return router
