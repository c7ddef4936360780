"""DeepL's glossaries. One of version 2 is one of version 3 that has a single dictionary."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from tolka.api.deepl.common import KEY_SCHEME
from tolka.api.glossary_store import Dictionaries, GlossaryStore, Pair, StoredGlossary, pair_of
from tolka.api.parameters import JSON, checked, documented
from tolka.api.schemas import Code, Options
from tolka.api.service import Service
from tolka.errors import InputError, naming
from tolka.languages.cldr import base_of
from tolka.pipeline.glossary_files import terms_of
from tolka.pipeline.threads import BRIEF

MAX_NAME = 1024


class Languages(Options):
    source_lang: Code
    target_lang: Code

    @property
    def pair(self) -> Pair:
        return pair_of(self.source_lang, self.target_lang)


class Dictionary(Languages):
    entries: str
    entries_format: Literal["tsv", "csv"] = "tsv"

    def terms(self) -> dict[str, str]:
        with naming("entries"):
            if not (terms := terms_of(self._rows())):
                raise InputError("there are none for this pair of languages")
        return terms

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """TSV has no quoting. A row of CSV may state its languages, and is left out if they are others."""
        lines, pair = io.StringIO(self.entries.removeprefix("\ufeff"), newline=""), self.pair
        is_tsv = self.entries_format == "tsv"
        rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE) if is_tsv else csv.reader(lines, strict=True)
        try:
            for row in rows:
                if is_tsv or len(row) != 4 or not all(2 <= len(base_of(code.strip())) <= 3 for code in row[2:]):
                    yield rows.line_num, row
                elif tuple(base_of(code.strip()) for code in row[2:]) == pair:
                    yield rows.line_num, row[:2]
        except csv.Error as error:
            raise InputError(f"line {rows.line_num}: {error}") from None


class NewSingle(Dictionary):
    name: str = Field(min_length=1, max_length=MAX_NAME)


class NewGlossary(Options):
    name: str = Field(min_length=1, max_length=MAX_NAME)
    dictionaries: list[Dictionary] = Field(min_length=1)


class Changes(Options):
    name: str | None = Field(None, max_length=MAX_NAME)
    dictionaries: list[Dictionary] = Field([])


class DictionaryInfo(BaseModel):
    source_lang: str
    target_lang: str
    entry_count: int


class Described(BaseModel):
    glossary_id: str
    name: str
    creation_time: str


class GlossaryInfo(Described):
    dictionaries: list[DictionaryInfo]


class SingleInfo(Described, DictionaryInfo):
    ready: bool = True


def routes(service: Service, store: GlossaryStore) -> APIRouter:
    async def stored[Fields: BaseModel, T](
        request: Request, model: type[Fields], work: Callable[[str, Fields], T]
    ) -> T:
        """Do `work`, off the event loop, with the caller as the owner and with the request's fields."""
        async with service.admit(request, KEY_SCHEME) as call:
            return await service.run(call, lambda: work(call.caller.owner, checked(call.fields, model)), BRIEF)

    router = APIRouter()

    @router.post("/v2/glossaries", status_code=201, openapi_extra=documented(NewSingle))
    async def create_single(request: Request) -> SingleInfo:
        """Store a glossary for one pair of languages. Only the key that stored it can see it."""
        return _single(await stored(request, NewSingle, lambda owner, new: store.create(owner, new.name, _read([new]))))

    @router.get("/v2/glossaries")
    async def list_singles(request: Request) -> dict[str, list[SingleInfo]]:
        """Those that have one dictionary."""
        found = await stored(request, Options, lambda owner, _: store.all(owner))
        return {"glossaries": [_single(each) for each in found if len(each.counts) == 1]}

    @router.get("/v2/glossaries/{id}")
    async def get_single(request: Request, id: str) -> SingleInfo:
        return _single(await stored(request, Options, lambda owner, _: store.get(owner, id)))

    @router.get("/v2/glossaries/{id}/entries", response_class=Response)
    async def single_entries(request: Request, id: str) -> Response:
        def entries(owner: str, _: Options) -> str:
            info = _single(store.get(owner, id))
            return store.entries(owner, id, (info.source_lang, info.target_lang))

        return Response(await stored(request, Options, entries), media_type="text/tab-separated-values")

    @router.delete("/v2/glossaries/{id}", status_code=204)
    @router.delete("/v3/glossaries/{id}", status_code=204)
    async def delete_glossary(request: Request, id: str) -> None:
        await stored(request, Options, lambda owner, _: store.delete(owner, id))

    @router.post("/v3/glossaries", status_code=201, openapi_extra=documented(NewGlossary, JSON))
    async def create_glossary(request: Request) -> GlossaryInfo:
        """Store a glossary, with a dictionary for each pair of languages. Only the key that stored it can see it."""
        return _info(
            await stored(
                request, NewGlossary, lambda owner, new: store.create(owner, new.name, _read(new.dictionaries))
            )
        )

    @router.get("/v3/glossaries")
    async def list_glossaries(request: Request) -> dict[str, list[GlossaryInfo]]:
        return {"glossaries": await stored(request, Options, lambda owner, _: [*map(_info, store.all(owner))])}

    @router.get("/v3/glossaries/{id}")
    async def get_glossary(request: Request, id: str) -> GlossaryInfo:
        return _info(await stored(request, Options, lambda owner, _: store.get(owner, id)))

    @router.patch("/v3/glossaries/{id}", openapi_extra=documented(Changes, JSON))
    async def change_glossary(request: Request, id: str) -> GlossaryInfo:
        """Rename it, or add terms to its dictionaries."""

        def change(owner: str, changes: Changes) -> StoredGlossary:
            return store.update(owner, id, changes.name, _read(changes.dictionaries), merges=True)

        return _info(await stored(request, Changes, change))

    @router.get("/v3/glossaries/{id}/entries")
    async def dictionary_entries(request: Request, id: str) -> dict[str, list[Dictionary]]:
        """Those for `source_lang` and `target_lang`."""

        def dictionary(owner: str, asked: Languages) -> Dictionary:
            source, target = asked.pair
            return Dictionary(source_lang=source, target_lang=target, entries=store.entries(owner, id, asked.pair))

        return {"dictionaries": [await stored(request, Languages, dictionary)]}

    @router.put("/v3/glossaries/{id}/dictionaries", openapi_extra=documented(Dictionary))
    async def replace_dictionary(request: Request, id: str) -> DictionaryInfo:
        def replace(owner: str, new: Dictionary) -> DictionaryInfo:
            return _counted(new.pair, store.update(owner, id, None, _read([new]), merges=False).counts[new.pair])

        return await stored(request, Dictionary, replace)

    @router.delete("/v3/glossaries/{id}/dictionaries", status_code=204)
    async def delete_dictionary(request: Request, id: str) -> None:
        """That for `source_lang` and `target_lang`."""
        await stored(request, Languages, lambda owner, asked: store.delete(owner, id, asked.pair))

    return router


def _read(dictionaries: Sequence[Dictionary]) -> Dictionaries:
    if len(found := {each.pair: each.terms() for each in dictionaries}) < len(dictionaries):
        raise InputError("Two dictionaries are for the same languages")
    return found


def _counted(pair: Pair, count: int) -> DictionaryInfo:
    return DictionaryInfo(source_lang=pair[0], target_lang=pair[1], entry_count=count)


def _info(glossary: StoredGlossary) -> GlossaryInfo:
    counts = [_counted(*each) for each in glossary.counts.items()]
    return GlossaryInfo(
        glossary_id=glossary.id, name=glossary.name, creation_time=glossary.created, dictionaries=counts
    )


def _single(glossary: StoredGlossary) -> SingleInfo:
    if len((info := _info(glossary)).dictionaries) != 1:
        raise InputError(f"The glossary has {len(info.dictionaries)} dictionaries; use /v3/glossaries")
    return SingleInfo(**dict(info), **dict(info.dictionaries[0]))
