"""Stored glossaries, through DeepL's own client."""

import io
import shutil
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import deepl
import pytest
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Entries
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

from tests.support.paths import ROOT
from tests.support.server import until
from tolka.api import glossary_store
from tolka.api.app import create_app
from tolka.api.errors import ApiError
from tolka.api.glossary_store import GlossaryStore
from tolka.api.settings import ServerSettings
from tolka_models.errors import TolkaError

TERMS = {"house": "Hütte", '"Tokyo"': "東京"}
PAIR = ("en", "de")


@pytest.fixture
def sdk(server):
    return deepl.DeepLClient(str(uuid.uuid4()), server_url=server.url, send_platform_info=False)


def say(sdk, *glossaries, target="DE", **options):
    asked = deepl.TranslationCustomizations(glossary_ids=glossaries, **options)
    return sdk.translate_text("The house has a door.", source_lang="EN", target_lang=target, customizations=asked).text


def test_version_2(sdk):
    assert ("en", "de") in [(each.source_lang, each.target_lang) for each in sdk.get_glossary_languages()]
    glossary = sdk.create_glossary("Ours", "EN-US", "DE", TERMS)
    assert (glossary.name, glossary.ready, glossary.entry_count, glossary.source_lang) == ("Ours", True, 2, "EN")
    assert sdk.get_glossary_entries(glossary) == TERMS and "Hütte" in say(sdk, glossary)
    assert [each.creation_time for each in sdk.list_glossaries()] == [
        sdk.get_glossary(glossary.glossary_id).creation_time
    ]
    handle = sdk.translate_document_upload(
        "The house.", filename="a.txt", source_lang="EN", target_lang="DE", glossary=glossary
    )
    sdk.delete_glossary(glossary)
    until(lambda: sdk.translate_document_get_status(handle).done)
    sdk.translate_document_download(handle, file := io.BytesIO())
    assert "Hütte" in file.getvalue().decode() and sdk.list_glossaries() == []


def test_version_3(sdk):
    dictionaries = [Entries("EN", "DE", TERMS), Entries("EN", "FR", {"house": "cabane"})]
    id = sdk.create_multilingual_glossary("Ours", dictionaries).glossary_id
    assert "Hütte" in say(sdk, id) and "cabane" in say(sdk, id, target="FR") and sdk.list_glossaries() == []
    sdk.update_multilingual_glossary_dictionary(id, Entries("EN", "DE", {"door": "Pforte"}))
    assert sdk.get_multilingual_glossary_dictionary_entries(id, "EN", "DE").entries == TERMS | {"door": "Pforte"}
    assert sdk.replace_multilingual_glossary_dictionary(id, Entries("EN", "DE", {"house": "Villa"})).entry_count == 1
    other = sdk.create_glossary("Theirs", "EN", "DE", {"house": "Burg", "door": "Luke"}).glossary_id
    assert "Villa" in (text := say(sdk, id, other)) and "Luke" in text
    sdk.delete_multilingual_glossary_dictionary(id, source_lang="EN", target_lang="FR")
    assert len(sdk.update_multilingual_glossary_name(id, "New").dictionaries) == 1
    with pytest.raises(deepl.DeepLException, match="no terms from English into French"):
        say(sdk, id, target="FR")
    assert "maison" in say(sdk, id, target="FR", on_no_match="skip")
    sdk.delete_multilingual_glossary(other)
    assert [each.name for each in sdk.list_multilingual_glossaries()] == ["New"]


@pytest.mark.filterwarnings("ignore:.*use customizations")
def test_a_glossary_may_be_named_outside_customizations(sdk):
    id = sdk.create_glossary("Ours", "EN", "DE", TERMS).glossary_id
    for option in ({"glossary": id}, {"glossary_ids": [id]}):
        assert "Hütte" in sdk.translate_text("The house.", source_lang="EN", target_lang="DE", **option).text


def test_a_glossary_is_private_to_its_key(sdk, server):
    id = sdk.create_glossary("Ours", "EN", "DE", TERMS).glossary_id
    assert "Hütte" in say(sdk, id)
    other = deepl.DeepLClient("another", server_url=server.url)
    assert other.list_multilingual_glossaries() == [] and server.client.get(f"/v2/glossaries/{id}").status_code == 404
    for attempt in (
        other.get_glossary,
        other.get_glossary_entries,
        other.delete_glossary,
        lambda id: other.get_multilingual_glossary_dictionary_entries(id, "EN", "DE"),
        lambda id: other.update_multilingual_glossary_name(id, "Mine"),
        lambda id: other.replace_multilingual_glossary_dictionary(id, Entries("EN", "DE", {"a": "b"})),
        lambda id: say(other, id),
    ):
        with pytest.raises(deepl.DeepLException, match="no such glossary"):
            attempt(id)
    assert sdk.get_glossary_entries(id) == TERMS


