"""DeepL's protocol for text."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tolka.api.deepl.common import KEY_SCHEME, Names, TranslationFields
from tolka.api.glossary_store import GlossaryStore
from tolka.api.parameters import checked, documented
from tolka.api.schemas import listed
from tolka.api.service import Service
from tolka.documents import html
from tolka.documents.elements import INLINE, KEPT, Rules
from tolka.documents.fragments import xml_passage
from tolka.pipeline.loop import Pending
from tolka.pipeline.passage import Ends, Passage
from tolka.pipeline.request import Translation

NO_QUOTA = 10**12
ENDS = {"0": Ends(0), "1": Ends.LINES | Ends.STOPS, "nonewlines": Ends.STOPS}


class TranslateRequest(TranslationFields):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, json_schema_extra={"examples": [{"text": ["Good morning."], "target_lang": "DE"}]}
    )

    text: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
    context: str | None = Field(None, description="A hint, of which these models make no use.")
    split_sentences: Literal["0", "1", "nonewlines"] | None = None
    preserve_formatting: bool = False
    tag_handling: Literal["xml", "html"] | None = None
    outline_detection: bool = True
    ignore_tags: Names = Field([])
    splitting_tags: Names = Field([])
    non_splitting_tags: Names = Field([])
    model_type: Literal["latency_optimized", "prefer_quality_optimized"] | None = None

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
        return replace(passage, ends=ends, keeps_formatting=self.preserve_formatting)


class Translated(BaseModel):
    detected_source_language: str
    text: str
    billed_characters: int
    model_type_used: str | None = None
    warnings: list[str] | None = Field(None, description="Present when the text was damaged.")


class TranslateReply(BaseModel):
    translations: list[Translated]


class Usage(BaseModel):
    character_count: int
    character_limit: int = NO_QUOTA


def routes(service: Service, store: GlossaryStore) -> APIRouter:
    router = APIRouter(prefix="/v2")

    @router.post("/translate", response_model_exclude_none=True, openapi_extra=documented(TranslateRequest))
    @router.get("/translate", response_model_exclude_none=True, include_in_schema=False)
    async def translate(request: Request) -> TranslateReply:
        """Translate texts, which are independent of each other."""
        async with service.admit(request, KEY_SCHEME) as call:
            asked = checked(call.fields, TranslateRequest)
            glossary = await asked.glossary(service, store, call)

            def submit() -> Pending[list[Translation]]:
                passages = [*map(asked.passage, asked.text)]
                return service.translator.submit(
                    passages, asked.source_lang, asked.target_lang, glossary=glossary, client=call.caller.name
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

    @router.get("/usage")
    @router.post("/usage", include_in_schema=False)
    async def usage(request: Request) -> Usage:
        """Characters of text and files that this key has had translated since the server started. There is no quota."""
        async with service.admit(request, KEY_SCHEME) as call:
            return Usage(character_count=service.characters[call.caller.account])

    return router
