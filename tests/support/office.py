"""Small Office files and a book, written by other libraries or from their standards."""

import io
import zipfile

import openpyxl
import pptx
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table

from tests.support.word import write_docx

ODT = """<office:document-content xmlns:office="urn:o" xmlns:text="urn:t" xmlns:style="urn:s" xmlns:officeooo="urn:x">
<style:style style:name="T1"><style:text-properties officeooo:rsid="1"/></style:style><text:h>The old garden</text:h>
<text:p>Please op<text:span text:style-name="T1">en</text:span> the <text:span
text:style-name="B">red</text:span> door.<text:note
><text:note-body><text:p>The water is cold.</text:p></text:note-body></text:note></text:p></office:document-content>"""
PAGE = """<?xml version="1.0"?>
<html xmlns="http://www.w3.org/1999/xhtml"><body><p>The <b>red</b> door.<br/></p></body></html>"""
PACKAGE = """<package xmlns:dc="urn:d"><dc:title>The old garden</dc:title><dc:creator>Rose Hill</dc:creator>
<dc:language>en</dc:language></package>"""


def saved(save):
    save(data := io.BytesIO())
    return data.getvalue()


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED)
    return data.getvalue()


def presentation():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "The old garden", "The water is cold."
    for text in ("Please open the ", "red", " door."):
        run = slide.placeholders[1].text_frame.paragraphs[0].add_run()
        run.text, run.font.bold = text, text == "red" or None
    return saved(deck.save)


def workbook():
    sheet = (book := openpyxl.Workbook()).active
    for row in (["Fruit", "Price", "State"], ["Green apples", 3.5, "open"], ["007", "=B2*2", '=IF(C2="open",1,0)']):
        sheet.append(row)
    sheet.add_table(Table(displayName="Fruits", ref="A1:C3"))
    sheet["A2"].comment = Comment("The water is cold.", "Anna")
    return saved(book.save)


def office_files():
    return {
        "a.docx": saved(write_docx),
        "a.pptx": presentation(),
        "a.xlsx": workbook(),
        "a.odt": zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": ODT}),
        "a.epub": zipped(
            {"mimetype": "application/epub+zip", "META-INF/container.xml": "<a/>", "a.opf": PACKAGE, "a.xhtml": PAGE}
        ),
    }
