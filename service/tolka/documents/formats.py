"""Which format a file has, and what to do with one that Tolka does not read."""

import re
from pathlib import PurePath

from tolka.documents.options import FileOptions
from tolka.errors import InputError

# Each format's reader, imported when it is needed, and its extensions.
READERS = {
    "html": ("html:read", ".html", ".htm", ".xhtml"),
    "markdown": ("markdown.reader:read", ".md", ".markdown"),
    "mdx": ("markdown.reader:read", ".mdx"),
    "srt": ("subtitles:read_srt", ".srt"),
    "vtt": ("subtitles:read_vtt", ".vtt"),
    "ass": ("subtitles:read_ass", ".ass", ".ssa"),
    "po": ("po:read", ".po", ".pot"),
    "xliff": ("xliff:read", ".xlf", ".xliff"),
    "json": ("locales.reader:read", ".json", ".arb", ".jsonc"),
    "yaml": ("locales.reader:read", ".yaml", ".yml"),
    "android": ("locales.reader:read", ".xml"),
    "apple": ("locales.reader:read", ".strings"),
    "properties": ("locales.reader:read", ".properties"),
    "docx": ("office.ooxml:read_docx", ".docx"),
    "pptx": ("office.ooxml:read_pptx", ".pptx"),
    "xlsx": ("office.xlsx:read", ".xlsx"),
    "odt": ("office.odt:read", ".odt"),
    "epub": ("office.epub:read", ".epub"),
}
ARCHIVES, LOCALES = (
    tuple(format for format, (reader, *_) in READERS.items() if reader.startswith(package))
    for package in ("office.", "locales.")
)
DELIMITERS = {"csv": ",", "tsv": "\t"}
FORMATS = ("text", *READERS, *DELIMITERS)
FORMAT_OF = {".txt": "text"} | {end: format for format, (_, *ends) in READERS.items() for end in ends}
FORMAT_OF |= {f".{format}": format for format in DELIMITERS}
EXTENSIONS = tuple(FORMAT_OF)
TABLES = (".jsonl", ".ndjson", ".parquet")

# What would be damaged if it were read as prose: what to do, and each format's extensions. None is a language's
# two-letter code, so that a corpus such as train.pl stays text.
_UNREAD = {
    "Export its strings as PO or XLIFF": {
        "JSON of another kind": "json5 xcstrings geojson",
        "XML": "resx resw plist stringsdict svg tmx tbx dita sdlxliff mqxliff rss atom",
        "a file of settings or strings": "ini toml cfg conf ftl",
        "source code": "js mjs jsx tsx vue svelte css py php rb java cpp go swift sql ipynb",
    },
    "Save it as xlsx or CSV": {"a spreadsheet": "xlsm xls ods numbers"},
    "Translate the file that it was made from, or open it in a word processor and save it as docx": {"PDF": "pdf"},
    "Save it as docx": {"RTF": "rtf", "a word processor's file": "doc docm dotx fodt pages"},
    "Save it as pptx": {"a presentation": "ppt odp"},
    "Convert it to EPUB": {"an e-book": "mobi azw3 fb2"},
    "Convert it to SRT or WebVTT": {"a subtitle format": "ttml dfxp sbv smi lrc"},
    "Convert it to Markdown or HTML": {
        "a markup language": "rst adoc asciidoc tex qmd rmd",
        "e-mail": "eml mbox mht mhtml",
    },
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


def format_of(name: str, options: FileOptions) -> str | None:
    """By its extension. None if that does not tell."""
    extension = PurePath(name).suffix.lower()
    if extension in TABLES:
        raise InputError(f"{name}: name the column to translate with {options.named('column')}")
    if extension in _BY_EXTENSION:
        raise InputError(f"{name}: it is {_unread(extension)}. {_or_as_text(options)}")
    return FORMAT_OF.get(extension)


def check_upload(name: str) -> None:
    """An upload has no way to state its format."""
    if (extension := PurePath(name).suffix.lower()) not in EXTENSIONS:
        cause = f"{name}: it is {_unread(extension)}. " if extension in _BY_EXTENSION else ""
        raise InputError(f"{cause}The file's name must end in one of {', '.join(EXTENSIONS)}")


def check_is_prose(first_line: str, options: FileOptions) -> None:
    for extension, signature in _SIGNATURES.items():
        if re.match(signature, first_line):
            if extension in _BY_EXTENSION:
                raise InputError(f"it seems to be {_unread(extension)}. {_or_as_text(options)}")
            advice = f"Name its format with {options.named('format')}, such as {FORMAT_OF[extension]} or text"
            raise InputError(f"it seems not to be plain text. {advice}")


def _or_as_text(options: FileOptions) -> str:
    return f"If it is plain text after all, set {options.named('format')} to text"


def _unread(extension: str) -> str:
    kind, advice = _BY_EXTENSION[extension]
    return f"{kind} ({extension}), which Tolka does not read. {advice}"
