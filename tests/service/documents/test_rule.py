"""The rule for every format: what is not translated comes back byte for byte, and the structure stays."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.documents.test_locales import SAMPLES
from tests.support.office import office_files
from tests.support.paths import DOCUMENTS
from tests.support.rewriting import AWKWARD, parts, read, rewritten, scrambling, tags_of, texts_of

PATHS = [*DOCUMENTS.iterdir(), *(DOCUMENTS.parent / "reported").iterdir()]
FILES = {path.name: path.read_bytes() for path in PATHS if path.name not in ("dash.srt", "srclang.xlf")}
FILES |= {name: text.encode() for name, text in SAMPLES.items()} | office_files()
FILES["tabs.mdx"] = b'export const a = {\n\n b: "c" }\n\n<Tab\n  a={{b: 1}}>\n    Some <B c={1}>text</B> {d}\n</Tab>\n'
FILES["hugo.md"] = b'+++\ntitle = "A house"\n[a]\ntitle = "b"\n+++\n![A cat](a.png "A dog")\n'
BILINGUAL = [name for name in FILES if name.endswith((".po", ".xlf"))]
OTHERS = [name for name in FILES if name not in BILINGUAL and not name.endswith(".txt")]
ENDINGS = st.lists(st.sampled_from([b"\n", b"\r\n"]), min_size=1, max_size=3)


def with_endings(data, endings):
    """Mixed, as files are that several editors have saved."""
    turns = iter(endings * len(data))
    return data if data.startswith(b"PK") else re.sub(b"\n", lambda _: next(turns), data)


def letters(texts):
    return re.sub(r"[\s\u2060]", "", "".join(texts)).replace("'", '"')


@pytest.mark.parametrize("name", OTHERS)
@settings(max_examples=5)
@given(endings=ENDINGS)
def test_an_identity_translation_changes_no_byte(name, endings):
    data = with_endings(FILES[name], endings)
    assert parts(rewritten(name, data, target="en")[0]) == parts(data)


@pytest.mark.parametrize("name", [name for name in OTHERS if not name.endswith(".csv")])
@settings(max_examples=10)
@given(endings=ENDINGS, rng=st.randoms(use_true_random=False))
def test_a_scrambled_file_reads_back_as_it_was_written(name, endings, rng):
    # ASS has no escape for braces, nor a raw HTML block in Markdown for a template or a formula.
    words = [word for word in AWKWARD if word not in {"sub.ass": ["{a}"], "sample.md": ["$a$"]}.get(name, ())]
    result, texts = rewritten(name, with_endings(FILES[name], endings), scrambling(rng, words), target="en")
    assert letters(texts_of(name, result)) == letters(texts)
    assert name == "anchor.md" or [*filter(None, tags_of(name, result))] == [*filter(None, tags_of(name, FILES[name]))]


@pytest.mark.parametrize("name", BILINGUAL)
@settings(max_examples=10)
@given(endings=ENDINGS, rng=st.randoms(use_true_random=False))
def test_a_bilingual_file_gains_its_translations_once(name, endings, rng):
    result, texts = rewritten(name, with_endings(FILES[name], endings), scrambling(rng))
    added = [unit.target for unit in read(name, result).document.units() if not unit.approved]
    assert ["".join(item for item in each.items if isinstance(item, str)) for each in added] == texts
    assert rewritten(name, result) == (result, [])
