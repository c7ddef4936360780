"""/translate_file and its downloads."""

import io
import time
from pathlib import Path

import pytest

from tests.support.paths import DOCUMENTS
from tolka.api.downloads import LIFETIME, Downloads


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


@pytest.mark.parametrize("in_folder", [False, True])
def test_downloads_expire_and_other_files_stay(tmp_path, monkeypatch, in_folder):
    downloads, foreign = Downloads(tmp_path if in_folder else None), tmp_path / "notes.txt"
    foreign.write_text("Mine")
    file = io.BytesIO()
    file.write(b"Hallo")
    download = downloads.find(name := downloads.keep(file, "notes.markdown", "de", "client"))
    assert (download.name, b"".join(download.chunks)) == ("notes.de.markdown", b"Hallo")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + LIFETIME + 1)
    assert downloads.find(name) is None and downloads.sweep() == 0 and list(tmp_path.iterdir()) == [foreign]
