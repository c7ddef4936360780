"""A real server with the real default model, and a tiny second one."""

import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from samples import SENTENCES, many_sentences
from server import running_server
from tolka import Translator
from tolka.api.app import create_app

REQUEST = {"q": "The house is wonderful.", "source": "en", "target": "de"}


@pytest.fixture(scope="module")
def server(tiny_bundle):
    with running_server("--model", "t5-small-pvq", "--model", str(tiny_bundle), "--max-texts", "50") as server:
        yield server


def post(server, **fields):
    return server.client.post("/translate", json=REQUEST | fields)


def test_a_string_gives_a_string(server):
    reply = post(server, source="EN", format="text", api_key=None)
    assert reply.json() == {"translatedText": "Das Haus ist wunderbar."}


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
    reply = post(server, q=["", "Anna"], target="xx").json()
    assert reply["translatedText"] == ["", "Anna"] and [len(warnings) for warnings in reply["warnings"]] == [0, 1]
    assert post(server, q="HOME").json()["translatedText"] == "STARTSEITE"
    metrics = server.client.get("/metrics").text
    assert (
        'tolka_warnings_total{kind="loop"} 1.0' in metrics and 'tolka_repairs_total{kind="untranslated"} 1.0' in metrics
    )


def test_concurrent_clients_get_their_own_answers(server, translator):
    texts = many_sentences(32)
    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(lambda text: post(server, q=text).json()["translatedText"], texts))
    assert replies == [result.text for result in translator.translate(texts, "en", "de")]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"target": "tlh"}, "'tlh' is not supported"),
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


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[" * 100_000, json.dumps(REQUEST | {"q": "\ud800"}).encode()])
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
        families = text_string_to_metric_families(server.client.get("/metrics").text)
        return {
            (sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples
        }

    before = read()
    post(server, q="It rains. We stay at home.")
    server.client.get("/secret-path")
    after = read()
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert grown["tolka_requests_total", "/translate", "200"] == grown["tolka_request_seconds_count", "/translate"] == 1
    assert grown["tolka_sentences_total", "t5-small-pvq"] == 2
    assert grown["tolka_batch_size_sum", "t5-small-pvq"] > grown["tolka_target_tokens_total", "t5-small-pvq"] > 4
    assert after["tolka_queue_depth", "t5-small-pvq"] == 0
    assert "secret" not in str(after)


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
