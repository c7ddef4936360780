"""PowerPoint, Excel, OpenDocument, EPUB, and what is peculiar to Word."""

import io
import re
import zipfile

import openpyxl
import pptx
import pytest

from tests.support.office import office_files, zipped
from tests.support.rewriting import rewritten

FILES = office_files()


@pytest.fixture
def translate(translator, tmp_path):
    def translate(name, warnings=0):
        (tmp_path / name).write_bytes(FILES[name])
        assert len(translator.translate_file(tmp_path / name, tmp_path / name, "en", "de")) == warnings
        return tmp_path / name

    return translate


def test_pptx(translate):
    (slide,) = pptx.Presentation(translate("a.pptx")).slides
    runs = slide.placeholders[1].text_frame.paragraphs[0].runs
    assert [(run.text, run.font.bold) for run in runs] == [
        ("Bitte öffnen Sie die ", None),
        ("rote", True),
        (" Tür.", None),
    ]
    assert (slide.shapes.title.text, slide.notes_slide.notes_text_frame.text) == (
        "Der alte Garten",
        "Das Wasser ist kalt.",
    )


def test_xlsx_keeps_what_formulas_name_and_renames_its_tables_columns(translate):
    sheet = openpyxl.load_workbook(translate("a.xlsx", warnings=1)).active
    header, *rows = sheet.values
    assert rows == [("Grüne Äpfel", 3.5, "open"), ("007", "=B2*2", '=IF(C2="open",1,0)')]
    assert header[:2] == ("Obst", "Preis") and sheet.tables["Fruits"].column_names == list(header)
    assert sheet["A2"].comment.text == "Das Wasser ist kalt."


def test_odt(translate):
    text = zipfile.ZipFile(translate("a.odt")).read("content.xml").decode()
    assert re.search(
        r'öffnen Sie die <text:span\s[^>]*"B">rote</text:span> Tür\.<text:note.*>Das Wasser', text, re.DOTALL
    )


def test_epub(translate):
    book = zipfile.ZipFile(translate("a.epub"))
    assert (book.infolist()[0].filename, book.infolist()[0].compress_type) == ("mimetype", zipfile.ZIP_STORED)
    assert re.findall(r">([^<\n]+)<", book.read("a.opf").decode()) == ["Der alte Garten", "Rose Hill", "de"]
    assert "<p>Die <b>rote</b> Tür.<br/></p>" in book.read("a.xhtml").decode()


def word(*paragraphs, change):
    body = "".join(f"<w:p>{each}</w:p>" for each in paragraphs)
    data, texts = rewritten(
        "a.docx", zipped({"word/document.xml": f'<w:document xmlns:w="urn:w">{body}</w:document>'}), change
    )
    return texts, re.findall(r"<w:t[^>]*>([^<]*)", zipfile.ZipFile(io.BytesIO(data)).read("word/document.xml").decode())


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def field(instruction):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}", end


def test_citations_and_bibliographies_are_untouched_but_links_are_translated():
    (cite, end), (link, _), (works, _) = map(field, ["ADDIN CSL_CITATION", 'HYPERLINK "a"', "BIBLIOGRAPHY"])
    first = run("see ") + cite + run("(Hill and Lake)") + end + link + run("here") + end
    _, written = word(first, works + run("a book"), run("a paper") + end, run("fin"), change=str.upper)
    assert written == ["SEE ", "(Hill and Lake)", "HERE", "a book", "a paper", "FIN"]


def test_a_drop_cap_is_part_of_its_word():
    frame = '<w:pPr><w:framePr w:dropCap="drop"/></w:pPr>'
    assert word(frame + run("T"), run("he door"), change={"The door": "Die Tür"}.get) == (["Die Tür"], ["D", "ie Tür"])
