"""Files through translations that need no model: one that changes nothing, and one that changes every word."""

import io
import re
import zipfile
from collections import Counter

from tolka.documents.files import read_file
from tolka.documents.options import FileOptions
from tolka.pipeline.passage import Kind, Tag, plain
from tolka.pipeline.request import Translation

AWKWARD = [
    "Tür",
    "слово",
    "文字",
    "l'eau",
    '"so"',
    "a&b",
    "<b>",
    "50%",
    "#1",
    "a: b",
    "x, y",
    "a;b",
    "=1",
    "*a*",
    "{a}",
]
AWKWARD += ["a\\b", "[a]", "@a", "]]>", "-->", "$a$"]


def scrambling(rng, words=AWKWARD):
    """Each word becomes one that means something in some format."""
    return lambda text: re.sub(r"[^\W\d_]+", lambda word: f"zz{word[0]} {rng.choice(words)} zz", text)


def read(name, data, source="en", target="de", **options):
    return read_file(io.BytesIO(data), name, FileOptions(**options), source, target)


def rewritten(name, data, change=str, source="en", target="de", **options):
    """The file, and the texts that went into it."""
    file, translations = read(name, data, source, target, **options), []
    for passage in file.passages():
        items = [change(item) if isinstance(item, str) else item for item in passage.items]
        translations.append(Translation(passage.write(items), items=items))
    return b"".join(file.write(iter(translations))), [plain(each.items) for each in translations]


def parts(data):
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [(name, archive.read(name)) for name in archive.namelist()]


def texts_of(name, data, source="en", **options):
    return [plain(passage.items) for passage in read(name, data, source, **options).passages()]


def tags_of(name, data, source="en"):
    passages = read(name, data, source).passages()
    kinds = (Kind.OPEN, Kind.WORD)
    return [
        Counter(item.kind for item in each.items if isinstance(item, Tag) and item.kind in kinds) for each in passages
    ]
