"""Keys, limits and faults of a real server."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import deepl
import pytest
from google.api_core.exceptions import Forbidden
from google.auth import api_key
from google.cloud import translate_v2
from starlette.testclient import TestClient

from tests.support.samples import many_sentences
from tests.support.server import running_server, until
from tolka import EngineError, InputError, Translator
from tolka.api.access import read_keys
from tolka.api.app import create_app
from tolka.api.settings import ServerSettings
from tolka.engine import pool
from tolka.engine.search import Search

KEY, SLOW_KEY, OTHER_KEY, ORIGIN = "sesame-1", "sesame-2", "sesame-3", "https://app.example"
REQUEST = {"q": "The confidential house.", "source": "en", "target": "de", "api_key": KEY}
TINY = REQUEST | {"target": "xx"}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("guarded") / "log"


@pytest.fixture(scope="module")
def guarded(log):
    (keys := log.with_name("keys")).write_text(f"# Ours\n{KEY}\n{SLOW_KEY} 3/hour\n{OTHER_KEY}\n")
    options = ["--api-keys", str(keys), "--cors-origin", ORIGIN, "--max-queue", "1000", "--workers", "1"]
    with log.open("wb") as file, running_server(*options, stdout=file, stderr=file) as server:
        yield server


def unanswered(server, texts):
    """A connection whose request has been queued."""
    body = json.dumps(REQUEST | {"q": texts}).encode()
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port))
    connection.sendall(b"POST /translate HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
    until(lambda: server.metric("tolka_queue_depth") > len(texts) / 2)
    return connection


@pytest.mark.parametrize(("key", "status"), [(f" {KEY}\n", 200), (None, 400), ("", 400), ("sesame", 403), (["ö"], 403)])
def test_a_key_is_needed(guarded, key, status):
    for route in ("/translate", "/detect"):
        assert guarded.client.post(route, json=REQUEST | {"api_key": key}).status_code == status


def test_an_upload_needs_a_key_and_the_languages_do_not(guarded):
    form = {"source": "en", "target": "de"}
    assert "API key" in guarded.client.post("/translate_file", data=form, files={"file": ("a.txt", b"Hi")}).text
    assert guarded.client.get("/frontend/settings").json()["keyRequired"] and guarded.client.get("/languages").json()


def test_deepl_keys(guarded):
    assert "Dank" in deepl.DeepLClient(KEY, server_url=guarded.url).translate_text("Thank you.", target_lang="DE").text
    with pytest.raises(deepl.AuthorizationException):
        deepl.DeepLClient("sesame", server_url=guarded.url).get_usage()


def test_google_keys(guarded):
    def client(key):
        return translate_v2.Client(credentials=api_key.Credentials(key), client_options={"api_endpoint": guarded.url})

    assert "Dank" in client(KEY).translate("Thank you.", "de")["translatedText"]
    with pytest.raises(Forbidden, match="Invalid API key"):
        client("sesame").get_languages()
    statuses = [guarded.client.get("/language/translate/v2/languages", params=each) for each in ({"key": KEY}, {})]
    assert [each.status_code for each in statuses] == [200, 403]


def test_gnome_dialect_knows_the_refusals_by_their_words(guarded):
    errors = [guarded.client.post("/detect", data={"q": "hello", "api_key": key}).json()["error"] for key in ("", "a")]
    assert errors == ["Please contact the server operator to obtain an API key", "Invalid API key"]


def test_each_key_has_its_own_rate(guarded):
    slow = REQUEST | {"q": ["Yes.", "No."], "api_key": SLOW_KEY}
    first, second, other = (guarded.client.post("/translate", json=each) for each in (slow, slow, REQUEST))
    assert [reply.status_code for reply in (first, second, other)] == [200, 429, 200]
    assert second.json()["error"].startswith("Slowdown:") and 3000 < int(second.headers["Retry-After"]) <= 3600


def test_cors_is_only_for_the_origins_given(guarded, server):
    def allowed(server, origin):
        return server.client.get("/languages", headers={"Origin": origin}).headers.get("access-control-allow-origin")

    assert [allowed(guarded, ORIGIN), allowed(guarded, "https://b.example"), allowed(server, ORIGIN)] == [
        ORIGIN,
        None,
        None,
    ]


def test_a_repeated_sentence_is_not_searched_again(guarded):
    def ask(address):
        return guarded.client.post("/translate", json=REQUEST | {"q": f"Write to {address} today."}).json()

    first, searched = ask("a@example.org"), guarded.metric("tolka_sentences_total")
    assert ask("b@example.org") == {"translatedText": first["translatedText"].replace("a@", "b@")}
    assert guarded.metric("tolka_sentences_total") == searched and guarded.metric("tolka_cache_hits_total")


def test_a_full_queue_refuses_and_a_client_that_leaves_frees_it(guarded):
    texts, before = many_sentences(2000, seed=1), guarded.metric("tolka_sentences_total")
    with unanswered(guarded, texts[:1000]), unanswered(guarded, texts[1000:]):
        until(lambda: guarded.metric("tolka_queue_depth") > 1000)
        refusal = guarded.client.post("/translate", json=REQUEST | {"q": texts[:20]})
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "5")
        assert [guarded.client.get(route).status_code for route in ("/health", "/ready")] == [200, 200]
        assert guarded.client.post("/translate", json=REQUEST | {"q": texts[:20], "api_key": OTHER_KEY}).is_success
        assert guarded.client.post("/translate", json=REQUEST | {"q": "A short one passes."}).status_code == 200
    until(lambda: guarded.metric("tolka_queue_depth") == 0)
    assert guarded.metric("tolka_sentences_total") - before < 1000


def test_sigterm_finishes_accepted_requests_and_nothing_private_was_written(guarded, log):
    """It ends the server, so it stands last of those that use it."""
    guarded.client.post("/translate", params=REQUEST)
    guarded.client.post("/translate", params=REQUEST | {"beam": "confidential"})
    metrics = guarded.client.get("/metrics").text
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(guarded.client.post, "/translate", json=REQUEST | {"q": many_sentences(100, seed=2)})
        until(lambda: guarded.metric("tolka_queue_depth"))
        guarded.process.terminate()
        assert len(list(filter(None, reply.result().json()["translatedText"]))) == 100
    guarded.process.wait(30)
    written = log.read_text() + metrics
    assert "Finished server process" in written and "confidential" not in written and "sesame" not in written


def test_a_stuck_worker_fails_its_callers_and_shows_in_health(tiny_bundle, monkeypatch):
    monkeypatch.setattr(pool, "STUCK_SECONDS", 1)
    freed = threading.Event()
    with Translator(tiny_bundle, 1) as translator:
        monkeypatch.setattr(Search, "step", lambda search: freed.wait(60) and {})
        with pytest.raises(EngineError, match="a step took over"):
            translator.translate(["Anna"], "en", "xx")
        reply = TestClient(create_app(translator)).get("/health")
        assert reply.status_code == 503 and "a step took over" in reply.json()["error"]
    freed.set()


def test_requests_in_progress_are_bounded(tiny_bundle, monkeypatch):
    entered, freed, step = threading.Event(), threading.Event(), Search.step
    with Translator(tiny_bundle, 1) as translator, ThreadPoolExecutor() as threads:
        monkeypatch.setattr(Search, "step", lambda search: (entered.set(), freed.wait(60), step(search))[-1])
        client = TestClient(create_app(translator, ServerSettings(max_requests=1)))
        first = threads.submit(client.post, "/translate", json=TINY)
        entered.wait(60)
        second = client.post("/v2/translate", json={"text": ["Anna"], "target_lang": "XX"})
        freed.set()
        assert (first.result().status_code, second.status_code) == (200, 503) and "limit" in second.json()["message"]


def test_an_unforeseen_error_is_logged_without_its_text(tiny_bundle, monkeypatch, caplog):
    with Translator(tiny_bundle, 1) as translator:
        monkeypatch.setattr("tolka.pipeline.split.protect", lambda masked, *_: int(masked.text))
        reply = TestClient(create_app(translator)).post("/translate", json=TINY)
    assert reply.status_code == 500 and "ValueError" in caplog.text and "confidential" not in caplog.text + reply.text


@pytest.mark.parametrize(
    "saved", [b"a\nb 5/minute\n", b"\xef\xbb\xbfa \r\n\r\n# c\r\nb\t5/minute", b"a\rb 5/minute\ra"]
)
def test_a_keys_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "keys").write_bytes(saved)
    assert read_keys(tmp_path / "keys") == {"a": None, "b": "5/minute"}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [(b"# None\n", "has no key"), (b"a\nmy secret\n", "line 2 has no valid rate"), ("a".encode("utf-16"), "not UTF-8")],
)
def test_a_bad_keys_file_is_named(tmp_path, saved, cause):
    (tmp_path / "keys").write_bytes(saved)
    with pytest.raises(InputError, match=cause) as refusal:
        read_keys(tmp_path / "keys")
    assert "secret" not in str(refusal.value)
