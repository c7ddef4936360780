"""Real client libraries, and the requests of real applications, against a real server."""

import io
import zipfile

import deepl
import pytest
import schemathesis
from google.api_core.exceptions import BadRequest
from google.auth.credentials import AnonymousCredentials
from google.cloud import translate_v2
from hypothesis import HealthCheck, given, settings
from libretranslatepy import LibreTranslateAPI
from schemathesis.checks import not_a_server_error

from tests.support.paths import DOCUMENTS
from tests.support.samples import many_sentences
from tests.support.server import until

HOUSE, HAUS = "The house is wonderful.", "Das Haus ist wunderbar."
PROLOGUE = """<?xml version="1.0"?>\n<!DOCTYPE a SYSTEM "a.dtd" [<!-- It's ours. --><!ENTITY me "]>">]>\n"""


@pytest.fixture
def sdk(server):
    return deepl.DeepLClient("any key", server_url=server.url, send_platform_info=False, max_retries=0, timeout_s=60)


def test_libretranslatepy(server):
    client = LibreTranslateAPI(server.url + "/")
    assert client.translate(HOUSE, "en", "de") == client.translate(HOUSE, "auto", "de") == HAUS
    assert client.detect("Nous habitons une petite maison au bord de la mer.")[0]["language"] == "fr"
    assert {"en", "de", "fr", "ro"} <= {language["code"] for language in client.languages()}


def test_deepl_translates(sdk, server):
    first, blank = sdk.translate_text([HOUSE, " "], target_lang="DE", formality="prefer_more")
    assert (first.text, first.detected_source_lang, first.billed_characters, blank.text) == (HAUS, "EN", 23, " ")
    reply = server.client.post("/v2/translate", json={"text": [HOUSE, ""], "target_lang": "DE"})
    assert [each["text"] for each in reply.json()["translations"]] == [HAUS, ""]
    result = sdk.translate_text(HOUSE, source_lang="en", target_lang="EN-US", model_type="prefer_quality_optimized")
    assert (result.text, result.model_type_used) == (HOUSE, "latency_optimized")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("<p>The <b>house</b> is wonderful.</p>", {"tag_handling": "html"}, "<p>Das <b>Haus</b> ist wunderbar.</p>"),
        ("<p>Thank you, <i>my dear</i>.</p>", {"tag_handling": "html", "ignore_tags": ["I"]}, "<i>my dear</i>"),
        ("<a k='1'>The <N>house</N> is wonderful.</a>", {"tag_handling": "xml"}, "<a k='1'>Das <N>Haus</N> ist"),
        ("<r><t>Thank you</t><t>The house</t><e/></r>", {"tag_handling": "xml"}, "</t><t>Das Haus</t><e/></r>"),
        ("Open <k>the door</k> now.", {"tag_handling": "xml", "ignore_tags": "k"}, "<k>the door</k>"),
        ("<![CDATA[The <house> is red.]]>", {"tag_handling": "xml"}, "&lt;"),
        ("The house\nis wonderful.", {"split_sentences": "nonewlines"}, HAUS),
        ("the house is wonderful", {"preserve_formatting": True}, "das Haus ist wunderbar"),
        ("house", {"preserve_formatting": True}, "Haus"),
        ("Thank you. the house is wonderful", {"preserve_formatting": True, "context": "A letter."}, "as Haus ist"),
        ("The house.<br>Thank you.<IMG src=a>", {"tag_handling": "xml"}, "Das Haus.<br>Vielen Dank.<IMG src=a>"),
        ("<link>The house</link><br/>Thank you.", {"tag_handling": "xml"}, "<link>Das Haus</link><br/>Vielen Dank."),
        (f"{PROLOGUE}<a>The house of &me; is red.</a>", {"tag_handling": "xml"}, f"{PROLOGUE}<a>Das Haus von &me; ist"),
    ],
)
def test_deepl_options(sdk, text, options, expected):
    assert expected in sdk.translate_text(text, source_lang="EN", target_lang="DE", **options).text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"formality": "more"}, "formality"),
        ({"extra_body_parameters": {"style_id": "1234"}}, "style_id is not supported"),
        ({"style_profile": "1234"}, "style_profile_id is not supported"),
        ({"customizations": deepl.TranslationCustomizations(style_rule="1234")}, "style_rule_id"),
        ({"model_type": "quality_optimized"}, "model_type"),
        ({"target_lang": "JA"}, "not installed"),
        ({"tag_handling": "xml"}, "XML is not valid"),
    ],
)
def test_deepl_options_that_cannot_be_honoured_are_refused(sdk, options, cause):
    with pytest.raises(deepl.DeepLException, match=cause) as refusal:
        sdk.translate_text("The <b>house.", **{"target_lang": "DE"} | options)
    assert refusal.value.http_status_code == 400


