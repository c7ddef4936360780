"""The texts of a request, as passages."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tolka.documents import html
from tolka.documents.attributes import Languages
from tolka.errors import InputError
from tolka.pipeline.passage import Passage


def read_texts(texts: Sequence[str | Passage], format: str, source: str, target: str) -> list[Passage]:
    if isinstance(texts, str):
        raise InputError("texts must be a list of strings, not one string")
    if format not in ("text", "html"):
        raise InputError(f"Unknown format {format!r}: choose text or html")
    return [text if isinstance(text, Passage) else _passage(text, format, Languages(source, target)) for text in texts]


def cell_passage(text: str, format: str | None, place: str) -> Passage:
    """A table's cell is HTML if its user says so, or if it has an end tag or a line break's."""
    is_html = format == "html" or (format != "text" and re.search(r"(?i)</[a-z][a-z0-9]*>|<br ?/?>", text))
    return replace(html.passage(text), place=place) if is_html else Passage([text], place=place)


def _passage(text: object, format: str, languages: Languages) -> Passage:
    if not isinstance(text, str):
        raise InputError(f"Each text must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"A text is not valid Unicode: character {error.start + 1} is a lone surrogate") from None
    return html.passage(text, languages=languages) if format == "html" else Passage([text], wrapped=True)
