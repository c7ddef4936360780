"""LibreTranslate's protocol for text."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tolka.api.parameters import checked, documented
from tolka.api.schemas import Code, error_replies
from tolka.api.service import KeyScheme, Service
from tolka.documents.formats import EXTENSIONS
from tolka.languages.cldr import is_right_to_left
from tolka.pipeline.detection import AUTO, Detection
from tolka.pipeline.request import Sentence, Translation
from tolka.pipeline.threads import BRIEF
from tolka_models.languages import language_name, standard_code
from tolka_models.spec import MAX_BEAM

TYPING_PAUSE = 300  # Milliseconds before a web page sends what was typed.


def _texts(q: object) -> object:
    if not q or not all(isinstance(text, str) for text in (q if isinstance(q, list) else [q])):
        raise ValueError("must be a non-empty string or a non-empty list of strings")
    return q


def _number(value: object) -> object:
    """A form may leave a number blank."""
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return None if value == "" else value


Number = BeforeValidator(_number)


class Texts(BaseModel):
    q: Annotated[str | list[str], BeforeValidator(_texts)] = Field(description="A text, or a list of texts.")
    api_key: Any = Field(None, description="If the server has keys.")

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class DetectRequest(Texts):
    target: Code | None = Field(None, description="What it is to be translated into, which makes that likelier.")


class TranslateRequest(Texts):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "Good morning.", "source": "en", "target": "de"}]})

    source: Code = Field(description="A language code, or auto.")
    target: Code
    format: Literal["text", "html", ""] | None = None
    alternatives: Annotated[Annotated[int, Field(lt=MAX_BEAM)] | None, Number] = None
    beam: Annotated[Annotated[int, Field(ge=1, le=MAX_BEAM)] | None, Number] = None
    model: Annotated[str, Field(max_length=256)] | None = Field(None, description="A name from /models.")
    glossary: dict[str, str] | None = Field(None, description="Terms, each with the translation that it must get.")
    confidence: bool = Field(False, description="Whether to give each translation's confidence.")
    sentences: bool = Field(False, description="Whether to give each translation of plain text sentence by sentence.")
    main_source: Code | None = Field(None, description="With auto: the language of the document that q is from.")


class TranslateReply(BaseModel):
    """For a list `q`, each field is a list with one entry a text."""

    translatedText: str | list[str]
    detectedLanguage: Detection | list[Detection] | None = Field(None, description="Present for the source auto.")
    alternatives: list[str] | list[list[str]] | None = Field(None, description="Present when asked for.")
    warnings: list[str] | list[list[str]] | None = Field(None, description="Present when a text was damaged.")
    confidence: float | list[float] | None = Field(None, description="From 0 to 1. Present when asked for.")
    sentences: list[Sentence] | list[list[Sentence]] | None = Field(None, description="Present when asked for.")


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


KEY_SCHEME = KeyScheme(lambda request, fields: fields.get("api_key") or fields.get("apiKey"), missing_key_status=400)


def routes(service: Service) -> APIRouter:
    router, catalogue = APIRouter(tags=["LibreTranslate"], responses=error_replies()), service.translator.catalogue

    @router.post("/translate", response_model_exclude_none=True, openapi_extra=documented(TranslateRequest))
    async def translate(request: Request) -> TranslateReply:
        """Translate plain text or HTML. Line breaks and the white space around sentences are kept."""
        async with service.admit(request, KEY_SCHEME) as call:
            asked = checked(call.fields, TranslateRequest)
            alternatives = max(asked.alternatives or 0, 0)
            submit = partial(
                service.translator.submit,
                asked.texts,
                asked.source,
                asked.target,
                asked.beam,
                format=asked.format or "text",
                alternatives=alternatives,
                model=asked.model,
                glossary=asked.glossary,
                client=call.caller.name,
                usual=asked.main_source and standard_code(asked.main_source),
                by_sentence=asked.sentences,
            )
            results = await service.translate(call, asked.texts, submit, max(asked.beam or 1, alternatives + 1))

        def shaped(values: list[Any], present: object) -> Any:
            return None if not present else values[0] if isinstance(asked.q, str) else values

        warnings = [list(result.warnings) for result in results]
        sentences = [*map(Translation.parts, results, asked.texts, strict=True)] if asked.sentences else []
        return TranslateReply(
            translatedText=shaped([result.text for result in results], True),
            detectedLanguage=shaped([result.detected for result in results], results[0].detected),
            alternatives=shaped([list(result.alternatives) for result in results], alternatives),
            warnings=shaped(warnings, any(warnings)),
            confidence=shaped([result.confidence for result in results], asked.confidence),
            sentences=shaped(sentences, sentences),
        )

    @router.post("/detect", openapi_extra=documented(DetectRequest))
    async def detect(request: Request) -> list[Detection]:
        """The likeliest languages, best first. A list of texts gets one ranking."""
        async with service.admit(request, KEY_SCHEME) as call:
            asked = checked(call.fields, DetectRequest)
            detect = partial(service.translator.detect, asked.texts, asked.target)
            await service.charge(call, [1])
            return await service.run(call, detect, BRIEF)  # The first call loads the detector.

    @router.get("/languages")
    def languages() -> list[Language]:
        """Every language, with those that it can be translated into, directly or through English."""
        routes = catalogue.routes
        targets = routes.targets()
        return [Language(**_named(code), targets=targets.get(code, [])) for code in routes.languages()]

    @router.get("/frontend/settings")
    def frontend_settings() -> dict[str, Any]:
        """What a web page needs to know."""
        target = next((targets[0] for targets in catalogue.routes.targets().values() if targets), "en")
        return {
            "charLimit": -1,  # The limit is on bytes.
            "frontendTimeout": TYPING_PAUSE,
            "apiKeys": service.access.needs_key,
            "keyRequired": service.access.needs_key,
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": EXTENSIONS,
            "language": {"source": {"code": AUTO, "name": "Detect language"}, "target": _named(target)},
            "maxBodyBytes": service.settings.max_body_bytes,
            "maxFileBytes": service.settings.max_file_bytes,
            "maxTexts": service.settings.max_texts,
            "rightToLeft": [*filter(is_right_to_left, catalogue.routes.languages())],
            "notInstalled": [
                {"source": each.source, "target": each.target, "installing": each is catalogue.installing}
                for each in catalogue.pending()
            ],
        }

    @router.get("/spec", include_in_schema=False)
    def spec(request: Request) -> dict[str, Any]:
        """The OpenAPI document under the protocol's name, by which GNOME Dialect knows a server."""
        document = request.app.openapi()
        return {**document, "info": document["info"] | {"title": "LibreTranslate", "description": "Served by Tolka."}}

    return router


def _named(code: str) -> dict[str, str]:
    return {"code": code, "name": language_name(code)}
