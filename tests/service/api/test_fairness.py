"""No client keeps another out, and what a server has accepted it finishes."""

import asyncio
import os
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

from tests.support.samples import many_sentences
from tests.support.server import running_server, until
from tolka import Translator
from tolka.api.app import create_app
from tolka.api.settings import ServerSettings
from tolka.engine.fairness import admits
from tolka.pipeline.threads import FairSemaphore
from tolka.registry import manager

PAIR = {"source": "en", "target": "de"}
LARGE = "\n".join(many_sentences(2500)).encode()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    (keys := tmp_path_factory.mktemp("shared") / "keys").write_text("greedy\nmodest\nmetered 40/hour\n")
    with running_server("--api-keys", str(keys), "--max-queue", "300", "--max-requests", "100") as server:
        yield server


def upload(server, key, content, name="a.txt"):
    return server.client.post("/translate_file", data=PAIR | {"api_key": key}, files={"file": (name, content)})


def sent(server, path, headers, body, missing=0):
    """A connection on which a request has been sent, but for its last `missing` bytes."""
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {headers['content-type']}\r\n"
    connection.sendall(f"{head}Content-Length: {len(body) + missing}\r\n\r\n".encode() + body)
    return connection


def uploading(server, key, content, missing=0):
    request = httpx.Request("POST", "/", data=PAIR | {"api_key": key}, files={"file": ("a.txt", content)})
    return sent(server, "/translate_file", request.headers, request.read(), missing)


@given(st.lists(st.sampled_from("abc"), max_size=99), st.integers(4, 20))
def test_a_limit_is_whole_for_one_client_and_bounded_for_all(takers, limit):
    held = Counter()
    for client in [*"a" * 50, *takers]:
        held[client] += admits(held, client, 1, limit)
    assert held["a"] == limit and held.total() <= 2 * limit
    assert len(set(takers) - {"a"}) == 0 or held.total() > limit


def test_places_go_to_clients_in_turn_and_a_cancelled_waiter_takes_none():
    async def main():
        places, order = FairSemaphore(1), []

        async def work(client):
            async with places.hold(client):
                order.append(client)
                await asyncio.sleep(0)

        tasks = [asyncio.create_task(work(client)) for client in "aaaaxbcb"]
        tasks.pop(4).cancel()
        await asyncio.gather(*tasks)
        await work("z")
        return "".join(order)

    order = asyncio.run(main())
    assert sorted(order) == list("aaaabbcz") and order.index("c") < 4


def test_large_files_hold_up_neither_a_tiny_one_nor_another_clients(shared):
    with uploading(shared, "greedy", LARGE), uploading(shared, "greedy", LARGE), uploading(shared, "greedy", LARGE):
        until(lambda: shared.metric("tolka_queue_depth") > 300)
        before = shared.metric("tolka_sentences_total")
        assert upload(shared, "greedy", b"Thank you.").is_success
        assert upload(shared, "modest", b"Thank you." + b" " * 200_000).is_success
    until(lambda: shared.metric("tolka_queue_depth") == 0)
    assert shared.metric("tolka_sentences_total") - before < 1000  # The client that left has cancelled its files.


def test_a_full_queue_does_not_abort_a_file(shared):
    with uploading(shared, "greedy", LARGE):
        until(lambda: shared.metric("tolka_queue_depth") > 300)
        reply = upload(shared, "greedy", "\n".join(many_sentences(60, seed=3)).encode())
    assert len(shared.client.get(reply.json()["translatedFileUrl"]).text.split("\n")) == 60


def test_unfinished_uploads_with_no_key_keep_no_one_out(shared):
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(uploading(shared, "", b"Hi", missing=9)) for _ in range(150)]
        assert first.recv(12) == b"HTTP/1.1 503"
        assert upload(shared, "modest", b"Thank you.").is_success and shared.client.get("/ready").is_success


def test_the_rate_and_the_usage_go_by_length(shared):
    def ask(text):
        return shared.client.post("/translate", json=PAIR | {"api_key": "metered", "q": text})

    assert "counts as 100 texts" in ask("Yes.\n" * 5000).json()["error"]
    assert "counts as 100 texts" in upload(shared, "metered", b"Yes.\n" * 5000).json()["error"]
    assert ask("1234\n" * 1000).is_success and upload(shared, "metered", b"<p>Yes.</p>" * 1250, "a.html").is_success
    assert ask("Yes.").status_code == 429
    assert shared.client.get("/v2/usage", params={"auth_key": "metered"}).json()["character_count"] == 10_000


@pytest.mark.parametrize("fields", [{"beam": 16}, {"alternatives": 15}])
def test_a_wide_beam_allows_only_a_shorter_request(shared, fields):
    reply = shared.client.post("/translate", json=PAIR | fields | {"api_key": "greedy", "q": "a" * 250_001})
    assert reply.status_code == 400 and "at a beam of 16 the limit is 250000" in reply.json()["error"]


def test_requests_for_a_loading_model_hold_no_thread(tiny_bundle, monkeypatch):
    entered, loaded, load = threading.Event(), threading.Event(), manager.LoadedModel
    monkeypatch.setattr(manager.ModelManager, "load_what_fits", lambda manager: asyncio.sleep(0))
    with Translator(["t5-small-pvq", tiny_bundle], 1, repair=False) as translator, ThreadPoolExecutor(60) as threads:
        translator.translate(["Hello"], "en", "de")
        monkeypatch.setattr(manager, "LoadedModel", lambda *all: (entered.set(), loaded.wait(60), load(*all))[-1])
        with TestClient(app := create_app(translator, ServerSettings(rate_limit="999/hour"))) as client:
            waiting = [
                threads.submit(client.post, "/translate", json=PAIR | {"q": "Anna", "target": "xx"}) for _ in range(50)
            ]
            until(lambda: entered.is_set() and app.state.service.in_progress.held.total() == 50)
            assert client.post("/translate", json=PAIR | {"q": "Hello"}).is_success and client.get("/languages").json()
            assert not any(reply.done() for reply in waiting)
            loaded.set()
            assert all(reply.result().is_success for reply in waiting)


def test_a_stopping_server_waits_for_its_link_to_be_followed_and_leaves_no_document(tmp_path):
    with running_server(env=os.environ | {"TMPDIR": str(tmp_path)}) as server, ThreadPoolExecutor() as threads:
        reply = threads.submit(upload, server, "", "\n".join(many_sentences(400)).encode())
        until(lambda: server.metric("tolka_queue_depth"))
        server.process.terminate()
        url = reply.result().json()["translatedFileUrl"]
        assert upload(server, "", b"Too late.").status_code == 503
        assert not any(path.is_file() for path in tmp_path.rglob("*"))  # So a killed one leaves none either.
        assert len(server.client.get(url).text.split("\n")) == 400
        server.process.wait(10)


def test_a_server_converts_in_a_child_process(tmp_path):
    with running_server("--home", str(tmp_path)) as server:
        assert not any("/onnx/" in part.path for part in psutil.Process(server.process.pid).memory_maps())
        assert server.client.post("/translate", json=PAIR | {"q": "Thank you."}).is_success
