"""Files of every format, through the real model."""

import io
import re
import zipfile

import docx
import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

from tests.support.paths import DOCUMENTS
from tests.support.scripted import careless, scripted
from tests.support.word import write_docx
from tolka import InputError
from tolka.documents.document import Original
from tolka.documents.markdown import reader as markdown
from tolka.documents.office import archive


@pytest.fixture
def translate(translator, tmp_path):
    def translate(name, data=None, target="de", **options):
        (tmp_path / name).write_bytes((DOCUMENTS / name.lower()).read_bytes() if data is None else data)
        assert translator.translate_file(tmp_path / name, tmp_path / "out", "en", target, **options) == []
        return (tmp_path / "out").read_bytes()

    return translate


def replaced(name, *pairs):
    text = (DOCUMENTS / name).read_text("utf-8")
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text.encode()


def test_html(translate):
    assert translate("sample.html") == replaced(
        "sample.html",
        ("The old garden", "Der alte Garten"),
        ("Please open the <b>red</b>\n     door.", "Bitte öffnen Sie die <b>rote</b> Tür."),
        ('title="The door"', 'title="Die Tür"'),
        ("The caf&eacute; is closed.", "Das Caf&eacute; ist geschlossen."),
        ("The water\n  is cold.", "Das Wasser\n  ist kalt."),
    )


def test_html_is_written_in_the_encoding_that_it_declares(translate):
    page = '<meta charset="windows-1252"><p>And then we left the café.'.encode("cp1252")
    assert re.fullmatch(
        r'<meta charset="windows-1252"><p>&#536;i apoi .*',
        translate("a.html", page, "ro", encoding="cp1252").decode("cp1252"),
    )


def test_markdown(translate):
    assert translate("sample.md") == replaced(
        "sample.md",
        ("The old garden", "Der alte Garten"),
        ("Please open the **red** door\nof the [house]", "Bitte öffnen Sie die **rote**\nTür des [Hauses]"),
        ("title: The house", "title: Das Haus"),
        ('"The door")', '"Die Tür")'),
        ('print("Die Tür")', 'print("The door")'),
        ("![a cat]", "![eine Katze]"),
        ("Run `make all` first.", "Führen Sie zuerst `make all` aus."),
        ("The water is cold.\n> We live here.", "Das Wasser ist kalt.\n> Wir leben hier."),
        ("Read the [report]", "Lesen Sie den [Bericht][report]"),
        ("The dog is <b>small</b>", "Der Hund ist <b>klein</b>"),
        ("Fruit | Price", "Obst | Preis"),
        (r"Salt \| pepper", r"Salz \| Pfeffer"),
        ("Thank you!", "Vielen Dank!"),
    )


