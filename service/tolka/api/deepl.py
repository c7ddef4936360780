"""DeepL's protocol, version 2."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import regex
from fastapi import APIRouter, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tolka.api.parameters import checked, documented
from tolka.api.schemas import Code, error_replies, listed
from tolka.api.service import KeyScheme, Service
from tolka.documents import html
from tolka.documents.elements import INLINE, KEPT, Rules
from tolka.documents.fragments import xml_passage
from tolka.errors import InputError
from tolka.pipeline.detection import AUTO
from tolka.pipeline.loop import Pending
from tolka.pipeline.passage import Ends, Item, Passage, plain
from tolka.pipeline.request import Translation
from tolka_models.languages import language_name

PREFIX = "/v2"
NO_QUOTA = 10**12
ENDS = {"0": Ends(0), "1": Ends.LINES | Ends.STOPS, "nonewlines": Ends.STOPS}
# DeepL's own client refuses the bare codes as targets.
VARIANTS = {"en": ("en-US", "en-GB"), "pt": ("pt-BR", "pt-PT")}
REFUSED = ("context", "glossary_id", "glossary_ids", "style_id", "translation_memory_id", "custom_instructions")


def _tags(value: Any) -> object:
    """A list of names, or names with commas between them."""
    parts = listed(value or "")
    return regex.findall(r"[^\s,]+", ",".join(parts)) if all(isinstance(part, str) for part in parts) else value


Tags = Annotated[list[str], BeforeValidator(_tags)]


class TranslateRequest(BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, json_schema_extra={"examples": [{"text": ["Good morning."], "target_lang": "DE"}]}
    )

    text: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
    target_lang: Code
    source_lang: Code = AUTO
    split_sentences: Literal["0", "1", "nonewlines"] | None = None
    preserve_formatting: bool = False
    tag_handling: Literal["xml", "html"] | None = None
    outline_detection: bool = True
    ignore_tags: Tags = []
    splitting_tags: Tags = []
    non_splitting_tags: Tags = []
    formality: Literal["default", "prefer_more", "prefer_less"] = "default"
    model_type: Literal["latency_optimized", "prefer_quality_optimized"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _honoured(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """A blank option is one that was left out."""
        if refused := [name for name in REFUSED if fields.get(name)]:
            raise ValueError(f"{refused[0]} is not supported by this server")
        return {name: value for name, value in fields.items() if name == "text" or value not in (None, "")}

    def passage(self, text: str) -> Passage:
        if self.tag_handling == "xml":
            passage = xml_passage(
                text, self.ignore_tags, self.splitting_tags, self.non_splitting_tags, self.outline_detection
            )
        elif self.tag_handling == "html":
            kept, splitting, inline = (
                {name.lower() for name in names}
                for names in (self.ignore_tags, self.splitting_tags, self.non_splitting_tags)
            )
            passage = html.passage(text, Rules(inline=(INLINE | inline) - splitting, kept=KEPT | kept))
        else:
            passage = Passage([text], wrapped=True)
        ends = ENDS[self.split_sentences or ("nonewlines" if self.tag_handling == "html" else "1")]
        write = partial(_preserving, plain(passage.items).strip(), passage.write)
        return replace(passage, ends=ends, write=write if self.preserve_formatting else passage.write)


def _preserving(source: str, write: Callable[[Sequence[Item]], str], translated: Sequence[Item]) -> str:
    """Without a capital at the start, or a full stop at the end, that the source lacks."""
    items = list(translated)
    texts = {index: item for index, item in enumerate(items) if isinstance(item, str) and item.strip()}
    if texts and source[:1].islower():
        first = min(texts)
        items[first] = texts[first] = regex.sub(r"^\s*\p{Lu}(?!\p{Lu})", lambda match: match[0].lower(), texts[first])
    if texts and source[-1:].isalnum():
        items[max(texts)] = regex.sub(r"(?<!\.)\.(?=\s*\Z)", "", texts[max(texts)])
    return write(items)


class Translated(BaseModel):
    detected_source_language: str
    text: str
    billed_characters: int
    model_type_used: str | None = None
    warnings: list[str] | None = Field(None, description="Present when the text was damaged.")


class TranslateReply(BaseModel):
    translations: list[Translated]


class Language(BaseModel):
    language: str
    name: str
    supports_formality: bool | None = None


class Usage(BaseModel):
    character_count: int
    character_limit: int = NO_QUOTA


class ErrorReply(BaseModel):
    message: str


def _key(request: Request, fields: dict[str, Any]) -> object:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "deepl-auth-key" else fields.get("auth_key")


KEY_SCHEME = KeyScheme(_key, missing_key_status=403)


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix=PREFIX, tags=["DeepL"], responses=error_replies(ErrorReply))

    @router.post("/translate", response_model_exclude_none=True, openapi_extra=documented(TranslateRequest))
    async def translate(request: Request) -> TranslateReply:
        """Translate texts, which are independent of each other."""
        async with service.admit(request, KEY_SCHEME) as call:
            asked = checked(call.fields, TranslateRequest)

            def submit() -> Pending[list[Translation]]:
                passages = [*map(asked.passage, asked.text)]
                return service.translator.submit(
                    passages, asked.source_lang, asked.target_lang, client=call.caller.name
                )

            results = await service.translate(call, asked.text, submit)
        translations = [
            Translated(
                detected_source_language=(result.detected.language if result.detected else asked.source_lang).upper(),
                text=result.text,
                billed_characters=len(text),
                model_type_used=asked.model_type and "latency_optimized",
                warnings=list(result.warnings) or None,
            )
            for text, result in zip(asked.text, results, strict=True)
        ]
        return TranslateReply(translations=translations)

    @router.get("/languages", response_model_exclude_none=True)
    @router.post("/languages", response_model_exclude_none=True, include_in_schema=False)
    async def languages(request: Request) -> list[Language]:
        """The source languages, or with `type=target` the targets."""
        async with service.admit(request, KEY_SCHEME) as call:
            kind = call.fields.get("type") or "source"
        if kind not in ("source", "target"):
            raise InputError("type must be source or target")
        targets = service.translator.catalogue.routes.targets()
        if kind == "source":
            return [Language(language=code.upper(), name=language_name(code)) for code in targets]
        codes = dict.fromkeys(each for row in targets.values() for code in row for each in VARIANTS.get(code, [code]))
        return [Language(language=code.upper(), name=language_name(code), supports_formality=False) for code in codes]

    @router.get("/usage")
    @router.post("/usage", include_in_schema=False)
    async def usage(request: Request) -> Usage:
        """Characters of text and files that this key has had translated since the server started. There is no quota."""
        async with service.admit(request, KEY_SCHEME) as call:
            return Usage(character_count=service.characters[call.caller.account])

    @router.get("/glossary-language-pairs")
    async def glossary_pairs() -> dict[str, list[str]]:
        """None: glossaries cannot be stored here. Clients ask this before they try."""
        return {"supported_languages": []}

    @router.get("/glossaries")
    async def glossaries() -> dict[str, list[str]]:
        """None, likewise."""
        return {"glossaries": []}

    return router
