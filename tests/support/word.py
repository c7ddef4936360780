"""A Word document with runs, a link, a field, a table, a header and a footnote. As a script: word.py OUT."""

import sys

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

FOOTNOTES = f"""<w:footnotes {nsdecls("w")}><w:footnote w:id="0" w:type="separator"><w:p/></w:footnote>
<w:footnote w:id="1" w:type="continuationSeparator"><w:p/></w:footnote><w:footnote w:id="2"><w:p>
<w:r><w:footnoteRef/></w:r><w:r><w:t xml:space="preserve"> The water is cold.</w:t></w:r>
</w:p></w:footnote></w:footnotes>"""


def append(paragraph, markup):
    paragraph._p.extend(parse_xml(f"<w:p {nsdecls('w', 'r')}>{markup}</w:p>"))


def write_docx(path):
    document = docx.Document()
    document.add_heading("The old garden", 1)
    paragraph = document.add_paragraph("Please op")
    paragraph.add_run("en the ")
    paragraph.add_run("red").bold = True
    paragraph.add_run(" door of the ")
    paragraph.add_run("house").italic = True
    paragraph.add_run(".")
    append(paragraph, '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:footnoteReference w:id="2"/></w:r>')
    paragraph = document.add_paragraph("You can read ", "List Bullet")
    link = document.part.relate_to("https://example.org/", RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    run = '<w:r><w:rPr><w:u w:val="single"/></w:rPr><w:t>our report</w:t></w:r>'
    append(paragraph, f'<w:hyperlink r:id="{link}">{run}</w:hyperlink>')
    paragraph.add_run(" tomorrow.\nName\tPrice")
    table = document.add_table(2, 2, "Table Grid")
    for cell, text in zip(table._cells, ["Fruit", "Price", "Green apples", "3.50"], strict=True):
        cell.text = text
    document.sections[0].header.paragraphs[0].text = "Annual report"
    footer = document.sections[0].footer.paragraphs[0]
    footer.add_run("Page ")
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end"))
    append(footer, f"{begin}<w:r><w:instrText>PAGE</w:instrText></w:r>{separate}<w:r><w:t>1</w:t></w:r>{end}")
    footer.add_run(" of the report")
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    notes = Part(PackURI("/word/footnotes.xml"), kind, FOOTNOTES.encode(), document.part.package)
    document.part.relate_to(notes, RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(path)
    return path


if __name__ == "__main__":
    write_docx(sys.argv[1])