def test_csv_as_a_spreadsheet_saves_it(sdk):
    data = '\ufeff"big, old house",Hütte\r\n\r\ndoor,Pforte,en,de\r\ndoor,porte,en,fr\r\ncat,Mieze,,\r\n'
    glossary = sdk.create_glossary_from_csv("Ours", "EN", "DE", data)
    assert sdk.get_glossary_entries(glossary) == {"big, old house": "Hütte", "door": "Pforte", "cat": "Mieze"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"entries": "a\tb\nc"}, "line 2 is not a term"),
        ({"entries": "a\tb\na\tc"}, "a second translation"),
        ({"entries": "\n"}, "there are none"),
        ({"entries": '"a,b', "entries_format": "csv"}, "line 1"),
        ({"target_lang": "Klingon"}, "not a language"),
    ],
)
def test_a_bad_glossary_is_named(server, fields, cause):
    form = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": "a\tb"} | fields
    reply = server.client.post("/v2/glossaries", data=form)
    assert reply.status_code == 400 and cause in reply.json()["message"]


def test_a_server_without_a_store_offers_none(translator):
    with TestClient(create_app(translator, ServerSettings())) as client:
        assert (
            client.get("/v3/languages?resource=glossary").json()
            == client.get("/v3/glossaries").json()["glossaries"]
            == []
        )
        form = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": "a\tb"}
        assert "--glossary-store" in client.post("/v2/glossaries", data=form).json()["message"]


TERM = st.text(st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"]), max_size=9).map(str.strip).filter(bool)


@settings(max_examples=30)
@given(st.dictionaries(TERM, TERM, min_size=1))
def test_any_terms_come_back(server, terms):
    entries = "\n".join(f"x{term}\t{translation}" for term, translation in terms.items())
    form = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": entries}
    id = server.client.post("/v2/glossaries", json=form).json()["glossary_id"]
    assert server.client.get(f"/v2/glossaries/{id}/entries").text == entries


def test_replicas_lose_no_change(tmp_path):
    stores = [GlossaryStore(tmp_path / "a") for _ in range(4)]
    id = stores[0].create("key", "Ours", {PAIR: TERMS}).id
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda at: stores[at % 4].update("key", id, None, {PAIR: {f"t{at}": "x"}}, True), range(40)))
    assert stores[1].get("key", id).counts == {PAIR: 42} and (tmp_path / "a").stat().st_mode & 0o77 == 0


def test_a_key_past_its_quota_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(glossary_store, "MAX_GLOSSARIES", 1)
    (store := GlossaryStore(tmp_path / "a")).create("key", "First", {PAIR: TERMS})
    with pytest.raises(ApiError, match="456"):
        store.create("key", "Second", {PAIR: TERMS})
    assert len(store.all("key")) == 1 and store.create("other", "First", {PAIR: TERMS})


def test_the_released_store_opens_whole(tmp_path, translator):
    path = shutil.copy(ROOT / "tests/released/glossaries-1/glossaries.sqlite3", tmp_path / "a")
    app = create_app(translator, ServerSettings(glossary_store=path))
    with TestClient(app, headers={"Authorization": "DeepL-Auth-Key sample"}) as client:
        (glossary,) = client.get("/v3/glossaries").json()["glossaries"]
        assert glossary["name"] == "Süß" and [each["entry_count"] for each in glossary["dictionaries"]] == [2, 1]
        reply = client.get(f"/v3/glossaries/{glossary['glossary_id']}/entries?source_lang=en&target_lang=de")
        assert reply.json()["dictionaries"][0]["entries"] == 'house\tHütte\n"Tokyo"\t東京'


@pytest.mark.parametrize(
    ("pragma", "cause"), [("user_version = 2", "later release"), ("application_id = 1", "another")]
)
def test_a_later_or_foreign_file_is_left_alone(tmp_path, pragma, cause):
    GlossaryStore(tmp_path / "a").create("key", "Ours", {PAIR: TERMS})
    with closing(sqlite3.connect(tmp_path / "a")) as database:
        database.execute(f"PRAGMA {pragma}")
    with pytest.raises(TolkaError, match=cause):
        GlossaryStore(tmp_path / "a")
