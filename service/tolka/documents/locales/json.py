"""JSON: i18next's, Flutter's ARB, browser extensions' messages, FormatJS's, and any other nesting of strings."""

import json
import re
from collections.abc import Iterator
from functools import partial

from tolka.documents.document import MAX_NESTING, Original
from tolka.documents.edits import Edits
from tolka.documents.locales.entries import Entry, Strings, text_passage
from tolka.errors import InputError
from tolka_models.errors import describe

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[\[\]{{}}]|[^\s\[\]{{}}:,\"/]+", re.DOTALL)
_LENIENCE = re.compile(rf"({_STRING}|\".*)|{_COMMENT}|,(?=\s*[\]}}])", re.DOTALL)
# An object with one of the first keys, and otherwise only the second, is one message with notes for its translator.
_MESSAGES = {"message", "defaultMessage", "string"}
_NOTES = {"description", "placeholders", "id", "context", "developer_comment", "character_limit", "comment", "meaning"}


def strings(original: Original) -> Strings:
    original.check_marks(b'"[{,')
    edits = Edits(original.decoded())
    verify(edits.text)
    return Strings(edits, tree(edits.text), verify)


def verify(text: str) -> None:
    """Comments and a last comma are allowed, as editors allow them."""
    try:
        json.loads(_LENIENCE.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text))
    except json.JSONDecodeError as error:
        raise InputError(f"its JSON is not valid: {error.msg} in line {error.lineno}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"its JSON is not valid: {describe(error)}") from None


def tree(text: str, end: int | None = None) -> Entry:
    tokens = (match for match in _TOKEN.finditer(text, 0, end or len(text)) if not match[0].startswith("/"))
    escapes = text.isascii() and "\\u" in text
    return _entry("", 0, next(tokens), tokens, escapes, 0)


def _entry(
    key: str, start: int, token: re.Match[str], rest: Iterator[re.Match[str]], escapes: bool, depth: int
) -> Entry:
    entry = Entry(key, start, token.end(), token.span())
    if token[0].startswith('"') and not re.search("[\ud800-\udfff]", text := json.loads(token[0])):
        entry.passage = text_passage(text, partial(json.dumps, ensure_ascii=escapes))
    elif token[0] in "{[":
        if depth == MAX_NESTING:
            raise InputError(f"it nests more than {MAX_NESTING} values")
        while (first := next(rest))[0] not in "}]":
            name, value = (json.loads(first[0]), next(rest)) if token[0] == "{" else (str(len(entry.children)), first)
            entry.children.append(_entry(name, first.start(), value, rest, escapes, depth + 1))
        entry.end, entry.value, entry.comma = first.end(), (token.start(), first.end()), ","
        keys = {child.key for child in entry.children}
        is_message = depth == 1 and keys & _MESSAGES and keys <= _MESSAGES | _NOTES
        for child in entry.children:
            if (is_message and child.key in _NOTES) or (re.match(r"@|\$schema", child.key) and child.key != "@@locale"):
                child.passage, child.children = None, []
    return entry
