"""What DeepL's requests for texts and for documents share."""

from functools import partial
from typing import Annotated, Any, Literal

import regex
from fastapi import Request
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from tolka.api.glossary_store import GlossaryStore
from tolka.api.schemas import Code, Options, listed
from tolka.api.service import Call, KeyScheme, Service
from tolka.errors import InputError
from tolka.pipeline.detection import AUTO
from tolka.pipeline.glossary import Glossary
from tolka.pipeline.threads import BRIEF

MAX_GLOSSARIES = 5  # In a request.
REFUSED = ("style_id", "style_profile_id", "translation_memory_id", "translation_memory_ids", "custom_instructions")


def _names(value: Any) -> object:
    """A list of names, or names with commas between them."""
    parts = listed(value or "")
    return regex.findall(r"[^\s,]+", ",".join(parts)) if all(isinstance(part, str) for part in parts) else value


Names = Annotated[list[str], BeforeValidator(_names)]
GlossaryIds = Annotated[Names, Field(max_length=MAX_GLOSSARIES, description="The first to have a term wins.")]


class Customizations(Options):
    """Any other is refused."""

    model_config = ConfigDict(extra="forbid")

    glossary_ids: GlossaryIds = Field([])
    on_no_match: Literal["fail", "skip"] = Field("fail", description="For a glossary that lacks the languages.")


class TranslationFields(Options):
    target_lang: Code
    source_lang: Code = AUTO
    formality: Literal["default", "prefer_more", "prefer_less"] = "default"
    glossary_id: str | None = None
    glossary_ids: GlossaryIds = Field([])
    customizations: Customizations = Customizations()

    @model_validator(mode="before")
    @classmethod
    def _honoured(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if refused := [name for name in REFUSED if fields.get(name)]:
            raise ValueError(f"{refused[0]} is not supported by this server")
        return fields

    async def glossary(self, service: Service, store: GlossaryStore, call: Call) -> Glossary | None:
        if not (ids := [*filter(None, [self.glossary_id]), *self.glossary_ids, *self.customizations.glossary_ids]):
            return None
        if self.source_lang.lower() == AUTO:
            raise InputError("A glossary needs source_lang")
        skips = self.customizations.on_no_match == "skip"
        find = partial(store.compiled, call.caller.owner, ids, self.source_lang, self.target_lang, skips)
        return await service.run(call, find, BRIEF)


def _key(request: Request, fields: dict[str, Any]) -> object:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key if scheme.lower() == "deepl-auth-key" else fields.get("auth_key")


KEY_SCHEME = KeyScheme(_key, missing_key_status=403)
