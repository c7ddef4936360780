"""The texts of a request, as passages."""

from collections.abc import Sequence

from tolka.documents import html
from tolka.errors import InputError
from tolka.pipeline.passage import Passage


def read_texts(texts: Sequence[str | Passage], format: str) -> list[Passage]:
    if isinstance(texts, str):
        raise InputError("texts must be a list of strings, not one string")
    if format not in ("text", "html"):
        raise InputError(f"Unknown format {format!r}: choose text or html")
    return [text if isinstance(text, Passage) else _passage(text, format) for text in texts]


def _passage(text: object, format: str) -> Passage:
    if not isinstance(text, str):
        raise InputError(f"Each text must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"A text is not valid Unicode: character {error.start + 1} is a lone surrogate") from None
    return html.passage(text) if format == "html" else Passage([text], wrapped=True)
