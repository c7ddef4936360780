import subprocess

import pytest

from tests.support.commands import GERMAN, TOLKA, tolka
from tests.support.samples import many_sentences
from tolka import Translator
from tolka.cli import main


def test_stdin_is_translated_line_for_line(translator):
    text = (
        "The house is wonderful.\r\n\r\n  The door is green. We are leaving.\nEin paar Worte sind schon ganz deutsch."
    )
    done = tolka(*GERMAN, stdin=b"\xef\xbb\xbf" + text.encode(), LC_ALL="C")
    assert done.stdout.decode() == translator.translate([text], "en", "de")[0].text


def test_warnings_name_their_line(tiny_bundle):
    done = tolka("translate", "--from", "en", "--to", "xx", "--model", tiny_bundle, stdin=b"\n\nAnna")
    assert done.stdout == b"\n\nAnna" and "Warning: line 3, “Anna”" in done.stderr.decode()


def test_a_document_is_translated_with_a_glossary(tmp_path):
    (tmp_path / "PAGE.HTML").write_bytes(b"\xef\xbb\xbf<p>The <b>workspace</b> is full.</p>\r\n")
    (tmp_path / "terms.tsv").write_bytes(b"\xef\xbb\xbfworkspace\tProjektraum\r\n\r\n")
    assert (
        tolka(*GERMAN, tmp_path / "PAGE.HTML", "-o", tmp_path / "out", "--glossary", tmp_path / "terms.tsv").stderr
        == b""
    )
    assert (tmp_path / "out").read_bytes() == b"\xef\xbb\xbf<p>Der <b>Projektraum</b> ist voll.</p>\r\n"


def test_a_long_file_keeps_its_order_and_may_be_its_own_output(tiny_bundle, tmp_path):
    lines = [sentence[:20] + "\n" for sentence in many_sentences(1200)]
    path = tmp_path / "text.txt"
    path.write_text("".join(lines), encoding="utf-16")
    settings = {"TOLKA_MODEL": str(tiny_bundle), "TOLKA_BEAM": "1", "TOLKA_TO": "xx", "TOLKA_REPAIR": "false"}
    assert tolka("translate", "--from", "en", path, "-o", path, "--encoding", "utf-16", **settings).returncode == 0
    with Translator(tiny_bundle, repair=False) as translator:
        assert path.read_text("utf-8") == "".join(result.text for result in translator.translate(lines, "en", "xx", 1))


def test_a_line_is_answered_before_the_next_arrives():
    with subprocess.Popen([*TOLKA, *GERMAN], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for _ in range(2):
            process.stdin.write(b"The house is wonderful.\n")
            assert process.stdout.readline() == b"Das Haus ist wunderbar.\n"
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["--to", "tlh"], b"", "'tlh' is not installed"),
        (["--model", "nothing"], b"", "No model 'nothing'"),
        (["missing.txt"], b"", "missing.txt"),
        (["--encoding", "morse"], b"a", "Unknown encoding"),
        ([], "Anna\ncafé\n".encode("cp1252"), "line 2 is not utf-8"),
        ([], "Anna".encode("utf-16-le"), "--encoding"),
        ([], b"a" * 1_000_001, "more than 1000000 characters"),
    ],
    ids=range(7),
)
def test_bad_input_is_named_and_leaves_the_output_alone(tiny_bundle, tmp_path, arguments, stdin, cause):
    output = tmp_path / "out.txt"
    output.write_text("old")
    done = tolka(
        "translate", "--from", "en", "-o", output, *arguments, stdin=stdin, TOLKA_MODEL=tiny_bundle, TOLKA_TO="xx"
    )
    assert done.returncode in (1, 2) and cause in done.stderr.decode() and b"Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"


def test_a_pulled_model_is_listed_and_needs_no_hub(tmp_path):
    assert tolka("pull").returncode == 0
    assert b"t5-small-pvq\ten-de,en-fr,en-ro" in tolka("models").stdout
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    assert tolka(*GERMAN, stdin=b"The house is wonderful.", **offline).stdout == b"Das Haus ist wunderbar."
    failed = tolka("pull", "--home", tmp_path / "empty", **offline)
    assert failed.returncode == 1 and b"Cannot download google-t5/t5-small" in failed.stderr
    assert tolka("models", "--home", tmp_path / "empty").stdout == b""


def test_onnx_runtime_starts_no_usage_reporting(tiny_bundle, tmp_path):
    """When it does, it keeps a device identifier and a queue of events in the user's cache folder."""
    subprocess.run([*TOLKA, "pull", tiny_bundle], env={"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_every_server_setting_has_a_variable():
    variables = {option.opts[0]: option.envvar for option in main.commands["serve"].params}
    assert variables["--batch-rows"] == "TOLKA_BATCH_ROWS" and all(variables.values())


@pytest.mark.parametrize("again", [["--to", "fr"], ["--beam", "1", "--beam=2"], ["-o", "a", "--output", "b"]])
def test_an_option_that_takes_one_value_is_not_given_two(again):
    done = tolka(*GERMAN, *again)
    assert done.returncode == 2 and b"is given 2 times" in done.stderr


def test_a_pairs_glossary_serves_its_regions_and_an_idle_one_is_named(tmp_path):
    for name, terms in {"de": "house\tGebäude", "fr": "house\tmanoir", "empty": "\r\n"}.items():
        (tmp_path / name).write_text(terms, "utf-8")
    glossaries = [
        f"--glossary={pair}{tmp_path / name}" for pair, name in [("en-de=", "de"), ("en-fr=", "fr"), ("", "empty")]
    ]
    done = tolka("translate", "--from", "en-US", "--to", "de_CH", *glossaries, stdin=b"The house is wonderful.")
    assert done.stdout.decode() == "Das Gebäude ist wunderbar."
    assert b"empty has no terms" in done.stderr and b"en-fr is not used" in done.stderr