def structure(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    inline = [child for token in tokens for child in token.children or () if child.type not in ("text", "softbreak")]
    emphasis = [re.sub(r"<(/?)(em|strong)>", r"\2", child.content) or child.tag for child in inline]
    return [token.type for token in tokens], sorted(emphasis)


@pytest.mark.parametrize(
    "term", ["<b>x</b>", "*x*", "[x](y)", "# x", "1. x", "- x", "`x`", "a | b", "> x", "&copy;", "[x]: y"]
)
def test_no_term_becomes_markdown(translate, term):
    source = b"cat\n\n| a cat |\n|---|\n"
    assert structure(translate("a.md", source, glossary={"cat": term}).decode()) == structure(source.decode())


BLOCKS = ["", "# ", "> ", "- ", "1. ", "> - ", "    ", "<div>", "| a |\n|-|\n| "]
INLINES = [
    "the ",
    "red door ",
    "**big dog** ",
    "_a_ ",
    "[the cat](u) ",
    "`c` ",
    "\\* ",
    "<http://a.b> ",
    "&lt;b&gt; ",
    "\t",
    "We go.\n",
]


@given(
    st.lists(st.tuples(st.sampled_from(BLOCKS), st.lists(st.sampled_from(INLINES), max_size=6)), max_size=4),
    st.randoms(use_true_random=False),
)
def test_markdown_keeps_its_blocks_under_a_careless_model(translator, blocks, rng):
    source = "\n\n".join(prefix + "".join(inlines) + "end" for prefix, inlines in blocks)
    document = markdown.read(Original(source.encode(), "en", "de"))
    result = document.write([scripted(translator, passage, careless(rng)) for passage in document.passages]).decode()
    assert structure(result)[0] == structure(source)[0]
    assert "<div>" in source or [result.count(kept) for kept in ("](u)", "`c`")] == [
        source.count(kept) for kept in ("](u)", "`c`")
    ]


def test_subtitles(translate):
    assert translate("sample.srt") == replaced(
        "sample.srt",
        (
            "We have sold the <i>old</i>\nboat to our neighbour.",
            "Wir haben das <i>alte</i> Boot\nan unseren Nachbarn verkauft.",
        ),
        ("Where is the dog?\n- In the garden.", "Wo ist der Hund?\n- Im Garten."),
    )
    assert translate("sample.vtt") == replaced(
        "sample.vtt",
        ("We need salt &amp; pepper\nfor the <c.loud>soup", "Wir brauchen Salz &amp; Pfeffer\nfür die <c.loud>Suppe"),
    )
    assert b"<b" not in translate("sample.srt", glossary={"dog": "<b>"})


def test_po(translate):
    simple, plural, done = polib.pofile(translate("sample.po").decode())
    assert (simple.msgstr, simple.flags) == ("Die Datei %s ist leer.\n", ["fuzzy", "c-format"])
    assert (plural.msgstr_plural, plural.fuzzy) == ({0: "%d Datei", 1: "%d Dateien"}, True)
    assert (done.msgstr, done.fuzzy) == ("Das Tor", False)
    romanian = polib.pofile(translate("sample.po", target="ro").decode())
    assert romanian.metadata["Language"] == "ro" and "nplurals=3" in romanian.metadata["Plural-Forms"]
    assert len(romanian[1].msgstr_plural) == 3
    reordered = replaced("sample.po", ("CHARSET", r'UTF-8\n"' + '\n"Plural-Forms: nplurals=3; plural=n==1 ? 1 : 0;'))
    forms = polib.pofile(translate("a.po", reordered).decode())[1].msgstr_plural
    assert forms == {0: "%d Dateien", 1: "%d Datei", 2: "%d Dateien"}


def test_xliff(translate):
    result = translate("sample.xlf").decode()
    assert re.findall(r"<target state=\"([\w-]+)\".*?>(.*)</target>", result) == [
        ("needs-review-translation", 'Öffnen Sie die <g id="1">rote</g> Tür, <x id="2"/>.'),
        ("needs-review-translation", 'Der <bpt id="1">&lt;b></bpt>Hund<ept id="1">&lt;/b></ept> ist klein.'),
        ("final", "Das Tor"),
    ]
    assert 'target-language="de"' in result and "<note>The door</note>" in result


def test_docx(translate, tmp_path):
    result = io.BytesIO(translate("in.docx", write_docx(tmp_path / "made.docx").read_bytes()))
    document = docx.Document(result)
    heading, runs, bullet = document.paragraphs
    assert (heading.text, heading.style.name) == ("Der alte Garten", "Heading 1")
    assert runs.text == "Bitte öffnen Sie die rote Tür des Hauses."
    assert [(run.text, bool(run.bold)) for run in runs.runs if run.bold or run.italic] == [
        ("rote", True),
        ("Hauses", False),
    ]
    assert [(link.text, link.url) for link in bullet.hyperlinks] == [("unseren Bericht", "https://example.org/")]
    assert bullet.text.endswith(".\nName\tPreis")
    assert [cell.text for cell in document.tables[0]._cells] == ["Obst", "Preis", "Grüne Äpfel", "3.50"]
    assert document.sections[0].header.paragraphs[0].text == "Jahresbericht"
    footer = document.sections[0].footer.paragraphs[0]
    assert footer.text == "Seite 1 des Berichts"
    assert re.search("begin.*PAGE.*separate.*>1<.*end", etree.tostring(footer._p).decode())
    assert b"> Das Wasser ist kalt.<" in zipfile.ZipFile(result).read("word/footnotes.xml")
    assert runs.runs[-1]._r.xpath("w:footnoteReference")


@pytest.mark.parametrize("name", sorted(path.name for path in DOCUMENTS.iterdir()))
def test_a_file_as_windows_saves_it_gives_the_same_result(translate, name):
    clean, text = translate(name).decode(), (DOCUMENTS / name).read_text("utf-8").replace("\n", "\r\n")
    for codec in ("utf-8-sig", "utf-16"):
        result = translate(name.upper(), text.encode(codec)).decode("utf-8" if name.endswith(("txt", "po")) else codec)
        assert result == clean.replace("\n", "\r\n")


def zipped(**parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(f"word/{name}.xml", content)
    return data.getvalue()


ENTITY = b'<!DOCTYPE x [<!ENTITY e SYSTEM "secret.txt">]><xliff><source>&e;</source></xliff>'
BAD = {
    "latin.md": ("café".encode("cp1252"), "line 1 is not utf-8 text; name its encoding with the argument `encoding`"),
    "latin.xlf": ("<xliff>café</xliff>".encode("cp1252"), "`encoding`"),
    "large.html": (b" " * 20_000_001, "more than 20000000 bytes"),
    "deep.html": (b"<span>" * 201, "nests more than 200"),
    "deep.md": (b">" * 60 + b" a", "nests more than 50"),
    "deep.xlf": (b"<xliff>" + b"<g>" * 300 + b"</g>" * 300 + b"</xliff>", "nests more than 200"),
    "entity.xlf": (ENTITY, "entities"),
    "three.xlf": (b'<xliff version="3.0"/>', "not XLIFF 1.2"),
    "french.xlf": (b'<xliff><file target-language="fr"/></xliff>', "target language is fr"),
    "source.xlf": (b'<xliff><file source-language="fr"/></xliff>', "source language is fr"),
    "cut.json": (b'{"a": "The door",\n"b"}', "JSON is not valid.*line 2"),
    "deep.json": (b"[" * 300 + b"]" * 300, "nests more than 200"),
    "cut.yml": (b"a: The door\n b: c", "YAML is not valid.*line 2"),
    "cut.strings": (b'"a" = "The door";\n"b" = "c"', "line 2"),
    "cut.ass": (b"[Events]\nDialogue: 0,Hi", "line 2"),
    "cut.po": (b'msgid "The door"\nmsgstr "Das', "line 2"),
    "prose.srt": (b"The door", "no cue"),
    "timing.srt": (b"1\n00:00:01,000 -> 00:00:02,000\nHi", "line 2 is not a valid timing"),
    "bare.vtt": (b"00:01.000 --> 00:02.000\nHi", "WEBVTT"),
    "text.docx": (b"The door", "not a Word document"),
    "cut.docx": (zipped(document="<a/>")[:-30], "damaged"),
    "xml.docx": (zipped(document="<a>"), "XML is not valid"),
    "bomb.docx": (zipped(document=" " * 20_000_001), "unzipped"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_and_leaves_no_output(translate, tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: .*{BAD[name][1]}"):
        translate(name, BAD[name][0])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_archive_is_limited_by_its_unzipped_size(translate, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNZIPPED_BYTES", 1000)
    with pytest.raises(InputError, match="1000 bytes"):
        translate("a.docx", zipped(document="<a/>", media=" " * 1000))


def test_a_reference_keeps_its_label_wherever_it_is_defined(translate):
    source = b"See [the door][red door] and [the cat].\n\n[the cat]: javascript:go()\n"
    assert re.fullmatch(
        r"\w+.* \[[^]]*Tür\]\[red door\] und .*Katze\]\[the cat\].*\n\n\[the cat\]: javascript:go\(\)\n",
        translate("a.md", source).decode(),
    )
