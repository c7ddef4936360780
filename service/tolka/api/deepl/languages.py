"""DeepL's lists of languages."""

from collections.abc import Iterable
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from tolka.api.deepl.common import KEY_SCHEME
from tolka.api.parameters import checked
from tolka.api.schemas import Options
from tolka.api.service import Service
from tolka.languages.cldr import base_of
from tolka_models.languages import language_name, language_pairs

# DeepL's own client refuses the bare codes as targets.
VARIANTS = {"en": ("en-US", "en-GB"), "pt": ("pt-BR", "pt-PT")}
FEATURES = {"translate_text": ("auto_detection", "tag_handling"), "translate_document": ("auto_detection",)}
STABLE = {"status": "stable"}


class Side(Options):
    type: Literal["source", "target"] = "source"


class Resource(Options):
    resource: Literal[
        "translate_text", "translate_document", "glossary", "voice", "write", "style_rules", "translation_memory"
    ] = "translate_text"


class Language(BaseModel):
    language: str
    name: str
    supports_formality: bool | None = None


class ResourceLanguage(BaseModel):
    lang: str
    name: str
    usable_as_source: bool
    usable_as_target: bool
    features: dict[str, dict[str, str]]
    status: str = "stable"


def routes(service: Service) -> APIRouter:
    router, has_glossaries = APIRouter(), bool(service.settings.glossary_store)

    def sides() -> tuple[list[str], list[str]]:
        targets = service.translator.catalogue.routes.targets()
        return list(targets), _unique(code for row in targets.values() for code in row)

    def glossary_pairs() -> list[tuple[str, str]]:
        """A glossary serves every variant of its languages."""
        pairs = language_pairs(service.translator.catalogue.routes.targets()) if has_glossaries else []
        bases = dict.fromkeys((base_of(source), base_of(target)) for source, target in pairs)
        return [(source, target) for source, target in bases if source != target]

    @router.get("/v2/languages", response_model_exclude_none=True)
    @router.post("/v2/languages", response_model_exclude_none=True, include_in_schema=False)
    async def languages(request: Request) -> list[Language]:
        """The source languages, or with `type=target` the targets."""
        async with service.admit(request, KEY_SCHEME) as call:
            side, (sources, targets) = checked(call.fields, Side).type, sides()
        if side == "source":
            return [Language(language=code.upper(), name=language_name(code)) for code in sources]
        codes = _unique(each for code in targets for each in VARIANTS.get(code, [code]))
        return [Language(language=code.upper(), name=language_name(code), supports_formality=False) for code in codes]

    @router.get("/v3/languages")
    async def resource_languages(request: Request) -> list[ResourceLanguage]:
        """Those of a `resource`: translate_text, translate_document or glossary. The other resources have none."""
        async with service.admit(request, KEY_SCHEME) as call:
            resource = checked(call.fields, Resource).resource
        if resource in FEATURES:
            sources, targets = sides()
            targets += [each for code in targets for each in VARIANTS.get(code, ())]
            features = dict.fromkeys([*FEATURES[resource], *["glossary"] * has_glossaries], STABLE)
        else:
            pairs, features = glossary_pairs() if resource == "glossary" else [], {}
            sources, targets = _unique(pair[0] for pair in pairs), _unique(pair[1] for pair in pairs)
        return [
            ResourceLanguage(
                lang=code,
                name=language_name(code),
                usable_as_source=code in sources,
                usable_as_target=code in targets,
                features=features,
            )
            for code in sorted({*sources, *targets})
        ]

    @router.get("/v2/glossary-language-pairs")
    async def glossary_languages(request: Request) -> dict[str, list[dict[str, str]]]:
        """Every installed pair, if this server stores glossaries."""
        async with service.admit(request, KEY_SCHEME):
            pairs = [{"source_lang": source, "target_lang": target} for source, target in glossary_pairs()]
        return {"supported_languages": pairs}

    return router


def _unique(codes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(codes))
