"""A locale file of any format as a document."""

from importlib import import_module

from tolka.documents.document import Document, Original
from tolka.documents.formats import LOCALES
from tolka.documents.locales.entries import Strings, translate_entries


def parse(format: str, original: Original) -> Strings:
    """A locale file, or PO or XLIFF."""
    module = import_module(f"tolka.documents.{'locales.' * (format in LOCALES)}{format}")
    strings: Strings = module.strings(original)
    return strings


def read(original: Original) -> Document:
    strings = parse(original.options.format or "", original)
    translate_entries(strings, original)
    return strings.edits.document(strings.verify, strings.errors)
