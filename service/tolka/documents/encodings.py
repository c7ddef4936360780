"""Bytes as text, in the encoding that a file or its user states, or else UTF-8."""

import codecs
import io
from collections.abc import Callable, Iterator
from typing import BinaryIO

from tolka.documents.options import FileOptions
from tolka.errors import EncodingError, InputError

BOM = "\ufeff"
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")


def marked_encoding(head: bytes) -> str | None:
    """That of its byte-order mark."""
    return next((name for name in _MARKED if head.startswith(BOM.encode(name))), None)


def known(encoding: str) -> str:
    """Python's name for it. As in browsers, Latin-1 is read as the Windows code page that extends it."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError, ValueError:
        raise InputError(f"Unknown encoding {encoding[:40]!r}") from None
    name = codecs.lookup(encoding).name
    return {"iso8859-1": "cp1252", "utf-8-sig": "utf-8"}.get(name, name)


def lines(
    file: BinaryIO, encoding: str | None, options: FileOptions, limit: int, check_first: Callable[[str], object] = str
) -> Iterator[str]:
    """With their own line ends and no byte-order mark, from where the file stands, which is its caller's to close."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    encoding = marked_encoding(buffered.peek(4)) or known(encoding or "utf-8")
    advice = f"is not {encoding} text; name its encoding with {options.named('encoding')}"
    text = io.TextIOWrapper(buffered, encoding, "surrogateescape", newline="")
    try:
        for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
            if number == 1:
                check_first(line := line.removeprefix(BOM))
            if len(line) > limit:
                raise InputError(f"line {number} has more than {limit} characters")
            if "\0" in line or line.encode(errors="ignore").decode() != line:
                raise EncodingError(f"line {number} {advice}")
            yield from filter(None, [line])
    except UnicodeError as error:
        raise EncodingError(f"it {advice}") from error
    finally:
        if not file.closed:
            text.detach().detach()
