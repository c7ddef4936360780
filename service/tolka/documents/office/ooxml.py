"""Word and PowerPoint files, and the drawings, diagrams and charts in any Office file."""

from functools import partial

from tolka.documents import xml
from tolka.documents.document import Document, Original
from tolka.documents.edits import Draft, Edits
from tolka.documents.office.archive import Archive
from tolka.documents.office.fields import Fields
from tolka.documents.office.runs import Paragraph, Piece
from tolka.documents.xml import Node
from tolka.pipeline.passage import Ends, Passage, has_letters, merged

DRAWINGS = r"(word|ppt|xl)/(diagrams/(data|drawing)|charts/chart|drawings/drawing)\d*\.xml"


def read_docx(original: Original) -> Document:
    archive = Archive(original, "a Word document", r"word/document\d*\.xml")
    parts = [rf"word/{name}\d*\.xml" for name in ("document", "header", "footer", "footnotes", "endnotes", "comments")]
    archive.read(dict.fromkeys([*parts, DRAWINGS], read_paragraphs))
    return archive.document()


def read_pptx(original: Original) -> Document:
    archive = Archive(original, "a PowerPoint presentation", r"ppt/presentation\.xml")
    archive.read(dict.fromkeys([r"ppt/slides/[^/]+\.xml", r"ppt/notesSlides/[^/]+\.xml", DRAWINGS], read_paragraphs))
    return archive.document()


def read_paragraphs(original: Original) -> Document:
    edits, root = xml.read(original)
    fields, inner_end, initial = [Fields()], [root.end], None
    for number, node in enumerate(filter(lambda node: node.children, root.all("p")), 1):
        while node.start >= inner_end[-1]:  # A text box within a paragraph has fields of its own.
            del fields[-1], inner_end[-1]
        paragraph = Paragraph(node)
        paragraph.pieces = list(fields[-1].joined(paragraph.pieces))
        fields.append(Fields())
        inner_end.append(node.end)
        if _is_drop_cap(node, paragraph):
            initial = paragraph
        else:
            translate_paragraph(edits, paragraph, f"paragraph {number}", initial)
            initial = None
    return xml.document(edits)


def _is_drop_cap(node: Node, paragraph: Paragraph) -> bool:
    frame = settings.find("framePr") if (settings := node.find("pPr")) else None
    return (
        bool(frame and frame.get("dropCap") in ("drop", "margin"))
        and all(not piece.kind for piece in paragraph.pieces)
        and bool(paragraph.pieces)
    )


def translate_paragraph(edits: Edits, paragraph: Paragraph, place: str, initial: Paragraph | None = None) -> None:
    """`initial` is the paragraph in which Word keeps the first letter of one with a drop cap."""
    first = next((piece for piece in paragraph.pieces if not piece.kind), None)
    if initial and first:
        letters = "".join(piece.text for piece in initial.pieces)
        paragraph.pieces[paragraph.pieces.index(first)] = Piece(first.parts, letters + first.text, first.look)
    if has_letters(items := merged(paragraph.items())):
        number = edits.ask(Passage(items, Ends.STOPS, place=place), paragraph.range[0])
        size = len(letters) if initial and first else 0
        edits.replace(*paragraph.range, partial(_rest, paragraph, number, size))
        if initial and size:
            edits.replace(*initial.range, partial(_initial, initial, number, size))


def _rest(paragraph: Paragraph, number: int, size: int, draft: Draft) -> str | None:
    if not draft.differs(number):
        return None
    items = merged(draft.translations[number].items)
    for index, item in enumerate(items):
        if isinstance(item, str):
            items[index] = item[size:]
            break
    return paragraph.written(merged(items), draft)


def _initial(initial: Paragraph, number: int, size: int, draft: Draft) -> str | None:
    first = next((item for item in merged(draft.translations[number].items) if isinstance(item, str)), "")
    return initial.run(first[:size], initial.pieces[0].look) if draft.differs(number) else None
