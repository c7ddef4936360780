"""EPUB 2 and 3: the pages, the tables of contents, and the book's title, description and language."""

import re
from urllib.parse import unquote

from tolka.documents import html, xml
from tolka.documents.document import Document, Original
from tolka.documents.office.archive import Archive
from tolka.errors import InputError
from tolka.pipeline.passage import Ends, Passage

_PAGES = r".*\.(x?html?|xht)"


def read(original: Original) -> Document:
    archive = Archive(original, "an EPUB book", r"META-INF/container\.xml")
    for name in archive.names(r"META-INF/encryption\.xml"):
        locked = re.findall(r'URI="([^"]*)"', archive.zip.read(name).decode(errors="replace"))
        if any(re.fullmatch(_PAGES, unquote(each)) for each in locked):
            raise InputError("its pages are encrypted")
    archive.read({r".*\.(opf|ncx)": _read_labels})
    archive.read({_PAGES: html.read})
    listed = [page for name in archive.names(r".*\.opf") for page in _other_pages(archive.zip.read(name))]
    archive.read({r"(.*/)?" + re.escape(page): html.read for page in listed})
    return archive.document()


def _other_pages(package: bytes) -> list[str]:
    """Those whose names do not tell."""
    items = xml.parse(Original(package, "", "").decoded(xml.DECLARATION).text).all("item")
    pages = [unquote(item.get("href")) for item in items if item.get("media-type") == "application/xhtml+xml"]
    return [page.rpartition("../")[2] for page in pages if not re.fullmatch(_PAGES, page, re.IGNORECASE)]


def _read_labels(original: Original) -> Document:
    edits, root = xml.read(original)
    authors = {text for author in root.all("docAuthor") for text in author.all("text")}
    for node in root.all("title", "description", "text", "language"):
        if node.name == "language" and node.children:
            edits.replace(node.first, node.last, original.target)
        elif node.children and node not in authors:
            edits.translate(node.first, node.last, Passage([node.text], Ends.STOPS, xml.written))
    if root.get("xml:lang"):
        edits.replace(root.start, root.first, xml.with_attribute(root.opener, "xml:lang", original.target))
    return xml.document(edits)
