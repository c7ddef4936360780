"""Translation memories, and confidence."""

import json

import pytest

from tests.support.commands import GERMAN, tolka
from tests.support.firefox import Shape, firefox_files, write_folder
from tolka import InputError, Translator
from tolka.pipeline.glossary_files import read_terms
from tolka.pipeline.memory import Memory

DOOR, TOR = "The door is red.", "Das Tor ist knallrot."
TMX = """<?xml version="1.0"?><!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><body><tu>
<tuv xml:lang="{}"><seg>{}</seg></tuv><tuv xml:lang="{}"><seg>{}</seg></tuv></tu></body></tmx>"""
FILES = {
    "a.tsv": f"{DOOR}\t{TOR}\r\n",
    "header.tsv": f'en\tde\n"Say ""no""."\tNein.\n{DOOR}\t{TOR}',
    "a.tmx": TMX.format("EN-US", DOOR, "de-DE", TOR),
    "backward.tmx": TMX.format("de", TOR, "en", DOOR),
    "a.po": f'msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "{DOOR}"\nmsgstr "{TOR}"\n\n'
    '#, fuzzy\nmsgid "Thanks."\nmsgstr "Nö."\n',
    "a.xlf": f"""<xliff><file source-language="en" target-language="de"><trans-unit><source>{DOOR}</source>
<target>{TOR}</target></trans-unit><trans-unit><source>Thanks.</source>
<target state="needs-review-translation">Nö.</target></trans-unit></file></xliff>""",
}


@pytest.mark.parametrize("name", FILES)
def test_only_approved_entries_are_used_and_only_for_their_pair(tmp_path, name):
    (tmp_path / name).write_text(FILES[name], "utf-16" if name == "a.tsv" else "utf-8")
    with Translator(workers=1, memory=tmp_path / name) as translator:
        whole, within, fuzzy = translator.translate([f" {DOOR}\n", f"The water is cold. {DOOR}", "Thanks."], "en", "de")
        assert (whole.text, whole.confidence) == (f" {TOR}\n", 1)
        assert within.text == f"Das Wasser ist kalt. {TOR}" and within.confidence < 1 and "Nö" not in fuzzy.text
        assert "porte" in translator.translate([DOOR], "en", "fr")[0].text


def test_tags_and_terms(tmp_path):
    bold = '<bpt i="1">&lt;b></bpt>{}<ept i="1">&lt;/b></ept>'.format
    (tmp_path / "a.tmx").write_text(
        TMX.format("en", f"The {bold('door')} is red.", "de", f"Rot ist das {bold('Tor')}.")
    )
    (tmp_path / "a.tsv").write_text(FILES["a.tsv"])
    with Translator(workers=1, memory=[tmp_path / "a.tmx", f"en-de={tmp_path}/a.tsv"]) as translator:
        page = f"<p>The <i>door</i> is red.</p><p>Yes. {DOOR}</p>"
        (result,) = translator.translate([page], "en", "de", format="html", glossary={"door": "Pforte"})
    assert result.text == f"<p>Rot ist das <i>Tor</i>.</p><p>Ja. {TOR}</p>"


def test_a_sentence_passes_both_models_of_a_route(tmp_path):
    german = write_folder(tmp_path / "de-en", firefox_files(Shape()))
    (tmp_path / "a.tsv").write_text("de\tfr\nNa und?\tThe house is big.")
    with Translator([german, "t5-small-pvq"], 1, memory=tmp_path / "a.tsv") as translator:
        (result,) = translator.translate(["Das Haus ist wunderbar. Na und?"], "de", "fr")
    assert "maison" in result.text and result.text.endswith(". The house is big.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Move 3 files to {path}.", "В {path}: 3 файла."),
        ("Move 1,024 files to %s.", "В %s: 1\xa0024 файла."),
        ("Move 5 files to {dir}.", None),  # Its noun would have another ending.
        ("Move {n} files to {dir}.", None),
        ("Move 2 folders to {dir}.", None),
        ("Wait 3 days.", None),  # Its number is a word there.
        ("2 of 3", None),
        ("3 of 3", None),
    ],
)
def test_placeholders_and_numbers_may_differ(text, expected):
    entries = {"Move 2 files to {dir}.": "В {dir}: 2 файла.", "Wait 2 days.": "Ждите два дня.", "2 of 2": "оба из 2"}
    assert Memory(entries.items(), ("en", "ru")).recall([text]) == (expected and [expected])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tsv", "a,b", "line 1"),
        ("a.tmx", "<tmx>", "not valid"),
        ("a.tmx", "<a/>", "not TMX"),
        ("a.doc", "", "must end in"),
    ],
)
def test_a_bad_memory_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        Translator(memory=tmp_path / name)


def test_a_term_alone_is_not_translated(tmp_path):
    (tmp_path / "terms").write_text("Red Door\nAcme, Inc.\t\ncat\tMieze\n")
    assert read_terms(tmp_path / "terms") == {"Red Door": "Red Door", "Acme, Inc.": "Acme, Inc.", "cat": "Mieze"}


def test_the_command_reports_what_to_review_first(tmp_path):
    (tmp_path / "a.tsv").write_text(FILES["a.tsv"])
    texts = {"a": DOOR, "b": "The water in the lake is very cold today.", "c": "=Der Aufzug ist kaputt."}
    (tmp_path / "a.json").write_text(json.dumps(texts))
    done = tolka(
        *GERMAN, tmp_path / "a.json", "--memory", tmp_path / "a.tsv", "--report", tmp_path / "review", "--strict"
    )
    assert done.returncode == 1 and json.loads(done.stdout)["a"] == TOR and b"Warning: key c, " in done.stderr
    _, worst, best = (line.split("\t") for line in (tmp_path / "review").read_text("utf-8").splitlines())
    assert (worst[0], worst[2], worst[3], best[2]) == ("0.000", "key c", "'" + texts["c"], "key b") and float(
        best[0]
    ) > 0.7


def test_http_gives_confidence_on_request(server):
    asked = {
        "q": ["The water in the lake is very cold today.", "They pickled him good."],
        "source": "en",
        "target": "de",
    }
    assert "confidence" not in server.client.post("/translate", json=asked).json()
    sure, unsure = server.client.post("/translate", json=asked | {"confidence": True}).json()["confidence"]
    assert 0 <= unsure < sure < 1
