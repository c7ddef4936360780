"""LibreTranslate's /translate, and the status routes, of a real server."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from starlette.testclient import TestClient

from tests.support.samples import SENTENCES, many_sentences
from tolka import Translator
from tolka.api.app import create_app

REQUEST = {"q": "The house is wonderful.", "source": "en", "target": "de"}


def post(server, **fields):
    return server.client.post("/translate", json=REQUEST | fields)


def test_a_string_gives_a_string(server):
    reply = post(server, source="EN", format="text", api_key=None)
    assert reply.json() == {"translatedText": "Das Haus ist wunderbar."}


@pytest.mark.parametrize("way", ["json", "data", "params", "multipart"])
def test_fields_come_in_any_way(server, way):
    fields = REQUEST | {"source": "en-US", "target": "de_DE", "alternatives": "0", "beam": ""}
    request = {"files": {key: (None, value) for key, value in fields.items()}} if way == "multipart" else {way: fields}
    assert server.client.post("/translate", **request).json() == {"translatedText": "Das Haus ist wunderbar."}


def test_a_list_gives_what_python_gives(server, translator):
    texts = ["", *SENTENCES]
    expected = translator.translate(texts, "en", "de", beam=3, alternatives=2)
    assert post(server, q=texts, beam=3, alternatives=2, model="t5-small-pvq").json() == {
        "translatedText": [result.text for result in expected],
        "alternatives": [list(result.alternatives) for result in expected],
    }


def test_html_and_a_glossary(server):
    reply = post(server, q="<p>The <b>house</b> is wonderful.</p>", format="html", glossary={"house": "Gebäude"})
    assert reply.json() == {"translatedText": "<p>Das <b>Gebäude</b> ist wunderbar.</p>"}


def test_damage_that_stays_is_reported_and_counted(server):
    def counts():
        return server.metric("tolka_warnings_total"), server.metric("tolka_repairs_total", kind="untranslated")

    warnings, repairs = counts()
    reply = post(server, q=["", "Anna"], target="xx").json()
    assert reply["translatedText"] == ["", "Anna"] and [len(warnings) for warnings in reply["warnings"]] == [0, 1]
    assert post(server, q="HOME").json()["translatedText"] == "STARTSEITE"
    assert counts() == (warnings + 1, repairs + 1)


def test_concurrent_clients_get_their_own_answers(server, translator):
    texts = many_sentences(32)
    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(lambda text: post(server, q=text).json()["translatedText"], texts))
    assert replies == [result.text for result in translator.translate(texts, "en", "de")]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"target": "tlh"}, "'tlh' is not installed"),
        ({"target": None}, "target"),
        ({"q": 5}, "q"),
        ({"q": ""}, "non-empty"),
        ({"q": []}, "non-empty"),
        ({"q": ["a", None]}, "list of strings"),
        ({"q": ["a"] * 51}, "limit is 50"),
        ({"beam": 0}, "beam"),
        ({"beam": 1000}, "beam"),
        ({"beam": True}, "beam"),
        ({"alternatives": "many"}, "alternatives"),
        ({"format": "pdf"}, "format"),
        ({"glossary": {"house": "a\nb"}}, "one line"),
        ({"q": "<div>" * 300, "format": "html"}, "nests more than 200"),
        ({"model": "google-t5/t5-base"}, "not loaded"),
        ({"model": "tiny"}, "available: en→xx"),
    ],
)
def test_bad_fields_are_named(server, fields, cause):
    reply = post(server, **fields)
    assert reply.status_code == 400 and cause in reply.json()["error"]


@pytest.mark.parametrize("body", [b"{", b"\xff", b"[" * 100_000, json.dumps(REQUEST | {"q": "\ud800"}).encode()])
def test_broken_json_is_named(server, body):
    reply = server.client.post("/translate", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 400 and "JSON" in reply.json()["error"]


def test_a_large_body_is_refused_even_without_a_length(server):
    reply = server.client.post("/translate", content=(b" " * 10_000 for _ in range(101)))
    assert reply.status_code == 413 and "1000000 bytes" in reply.json()["error"]


def test_languages(server):
    languages = {language["code"]: language for language in server.client.get("/languages").json()}
    assert languages["en"] == {"code": "en", "name": "English", "targets": ["de", "fr", "ro", "xx"]}
    assert languages["ro"] == {"code": "ro", "name": "Romanian", "targets": []}


def test_models(server):
    default, tiny = server.client.get("/models").json()
    assert default["pairs"] == [["en", "de"], ["en", "fr"], ["en", "ro"]]
    assert default["pvq"] == {"mode": "rescored", "clusters": 251, "shared_dims": 368, "exclusive_dims": 144}
    assert (tiny["pvq"], tiny["decoder"], tiny["embedding_bytes"]) == (None, "transformer", 80 * 32 * 4)
    assert tiny["bytes"] > tiny["embedding_bytes"] and not tiny["context_gate"] and not tiny["bidirectional"]


def test_metrics_count_a_request(server):
    def read():
        requests = server.metric("tolka_requests_total", route="/translate", status="200")
        timed = server.metric("tolka_request_seconds_count", route="/translate")
        names = ("tolka_sentences_total", "tolka_target_tokens_total", "tolka_batch_size_sum")
        return np.array([requests, timed, *(server.metric(name, model="t5-small-pvq") for name in names)])

    before = read()
    post(server, q="It rains. We stay at home.")
    requests, timed, sentences, tokens, rows = read() - before
    assert (requests, timed, sentences) == (1, 1, 2) and rows > tokens > 4
    server.client.get("/secret-path")
    assert "secret" not in server.client.get("/metrics").text


def test_openapi_describes_the_request(server):
    operation = server.client.get("/openapi.json").json()["paths"]["/translate"]["post"]
    assert operation["requestBody"]["content"]["application/json"]["schema"]["required"] == ["q", "source", "target"]
    assert server.client.get("/docs").status_code == 200


def test_it_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert [item.laddr.ip for item in connections if item.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_stopped_workers_show_in_health(tiny_bundle):
    with Translator(tiny_bundle, 1) as translator:
        client = TestClient(create_app(translator))
        assert client.get("/health").json() == {"status": "ok"}
    assert [client.get(route).status_code for route in ("/health", "/ready")] == [503, 503]
    assert client.post("/translate", json=REQUEST | {"target": "xx"}).status_code == 500
