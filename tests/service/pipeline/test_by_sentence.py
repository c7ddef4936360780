"""A translation sentence by sentence."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.firefox import Shape, firefox_files, write_folder
from tolka import Translator

PARTS = [
    "The house is red.",
    "Save **all** of {name}.",
    "THANK YOU!",
    "Take %s of %d.",
    "The cat sleeps\nin the garden.",
]
GAPS = [" ", "\n", "\n\n- ", " 🙂 ", "\t"]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from(GAPS)), min_size=1, max_size=3))
def test_the_sentences_make_up_the_same_translation(translator, parts):
    text = "".join(part + gap for part, gap in parts)
    (plain,), (result,) = (translator.translate([text], "en", "de", by_sentence=each) for each in (False, True))
    assert result == plain and "".join(each.text for each in result.parts(text)) == plain.text
    assert min(each.confidence for each in result.parts(text)) == plain.confidence


def test_each_sentence_has_its_own_source_and_warnings(translator):
    sources = ["The house is wonderful.", "Nous habitons une petite maison au bord de la mer.", "Write to **{name}**."]
    (result,) = translator.translate([" ".join(sources)], "en", "de", by_sentence=True)
    sentences = [each for each in result.sentences if each.source]
    assert [each.source for each in sentences] == sources and [len(each.warnings) for each in sentences] == [0, 1, 0]


@pytest.mark.parametrize("source", ["de", "auto"])
def test_through_english_into_an_unspaced_script(tmp_path, source):
    shapes = [Shape(pair=pair, pieces=2000) for pair in ("de-en", "en-zh")]
    sources = ["Das Haus ist wunderbar.", "Die Katze schläft im Garten."]
    with Translator([write_folder(tmp_path / each.pair, firefox_files(each)) for each in shapes], 1) as translator:
        (result,) = translator.translate([" ".join(sources)], source, "zh", by_sentence=True)
    found = [(each.source, each.text) for each in result.sentences if each.text]
    assert found == list(zip(sources, ["这所房子很棒。", "猫在花园里睡觉。"], strict=True))
