"""A page's front matter, in YAML, TOML or JSON. Its title and description are translated."""

import json
import re
import tomllib
from contextlib import suppress
from functools import partial

from tolka.documents.edits import Edits
from tolka.documents.locales import json as json_format
from tolka.documents.locales import yaml
from tolka.documents.locales.entries import Entry, text_passage
from tolka.errors import InputError

_TEXTS = ("title", "description", "subtitle", "summary", "linktitle", "sidebar_label")
_FENCED = re.compile(r"\s*(---|\+\+\+)[ \t]*\n((?:.*\n)*?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
_TOML = re.compile(r"""(?m)^(\w+) *= *("(?:[^"\\\n]|\\.)+"|'[^'\n]+')[ \t]*(?:#.*)?$""")


def translate_front_matter(edits: Edits) -> int:
    """Returns where the page's body starts."""
    entries, end = _entries(edits.text)
    for entry in entries:
        if entry.passage and entry.key.lower() in _TEXTS:
            edits.translate(*entry.value, entry.passage)
    return end


def _entries(text: str) -> tuple[list[Entry], int]:
    if re.match(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(text)[1]
            return json_format.tree(text, end).children, end
    if not (match := _FENCED.match(text)):
        return [], 0
    if match[1] == "+++":
        top = re.split(r"(?m)^\[", match[2], maxsplit=1)[0]
        return [
            *filter(None, map(_toml_entry, _TOML.finditer(text, match.start(2), match.start(2) + len(top))))
        ], match.end()
    # Two rules with prose between them look alike.
    has_keys = not match[2].strip() or re.match(r"""(?:\s*#.*\n)*+\s*["']?[\w.-]+["']? *:(?!\S)""", match[2])
    try:
        return (yaml.tree(match[2], match.start(2)).children, match.end()) if has_keys else ([], 0)
    except InputError:
        return [], match.end()


def _toml_entry(match: re.Match[str]) -> Entry | None:
    try:
        passage = text_passage(tomllib.loads(match[0])[match[1]], partial(json.dumps, ensure_ascii=False))
    except tomllib.TOMLDecodeError:
        return None
    return Entry(match[1], *match.span(), match.span(2), passage)
