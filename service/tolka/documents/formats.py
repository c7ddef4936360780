"""Which format a file has, and what to do with one that Tolka does not read."""

import re
from pathlib import PurePath

from tolka.errors import InputError

# Each format's reader, imported when it is needed, and its extensions.
READERS = {
    "html": ("html.read", ".html", ".htm", ".xhtml"),
    "markdown": ("markdown.read", ".md", ".markdown"),
    "srt": ("subtitles.read_srt", ".srt"),
    "vtt": ("subtitles.read_vtt", ".vtt"),
    "po": ("po.read", ".po", ".pot"),
    "xliff": ("xliff.read", ".xlf", ".xliff"),
    "docx": ("docx.read", ".docx"),
}
FORMATS = ("text", *READERS)
_FORMAT_OF = {".txt": "text"} | {end: format for format, (_, *ends) in READERS.items() for end in ends}
EXTENSIONS = tuple(_FORMAT_OF)
TABLES = (".jsonl", ".ndjson", ".parquet")

_LOCALE = "Export its strings as PO or XLIFF 1.2"
_TABLE = "Save it as JSON Lines or Parquet, and name a column"
_WORD = "Save it as docx"
_MARKUP = "Convert it to Markdown or HTML"
# What would be damaged if it were read as prose: what to do, and each format's extensions. None is a language's
# two-letter code, so that a corpus such as train.pl stays text.
_UNREAD = {
    _LOCALE: {
        "JSON": "json json5 jsonc arb xcstrings geojson",
        "YAML": "yaml yml",
        "XML": "xml resx resw plist stringsdict svg tmx tbx dita sdlxliff mqxliff rss atom",
        "a file of settings or strings": "properties strings ini toml cfg conf ftl",
        "source code": "js mjs jsx tsx vue svelte css py php rb java cpp go swift sql ipynb",
    },
    _TABLE: {"CSV": "csv", "TSV": "tsv", "a spreadsheet": "xlsx xlsm xls ods numbers"},
    _WORD: {"PDF": "pdf", "RTF": "rtf", "a word processor's file": "doc docm dotx odt fodt pages"},
    "Export its text as docx or plain text": {"a presentation": "pptx ppt odp", "an e-book": "epub mobi azw3 fb2"},
    "Convert it to SRT or WebVTT": {"ASS": "ass ssa", "a subtitle format": "ttml dfxp sbv smi lrc"},
    _MARKUP: {"MDX": "mdx", "a markup language": "rst adoc asciidoc tex qmd rmd", "e-mail": "eml mbox mht mhtml"},
    "Unpack it first": {"an archive": "zip gz tgz bz2 xz zst 7z rar tar"},
    "Have its text recognised first": {"an image": "png jpg jpeg gif webp tiff"},
}
_BY_EXTENSION = {
    f".{extension}": (name, advice)
    for advice, formats in _UNREAD.items()
    for name, extensions in formats.items()
    for extension in extensions.split()
}
# How a file with no telling name begins, as on stdin, by its usual extension.
_SIGNATURES = {
    ".pdf": r"%PDF-\d",
    ".rtf": r"\{\\rtf",
    ".zip": r"PK\x03\x04",
    ".gz": r"\x1f\udc8b",
    ".ass": r"\[Script Info\]",
    ".xml": r"<\?xml\s",
    ".json": r'[\[{]\s*$|\[?\s*\{\s*"[^"]*"\s*:',
    ".html": r"(?i:<!doctype html)",
    ".vtt": r"WEBVTT\b",
}
_OR_AS_TEXT = "If it is plain text after all, pass --format text"


def format_of(name: str) -> str | None:
    """By its extension. None if that does not tell."""
    extension = PurePath(name).suffix.lower()
    if extension in TABLES:
        raise InputError(f"{name}: name the column to translate with --column")
    if extension in _BY_EXTENSION:
        raise InputError(f"{name}: it is {_unread(extension)}. {_OR_AS_TEXT}")
    return _FORMAT_OF.get(extension)


def upload_format(name: str) -> str:
    """An upload has no way to state its format."""
    if (extension := PurePath(name).suffix.lower()) not in EXTENSIONS:
        cause = f"{name}: it is {_unread(extension)}. " if extension in _BY_EXTENSION else ""
        raise InputError(f"{cause}The file's name must end in one of {', '.join(EXTENSIONS)}")
    return _FORMAT_OF[extension]


def check_is_prose(first_line: str) -> None:
    for extension, signature in _SIGNATURES.items():
        if re.match(signature, first_line):
            if extension in _BY_EXTENSION:
                raise InputError(f"it seems to be {_unread(extension)}. {_OR_AS_TEXT}")
            raise InputError(f"it seems not to be plain text. Pass --format {_FORMAT_OF[extension]}, or --format text")


def _unread(extension: str) -> str:
    kind, advice = _BY_EXTENSION[extension]
    return f"{kind} ({extension}), which Tolka does not read. {advice}"
