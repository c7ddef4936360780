"""Formats that are refused, inputs that could be costly, and where output goes."""

import io
import os
import signal
import subprocess
import zipfile

import pytest

from tests.support.commands import GERMAN, TOLKA
from tolka import InputError
from tolka.documents.files import read_file
from tolka.documents.options import FileOptions
from tolka_models.files import atomic_file

HOUSE, HAUS = b"The house is wonderful.\n", b"Das Haus ist wunderbar.\n"


def read(name, data, format=None):
    return list(read_file(io.BytesIO(data), name, FileOptions(format), "en", "de").passages())


def docx(body):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="urn:w"><w:body>{body}</w:body></w:document>')
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("pom.xml", b"<project/>", "not Android's strings"),
        ("app.toml", b"on = true", "settings.*PO or XLIFF"),
        ("letter.rtf", b"{\\rtf1 Hi}", "RTF.*docx"),
        ("paper.pdf", b"%PDF-1.4\n", "PDF"),
        ("book.xls", b"PK\3\4\0\xff", "a spreadsheet"),
        ("<stdin>", b'\xef\xbb\xbf{\r\n  "on": true\r\n}', "such as json"),
        ("<stdin>", b'[{"on": true}]', "such as json"),
        ("<stdin>", b"PK\3\4\0\xff", "seems to be an archive"),
        ("<stdin>", b"<!DOCTYPE html>", "such as html"),
        ("download", b"%PDF-1.7\n", "seems to be PDF"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, data, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(name, data)
    assert name in str(refusal.value) and "encoding" not in str(refusal.value)


@pytest.mark.parametrize("name", ["train.en", "train.pl", "news.en-cs.cs", "test.src", "README", "a.txt"])
@pytest.mark.parametrize("line", ["{name} has left.", "[1] See above.", "「家」です。"])
def test_corpora_stay_text(name, line):
    assert [passage.items for passage in read(name, line.encode())] == [[line]]


def test_any_file_can_be_called_text():
    assert len(read("a.json", b"{\n}", "text")) == 2


def test_paragraphs_without_text_are_not_passages():
    assert len(read("a.docx", docx("<w:p/><w:p><w:r/></w:p>" * 50_000 + "<w:p><w:r><w:t>Hi</w:t></w:r></w:p>"))) == 1


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.docx", docx("<w:p/>" * 1000)),
        ("a.html", b"<p>" * 1000),
        ("a.xlf", b"<g/>" * 1000),
        ("a.md", b"*a* " * 200),
        ("a.srt", b"\r" * 1000),
        ("a.po", b"\n" * 1000),
    ],
    ids=range(6),
)
def test_too_many_marks_are_refused_before_they_are_parsed(name, data):
    with pytest.raises(InputError, match="other marks, and the limit is"):
        read_file(io.BytesIO(data), name, FileOptions(max_marks=999), "en", "de")


def test_a_paragraph_is_limited_as_a_line_is():
    with pytest.raises(InputError, match="paragraph of more than 1000000"):
        read("a.html", b"a" * 1_000_001)


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1"])
def test_a_log_that_the_shell_appends_to_is_kept(tmp_path, output):
    (log := tmp_path / "log").write_bytes(b"Earlier\n")
    with log.open("ab") as file:
        subprocess.run([*TOLKA, *GERMAN, "-o", output], input=HOUSE, stdout=file, check=True)
    assert log.read_bytes() == b"Earlier\n" + HAUS


def test_a_killed_command_leaves_no_draft(tmp_path):
    (output := tmp_path / "out").write_bytes(b"Old")
    with subprocess.Popen([*TOLKA, *GERMAN, "-o", output], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(
            b"a a a a a a a a a a a a a a a a a a a a a a a a a a a a a the house is not translated\n" * 2000
        )
        process.stdin.flush()  # It is more than a pipe holds, so the command is now at work.
        process.send_signal(signal.SIGKILL)
    assert list(tmp_path.iterdir()) == [output] and output.read_bytes() == b"Old"


@pytest.mark.parametrize("linked", [False, True])
def test_an_existing_file_keeps_its_owner_mode_and_links(tmp_path, linked):
    (path := tmp_path / ("水" * 85)).write_bytes(b"Old and longer")
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    other = tmp_path / "other"
    other.hardlink_to(path) if linked else other.symlink_to(path)
    before = path.stat()
    with atomic_file(other) as file:
        file.write(b"New")
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert path.read_bytes() == other.read_bytes() == b"New" and set(tmp_path.iterdir()) == {path, other}
