"""/translate_file, /jobs and their downloads."""

import email.policy
import io
import time
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support.paths import DOCUMENTS
from tests.support.samples import many_sentences
from tests.support.server import until
from tolka.api.job_store import LIFETIME, SILENCE, JobStatus, JobStore


def upload(server, name, content, **fields):
    form = {"source": "auto", "target": "de"} | fields
    return server.client.post("/translate_file", data=form, files={"file": (name, content)})


@pytest.mark.parametrize("name", ["sample.txt", "sample.html", "sample.srt"])
def test_a_download_is_what_python_writes(server, translator, tmp_path, name):
    translator.translate_file(DOCUMENTS / name, tmp_path / name, "en", "de")
    url = upload(server, name.upper(), (DOCUMENTS / name).read_bytes()).json()["translatedFileUrl"]
    reply = server.client.get(url)
    assert url.startswith(server.url) and reply.content == (tmp_path / name).read_bytes()
    assert reply.headers["content-disposition"] == f'attachment; filename="SAMPLE.de{Path(name).suffix}"'
    assert reply.headers["content-type"] == "application/octet-stream"


@pytest.mark.parametrize("name", ["../../up.txt", "C:\\Users\\Jörg\\a b;c=d.txt", "水" * 200 + ".txt"])
def test_any_name_is_only_a_label(server, name):
    first, second = (upload(server, name, b"Thank you.").json()["translatedFileUrl"] for _ in range(2))
    assert first != second and "Dank" in server.client.get(first).text


@pytest.mark.parametrize(
    ("name", "content", "status", "cause"),
    [
        ("a.pdf", b"%PDF", 400, "must end in one of"),
        ("a.docx", b"no archive", 400, "a.docx"),
        ("a.txt", "Café".encode("cp1252"), 400, "encoding"),
        ("a.txt", b"a" * 10_000_001, 413, "10000000 bytes"),
    ],
    ids=["format", "corrupt", "encoding", "size"],
)
def test_a_bad_upload_is_named(server, name, content, status, cause):
    reply = upload(server, name, content)
    assert reply.status_code == status and cause in reply.json()["error"]


def test_an_encoding_can_be_stated(server):
    url = upload(server, "a.txt", "Thank you.".encode("utf-16"), encoding="utf-16").json()["translatedFileUrl"]
    assert "Dank" in server.client.get(url).text


@pytest.mark.parametrize("name", ["0" * 40 + ".a.txt", "..%2F..%2Fetc%2Fhostname"])
def test_an_unknown_download_is_not_found(server, name):
    reply = server.client.get(f"/download_file/{name}")
    assert reply.status_code == 404 and reply.json()["error"]


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [
        ("notes.markdown", "notes.de.markdown"),
        ("The Long Name of a Series (2019) - Season 1 - Episode 02.txt", None),
        ("第２話 100% #1.txt", None),
        ("C:\\a\\b*\u202ec.txt", "b__c.de.txt"),
    ],
)
def test_a_download_keeps_its_whole_name(server, name, saved_as):
    url = upload(server, "a.txt", b"Thank you.", filename=name).json()["translatedFileUrl"]
    header = email.policy.HTTP.header_factory(
        "content-disposition", server.client.get(url).headers["content-disposition"]
    )
    assert (
        header.params["filename"] == unquote(url).split("/")[-1][41:] == (saved_as or name.replace(".txt", ".de.txt"))
    )


def test_a_file_that_comes_back_as_it_was_says_so(server):
    reply = upload(server, "a.txt", b"Wir wohnen in einem kleinen Haus am Meer.")
    assert "Nothing was translated" in reply.json()["warnings"][0]
    assert "warnings" not in upload(server, "a.txt", b"Thank you.").json()


def started(server, content, **fields):
    form = {"source": "en", "target": "de"} | fields
    return server.client.post("/jobs", data=form, files={"file": ("a.txt", content)})


def test_a_job_shows_progress_and_its_result_can_be_deleted(server):
    lines = many_sentences(150, seed=5)
    reply, seen = started(server, "\n".join(lines).encode(), glossary='{"bicycle": "Velo"}'), []
    path, download = (f"/{route}/{reply.json()['id']}" for route in ("jobs", "download_file"))
    assert reply.status_code == 202 and server.client.get(download).status_code == 404
    until(lambda: seen.append(server.client.get(path).json()) or seen[-1]["status"] == "done")
    shares = [each["progress"] for each in seen]
    assert shares == sorted(shares) and shares[-1] == 1 and any(0 < share < 1 for share in shares)
    text = server.client.get(download).text
    assert len(text.split("\n")) == 150 and text.count("Velo") == "".join(lines).count("bicycle")
    assert server.client.delete(path).status_code == 204 and server.client.get(download).status_code == 404


def test_a_job_is_refused_at_once_or_fails_with_its_cause(server):
    assert started(server, b"Hi", target="ja").json()["code"] == "not_installed"
    path = "/jobs/" + started(server, "Café".encode("cp1252")).json()["id"]
    until(lambda: server.client.get(path).json()["status"] == "error")
    assert server.client.get(path).json()["code"] == "encoding"


def later(monkeypatch, seconds):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + seconds + 1)


@pytest.mark.parametrize("in_folder", [False, True])
def test_results_expire_and_other_files_stay(tmp_path, monkeypatch, in_folder):
    store, foreign, job = JobStore(tmp_path if in_folder else None), tmp_path / "notes.txt", JobStatus(name="a.de.txt")
    foreign.write_text("Mine")
    (file := io.BytesIO()).write(b"Hallo")
    store.add(job, "client", 5)
    assert store.update(job.model_copy(update={"status": "done"}), file)
    assert b"".join(store.result(job.id).chunks) == b"Hallo"
    later(monkeypatch, LIFETIME)
    assert store.result(job.id) is None and store.sweep() == 0 and list(tmp_path.iterdir()) == [foreign]


def test_the_job_of_a_killed_replica_does_not_run_for_ever(tmp_path, monkeypatch):
    JobStore(tmp_path).add(job := JobStatus(name="a.de.txt"), "client", 5)
    assert JobStore(tmp_path).status(job.id).status == "queued"
    later(monkeypatch, SILENCE)
    assert "has stopped" in JobStore(tmp_path).status(job.id).error
