"""Several processes give what one gives, with the same limits, metrics, jobs and shutdown."""

import io
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from tests.service.documents.test_rule import FILES
from tests.support.samples import many_sentences
from tests.support.server import running_server, until
from tests.support.tiny import tiny_model
from tolka import EngineError, InputError, Translator
from tolka.documents.files import read_file, written
from tolka.documents.options import FileOptions
from tolka.processes import group
from tolka.registry.settings import RunSettings
from tolka_models.description import SearchDefaults
from tolka_models.files import make_once

TINY = {"source": "en", "target": "xx"}


def children(process):
    return [each for each in process.children() if "tolka.processes.child" in each.cmdline()]


@pytest.fixture(scope="module")
def terse(tmp_path_factory):
    """A tiny model that writes little, so that much text is quick."""
    model, search = tiny_model(), SearchDefaults(beam=1, length_ratio=0.1, length_extra=4)
    model = replace(model, description=model.description.model_copy(update={"search": search}))
    return make_once(tmp_path_factory.mktemp("terse") / "bundle", model.write)


@pytest.fixture(scope="module")
def remote():
    """One whose child does all the work."""
    with Translator(processes=2) as translator:
        translator._group._loads[None] = 10**9
        yield translator


@pytest.mark.parametrize(
    ("settings", "processes", "lasting", "expected"),
    [
        (RunSettings(workers=2), None, True, [2]),
        (RunSettings(workers=2), None, False, [1, 1]),
        (RunSettings(workers=9), None, False, [2, 2, 2, 2, 1]),
        (RunSettings(workers=7), 2, True, [4, 3]),
        (RunSettings(workers=1), 2, True, [1, 1]),
        (RunSettings("cuda", workers=8), None, False, [8]),
    ],
)
def test_workers_are_shared_out(settings, processes, lasting, expected):
    assert [each.workers for each in settings.in_processes(processes, lasting)] == expected


def test_every_format_comes_back_as_from_one_process(remote, translator):
    def translated(translator, name):
        file = read_file(io.BytesIO(FILES[name]), name, FileOptions(), "en", "de")
        warnings = []
        return b"".join(written(file, translator.stream(file.passages(), "en", "de"), warnings.append)), warnings

    for name in FILES:
        assert translated(remote, name) == translated(translator, name), name
    assert remote.models["t5-small-pvq"].engine.counts()["sentences"] == 1  # Its warm-up.


@pytest.mark.parametrize("languages", [("en", "fr"), ("auto", "de"), ("en", "en")])
@pytest.mark.parametrize("format", ["text", "html"])
def test_results_are_whole(remote, translator, languages, format):
    texts = ["The <B>red</B> house &amp; {name}. It costs £5.", "请发邮件到help@example.org。", ""]
    options = {"format": format, "alternatives": 2, "glossary": {"house": "Villa"}, "by_sentence": format == "text"}
    found, expected = (each.translate(texts, *languages, **options) for each in (remote, translator))
    assert found == expected and [each.sentences for each in found] == [each.sentences for each in expected]


def test_a_large_request_is_shared_and_its_limit_is_on_the_whole(terse, monkeypatch):
    monkeypatch.setattr(group, "PIECE", 500)
    texts = many_sentences(100)
    with (
        Translator(terse, 2, processes=2, max_queue=200, repair=False) as two,
        Translator(terse, 2, repair=False) as one,
    ):
        assert two.translate(texts, "en", "xx") == one.translate(texts, "en", "xx")
        own, both = two.models["tiny"].engine.counts(), two.status().result().counts["tiny"]
        assert 20 < own["sentences"] < both["sentences"] - 20
        with pytest.raises(InputError, match="limit is 200"):
            two.translate(texts * 2, "en", "xx")


def test_cancelling_reaches_a_child(remote):
    def counts():
        return remote.status().result().counts["t5-small-pvq"]

    before, pending = counts()["sentences"], remote.submit(many_sentences(3000), "auto", "de")
    until(lambda: counts()["waiting"])
    pending.future.cancel()
    until(lambda: not counts()["waiting"])
    assert counts()["sentences"] - before < 1500