def test_deepl_languages_and_usage(sdk):
    assert [language.code for language in sdk.get_source_languages()] == ["EN"]
    assert {"DE": "German"}.items() <= {each.code: each.name for each in sdk.get_target_languages()}.items()
    before = sdk.get_usage().character.count
    sdk.translate_text(HOUSE, target_lang="FR")
    assert sdk.get_usage().character.count == before + len(HOUSE) and not sdk.get_usage().character.limit_reached


def test_mastodon(server):
    languages = server.client.get("/languages", headers={"Content-Type": "application/json"}).json()
    assert "de" in next(language["targets"] for language in languages if language["code"] == "en")
    link = (
        '<a href="https://example.org/a/long/path" translate="no"><span class="invisible">https://</span>'
        '<span class="ellipsis">example.org/a/lo</span><span class="invisible">ng/path</span></a>'
    )
    emoji = '<span translate="no">:party:</span>'
    texts = [f"<p>Read the news at {link} today {emoji}</p>", "", "Cats &amp; dogs are &lt;not&gt; friends"]
    request = {"q": texts, "source": "auto", "target": "de", "format": "html", "api_key": None}
    reply = server.client.post("/translate", json=request).json()
    content, description, option = reply["translatedText"]
    assert link in content and emoji in content and "Lesen Sie" in content and description == ""
    assert "Hunde" in option and "&lt;" in option and "<" not in option
    assert [each["language"] for each in reply["detectedLanguage"]] == ["en"] * 3


def test_weblate(server):
    request = {"q": ["test", "Delete [X7X] files from [X23X]?"], "source": "en", "target": "de", "api_key": ""}
    check, question = server.client.post("/translate", json=request).json()["translatedText"]
    assert check.lower() == "test" and "[X7X]" in question and "[X23X]" in question and "Dateien" in question
    assert server.client.post("/translate", data=request | {"q": HOUSE}).json() == {"translatedText": HAUS}


def test_weblate_as_a_deepl_client(server):
    headers = {"Authorization": "DeepL-Auth-Key key"}
    targets = server.client.get("/v2/languages?type=target", headers=headers).json()
    assert {"language": "DE", "name": "German", "supports_formality": False} in targets
    for resource in ("translate_text", "glossary"):
        found = server.client.get("/v3/languages", params={"resource": resource}, headers=headers).json()
        sides = {each["lang"]: (each["usable_as_source"], each["usable_as_target"]) for each in found}
        assert (sides["en"], sides["de"]) == ((True, False), (False, True))
        assert not any("formality" in each["features"] for each in found)
    request = {"text": ['Delete <x id="7"></x> files?'], "source_lang": "EN", "target_lang": "DE"}
    request |= {"tag_handling": "xml", "ignore_tags": ["x"], "formality": "default", "context": "A menu."}
    for body in ("json", "data"):
        (result,) = server.client.post("/v2/translate", headers=headers, **{body: request}).json()["translations"]
        assert '<x id="7"></x>' in result["text"] and "Dateien" in result["text"]


def test_deep_translator(server):
    query = {"auth_key": "key", "source_lang": "en", "target_lang": "de", "text": HOUSE}
    assert server.client.get("/v2/translate", params=query).json()["translations"][0]["text"] == HAUS