def test_a_dead_child_fails_its_requests_and_shows_while_the_rest_go_on(terse):
    others = children(psutil.Process())
    with Translator(terse, 2, processes=2, repair=False) as translator:
        (child,) = set(children(psutil.Process())) - set(others)
        child.suspend()
        pending = translator.submit(many_sentences(1000), "en", "xx")
        until(lambda: translator.models["tiny"].engine.counts()["sentences"] > 1)
        child.kill()
        with pytest.raises(EngineError, match="process has ended"):
            pending.result()
        assert "process has ended" in translator.status().result().problem
        assert len(translator.translate(many_sentences(1000), "en", "xx")) == 1000


def test_the_command_starts_processes_only_for_much_text(terse):
    command = [sys.executable, "-m", "tolka", "translate", "--from", "en", "--to", "xx", "--model", str(terse)]
    pipe, lines = subprocess.PIPE, "\n".join(many_sentences(4000)) + "\n"
    with subprocess.Popen(
        [*command, "--workers", "2", "--repair", "0"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    ) as process:
        print("Anna", file=process.stdin, flush=True)
        assert process.stdout.readline() and not children(psutil.Process(process.pid))
        with ThreadPoolExecutor() as threads:
            threads.submit(print, lines, end="", file=process.stdin, flush=True)
            assert all(process.stdout.readline() for _ in range(4000))
        (child,) = children(psutil.Process(process.pid))
        process.kill()
    until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_a_server_counts_for_all_and_finishes_its_work_when_all_are_told_to_stop(terse):
    options = "--model", str(terse), "--processes", "2", "--repair", "0", "--sentence-cache", "0"
    with running_server(*options) as server, ThreadPoolExecutor() as threads:
        (child,), client = children(psutil.Process(server.process.pid)), server.client
        assert client.get("/ready").status_code == 200 and server.metric("tolka_sentences_total") == 2
        client.post("/translate", json=TINY | {"q": ["the boat"] * 2000})
        assert server.metric("tolka_sentences_total") == 2002
        assert (
            server.metric("process_resident_memory_bytes") > 1.3 * psutil.Process(server.process.pid).memory_info().rss
        )

        content = "\n\n".join(many_sentences(1500))
        job = client.post("/jobs", data=TINY, files={"file": ("a.txt", content)}).json()["id"]
        until(lambda: client.get(f"/jobs/{job}").json()["status"] == "done")
        assert client.get(f"/download_file/{job}").text.count("\n") == content.count("\n")

        reply = threads.submit(client.post, "/translate", json=TINY | {"q": many_sentences(2000)})
        until(lambda: server.metric("tolka_queue_depth"))
        for pid in (child.pid, server.process.pid):
            os.kill(pid, signal.SIGTERM)
        assert len(reply.result().json()["translatedText"]) == 2000
        server.process.wait(30)
    until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_processes_share_their_weights(remote):
    remote.translate(["The house is wonderful."], "en", "de")
    (child,) = [each for each in children(psutil.Process()) if each.pid in remote.status().result().pids]
    mapped = [part for part in child.memory_maps() if part.path.endswith(("weights.bin", ".npy"))]
    assert sum(part.rss - part.private_clean - part.anonymous for part in mapped) > 35e6


@pytest.mark.parametrize(("large", "processes"), [(1000, 2), (10, 1)])
def test_each_process_has_the_memory_unless_it_is_large(terse, tmp_path, monkeypatch, large, processes):
    monkeypatch.setattr("tolka.memories.LARGE", large)
    (tmp_path / "m.tsv").write_text("the boat\tлодка\n", "utf-8")
    with Translator(terse, 4, processes=None, serving=True, memory=f"en-xx={tmp_path / 'm.tsv'}") as translator:
        assert len(translator.status().result().pids) == processes
        assert {result.text for result in translator.translate(["the boat"] * 2000, "en", "xx")} == {"лодка"}