def test_deepl_documents(sdk, translator, tmp_path):
    source = DOCUMENTS.with_name("reported") / "fields.docx"
    translator.translate_file(source, tmp_path / "ours.docx", "en", "de")
    status = sdk.translate_document_from_filepath(source, tmp_path / "theirs.docx", target_lang="DE")
    ours, theirs = (zipfile.ZipFile(tmp_path / f"{name}.docx").read("word/document.xml") for name in ("ours", "theirs"))
    assert status.done and status.billed_characters > 20 and ours == theirs


def test_a_deepl_document_that_is_unready_foreign_or_bad(sdk, server):
    handle = sdk.translate_document_upload("\n".join(many_sentences(2000)), filename="a.txt", target_lang="DE")
    with pytest.raises(deepl.DocumentNotReadyException):
        sdk.translate_document_download(handle, io.BytesIO())
    until(lambda: sdk.translate_document_get_status(handle).seconds_remaining)
    with pytest.raises(deepl.DeepLException, match="no such file"):
        sdk.translate_document_get_status(deepl.DocumentHandle(handle.document_id, "0" * 24))
    assert server.client.delete(f"/jobs/{handle.document_id}{handle.document_key}").status_code == 204
    until(lambda: server.metric("tolka_queue_depth") == 0, 10)

    handle = sdk.translate_document_upload(b"no archive", filename="a.docx", target_lang="DE")
    until(lambda: "a.docx" in (sdk.translate_document_get_status(handle).error_message or ""))
    with pytest.raises(deepl.DeepLException, match="only as"):
        sdk.translate_document_upload(HOUSE, filename="a.txt", target_lang="DE", output_format="docx")


def test_google(server):
    client = translate_v2.Client(credentials=AnonymousCredentials(), client_options={"api_endpoint": server.url})
    assert server.url == client._connection.API_BASE_URL
    assert client.translate(f"<b>{HOUSE}</b>", "de") == {
        "input": f"<b>{HOUSE}</b>",
        "translatedText": f"<b>{HAUS}</b>",
        "detectedSourceLanguage": "en",
    }
    texts = client.translate(["A & B < C", ""], "de-CH", "text", "en", model="nmt")
    assert [each["translatedText"] for each in texts] == ["A & B < C", ""] and texts[0]["model"] == "nmt"
    found = client.detect_language([HOUSE, "Мы живём в маленьком доме у моря."])
    assert [each["language"] for each in found] == ["en", "ru"] and 0.9 < found[0]["confidence"] <= 1
    assert {"language": "de", "name": "ドイツ語"} in client.get_languages("ja")
    with pytest.raises(BadRequest, match="not installed"):
        client.translate(HOUSE, "ja")
    reply = server.client.get("/language/translate/v2", params={"q": [HOUSE] * 2, "target": "de", "source": "en"})
    assert reply.json() == {"data": {"translations": [{"translatedText": HAUS}] * 2}}


def test_gnome_dialect(server):
    assert server.client.get("/spec").json()["info"]["title"] == "LibreTranslate"
    assert server.client.get("/openapi.json").json()["info"]["title"] == "Tolka"
    assert "confidence" in server.client.post("/detect", data={"q": "hello", "api_key": "key"}).json()[0]


def test_discourse(server):
    assert server.client.post("/detect", data={"q": HOUSE, "api_key": ""}).json()[0]["language"] == "en"
    form = {"q": f"<p>{HOUSE}</p>", "source": "en", "target": "de", "format": "html", "api_key": ""}
    reply = server.client.post("/translate", data=form)
    assert (reply.status_code, reply.json()) == (200, {"translatedText": f"<p>{HAUS}</p>"})


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_no_generated_request_gets_a_5xx(server, mode):
    operations = [
        each.ok() for each in schemathesis.openapi.from_url(server.url + "/openapi.json").get_all_operations()
    ]
    assert len(operations) > 10
    for operation in operations:

        @given(operation.as_strategy(generation_mode=mode))
        @settings(max_examples=30, suppress_health_check=list(HealthCheck))
        def answered(case):
            case.call_and_validate(checks=[not_a_server_error], timeout=60)

        if mode.is_positive or operation.body:  # No request to the others can be wrong.
            answered()
